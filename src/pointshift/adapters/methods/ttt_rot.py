"""TTT-Rot (Sun et al., ICML 2020): learn to name how copies of the cloud were rotated."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.adapters.methods.learning import Learner, fingerprint
from pointshift.geometry.patches import Patches
from pointshift.network.fast.graphs import graphed
from pointshift.network.optimisers import descend
from pointshift.network.rotations import rotated, rotations_about_up


class TTTRot(Learner):
    def setup(self) -> None:
        model = self.model
        frozen = ("classifier", "decoder")
        chosen = [pair for pair in model.named_parameters() if not pair[0].startswith(frozen)]
        self.learn(chosen)
        self.rotations = rotations_about_up(model.card.angles, self.device)
        self.step = graphed(self._step, self.moving)

    def classify(self, batch: Patches) -> Tensor:
        options, logits = self.options, []
        for i in range(len(batch.points)):
            cloud = batch.rows(i, i + 1)
            with self.seeded(fingerprint(cloud) if options.episodic else self.seen + i):
                for _ in range(options.steps):
                    which = torch.randint(len(self.rotations), (options.views,), device=self.device)
                    self.step(*cloud, which)
            with torch.no_grad():
                logits.append(self.model(cloud))
            if options.episodic:
                self.rewind()
        return torch.cat(logits)

    def _step(self, points: Tensor, centres: Tensor, which: Tensor) -> Tensor:
        model = self.model
        with self.adapting():
            # BatchNorm is frozen, so copies with the same rotation share their embedding.
            tokens, positions = model.tokens(rotated(Patches(points, centres), self.rotations))
            encoded = model.encode(tokens.index_select(0, which), positions.index_select(0, which))
            loss = cross_entropy(model.rotation_head(model.pool(encoded)), which)
        descend(self.optimiser, loss)
        return loss.detach()

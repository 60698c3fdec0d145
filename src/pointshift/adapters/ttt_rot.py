"""TTT-Rot (Sun et al., ICML 2020): learn to name how copies of the cloud were turned."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.adapters.learning import Learner, fingerprint
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import Patches
from pointshift.network.graphs import graphed
from pointshift.network.rotations import turned, turns_about_up


class RotationTraining(Learner):
    by_cloud = True

    def setup(self) -> None:
        model = self.model
        if not model.architecture.turns:
            raise PointshiftError(
                f"this checkpoint ({model.card.origin}) has no rotation head, which ttt-rot needs. "
                "Use one trained with the `rotation` objective."
            )
        frozen = ("classifier", "decoder")
        chosen = [pair for pair in model.named_parameters() if not pair[0].startswith(frozen)]
        self.learn(chosen)
        self.turns = turns_about_up(model.card.angles, self.device)
        self.step = graphed(self._step, self.moving)

    def classify(self, batch: Patches) -> Tensor:
        options, logits = self.options, []
        for i in range(len(batch.points)):
            cloud = batch.rows(i, i + 1)
            with self.seeded(fingerprint(cloud) if options.episodic else self.seen + i):
                for _ in range(options.steps):
                    which = torch.randint(len(self.turns), (options.views,), device=self.device)
                    self.step(*cloud, which)
            with torch.no_grad():
                logits.append(self.model(cloud))
            if options.episodic:
                self.rewind()
        return torch.cat(logits)

    def _step(self, points: Tensor, centres: Tensor, which: Tensor) -> Tensor:
        model = self.model
        with self.adapting():
            # BatchNorm is frozen, so copies with the same turn share their embedding.
            tokens, positions = model.tokens(turned(Patches(points, centres), self.turns))
            encoded = model.encode(tokens.index_select(0, which), positions.index_select(0, which))
            loss = cross_entropy(model.rotation_head(model.pool(encoded)), which)
        self.optimiser.step(loss)
        return loss.detach()

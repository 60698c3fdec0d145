"""EATA (Niu et al., ICML 2022): ETA, held near the weights that matter on clean clouds.

The penalty is fisher_weight × Σ F (θ − θ₀)². F is the mean over batches of clean clouds of the
squared gradient of the cross-entropy against the network's own answers.
"""

from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.adapters.methods.eta import ETA
from pointshift.adapters.training_set import TrainingSet
from pointshift.network.optimisers import gradients
from pointshift.network.snapshots import prefixed, unprefixed


class EATA(ETA):
    fisher: dict[str, Any]

    def study(self, training_set: TrainingSet) -> None:
        self.setup()
        points, found = self.backbone.architecture.points, []
        batches = training_set.batches(self.batch_size, self.options.studied, points, self.device)
        for clouds, _ in batches:
            logits = self.backbone(self.prepare(clouds))
            found.append(gradients(self.optimiser, cross_entropy(logits, logits.argmax(1))))
        self.fisher = {name: sum(e[name] ** 2 for e in found) / len(found) for name in found[0]}
        self.first = {name: self.learning[name].detach() for name in self.fisher}

    def penalty(self) -> Tensor:
        now = self.learning
        moved = (f * (now[name] - self.first[name]) ** 2 for name, f in self.fisher.items())
        return self.options.fisher_weight * sum(each.sum() for each in moved)

    def state(self) -> dict[str, Tensor]:
        return super().state() | prefixed("fisher", self.fisher) | prefixed("first", self.first)

    def load_state(self, saved: dict[str, Tensor]) -> None:
        self.fisher, self.first = unprefixed("fisher", saved), unprefixed("first", saved)
        super().load_state(saved)

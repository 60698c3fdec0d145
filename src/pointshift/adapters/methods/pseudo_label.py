"""Pseudo-labels (Lee, 2013): teach BatchNorm's scales and shifts the network's own answers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pointshift.adapters.methods.learning import Learner
from pointshift.network.norms import BATCH_NORMS, norm_parameters, use_batch_statistics
from pointshift.network.optimisers import descend


class PseudoLabel(Learner):
    def setup(self) -> None:
        use_batch_statistics(self.model)
        self.learn(norm_parameters(self.model, BATCH_NORMS))

    def classify(self, batch: Any) -> Tensor:
        for _ in range(self.options.steps):
            with self.adapting():
                logits = self.backbone(batch)
            descend(self.optimiser, cross_entropy(logits, logits.argmax(1)))
        with torch.no_grad():
            return self.backbone(batch)

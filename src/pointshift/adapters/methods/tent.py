"""TENT (Wang et al., ICLR 2021): lower the predictions' entropy by moving the norm layers."""

from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import Learner, entropy
from pointshift.network.norms import norm_parameters, use_batch_statistics
from pointshift.network.optimisers import descend


class Tent(Learner):
    def setup(self) -> None:
        use_batch_statistics(self.model)
        self.learn(norm_parameters(self.model))

    def classify(self, batch: Any) -> Tensor:
        logits = [self.step(batch) for _ in range(self.options.steps)]
        return logits[-1] if logits and not self.options.episodic else self.finish(batch)

    def step(self, batch: Any) -> Tensor:
        """One Adam step. Returns the logits from before it."""
        with self.adapting():
            logits = self.backbone(batch)
        descend(self.optimiser, entropy(logits).mean())
        return logits

    @torch.no_grad()
    def finish(self, batch: Any) -> Tensor:
        logits = self.backbone(batch)
        if self.options.episodic:
            self.rewind()
        return logits

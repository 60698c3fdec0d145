"""TENT (Wang et al., ICLR 2021): lower the predictions' entropy by moving the norm layers."""

from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.learning import Learner, entropy
from pointshift.errors import PointshiftError
from pointshift.network.norms import norm_parameters, use_batch_statistics


class Tent(Learner):
    takes_any_module = True

    def setup(self) -> None:
        use_batch_statistics(self.model)
        if not (parameters := norm_parameters(self.model)):
            raise PointshiftError("this network has no norm layer to adapt. Use another method.")
        self.learn(parameters)

    def classify(self, batch: Any) -> Tensor:
        logits = [self.step(batch) for _ in range(self.options.steps)]
        return logits[-1] if logits and not self.options.episodic else self.finish(batch)

    def step(self, batch: Any) -> Tensor:
        """One Adam step. Returns the logits from before it."""
        with self.adapting():
            logits = self.model(batch)
        self.optimiser.step(entropy(logits).mean())
        return logits

    @torch.no_grad()
    def finish(self, batch: Any) -> Tensor:
        logits = self.model(batch)
        if self.options.episodic:
            self.rewind()
        return logits

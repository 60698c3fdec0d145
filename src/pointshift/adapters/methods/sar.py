"""SAR (Niu et al., ICLR 2023): a sharpness-aware entropy step on the confident clouds.

Clouds count if their entropy is below margin × ln(classes). The gradient is taken `radius` uphill
of the weights, and applied where they were. When the loss's running average falls below
`reset_below`, the network has collapsed, and gets its first weights back. As in the authors' code,
the average and the momentum survive that.
"""

import math
from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.methods.learning import Learner, entropy, mean_of
from pointshift.network.norms import norm_parameters, use_batch_statistics
from pointshift.network.optimisers import descend, gradients


class SAR(Learner):
    def setup(self) -> None:
        use_batch_statistics(self.model)
        top = {each for layer in self.backbone.top_layers() for each in layer.parameters()}
        chosen = [(name, each) for name, each in norm_parameters(self.model) if each not in top]
        self.learn(chosen, momentum_only=True)
        self.first = [each.clone() for each in self.weights]
        self.average = self.weights[0].new_tensor(math.inf)  # until a cloud has counted

    def classify(self, batch: Any) -> Tensor:
        logits, optimiser = self.backbone(batch), self.optimiser
        margin = self.options.margin * math.log(self._class_limit.count(logits))
        kept = entropy(logits) < margin
        uphill = gradients(optimiser, mean_of(entropy(logits), kept))
        length = torch.stack([each.norm() for each in uphill.values()]).norm()
        before = [each.clone() for each in self.weights]
        for name, each in uphill.items():
            self.learning[name].detach().add_(each * self.options.radius / (length + 1e-12))

        there = entropy(self.backbone(batch))
        kept = kept & (there < margin)
        downhill = gradients(optimiser, loss := mean_of(there, kept))
        torch._foreach_copy_(self.weights, before)
        descend(optimiser, downhill)
        self._watch(loss.detach(), kept.any())
        return logits

    def _watch(self, loss: Tensor, counts: Tensor) -> None:
        moved = torch.where(self.average.isinf(), loss, 0.9 * self.average + 0.1 * loss)
        self.average.copy_(torch.where(counts, moved, self.average))
        for weight, first in zip(self.weights, self.first, strict=True):
            weight.copy_(torch.where(self.average < self.options.reset_below, first, weight))

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"average": self.average}

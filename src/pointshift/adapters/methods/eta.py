"""ETA (Niu et al., ICML 2022): an entropy step on the clouds that are confident and new.

A cloud counts if its entropy H is below E₀ = margin × ln(classes), and the cosine of its softmax
with the running mean of those that counted is below `redundancy`. Its weight is exp(E₀ − H).
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from pointshift.adapters.methods.learning import Learner, entropy
from pointshift.network.norms import BATCH_NORMS, norm_parameters, use_batch_statistics
from pointshift.network.optimisers import descend


class ETA(Learner):
    def setup(self) -> None:
        use_batch_statistics(self.model)
        self.learn(norm_parameters(self.model, BATCH_NORMS), momentum_only=True)
        self.usual: Tensor | None = None

    def classify(self, batch: Any) -> Tensor:
        logits = self.backbone(batch)
        entropies, answers = entropy(logits), logits.detach().softmax(1)
        margin = self.options.margin * math.log(self._class_limit.count(logits))
        kept = entropies < margin
        if self.usual is not None:
            kept &= cosine_similarity(answers, self.usual[None]) < self.options.redundancy
        if kept.any():
            mean, entropies = answers[kept].mean(0), entropies[kept]
            self.usual = mean if self.usual is None else self.usual.lerp(mean, 0.1)
            weighted = entropies * torch.exp(margin - entropies.detach())
            descend(self.optimiser, weighted.mean() + self.penalty())
        return logits

    def penalty(self) -> Tensor | float:
        return 0.0

    def state(self) -> dict[str, Tensor]:
        return super().state() | ({} if self.usual is None else {"usual": self.usual})

    def load_state(self, saved: dict[str, Tensor]) -> None:
        self.usual = saved.get("usual")
        super().load_state(saved)

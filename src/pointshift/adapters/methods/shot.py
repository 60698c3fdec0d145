"""SHOT (Liang et al., ICML 2020), in the two forms that go by that name.

With p̄ the batch's mean softmax, D = Σ p̄ ln p̄ is lowest when the answers are spread evenly.

    clusters:   mean entropy + D + label_weight × cross-entropy against the features' clusters.
                Everything but the last Linear learns, and the prediction follows the steps.
    diversity:  D alone, as in MATE's code. BatchNorm's scales and shifts learn, `weight_decay` is
                an L2 penalty, and the prediction precedes the last step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear, normalize, one_hot

from pointshift.adapters.methods.learning import Learner, entropy
from pointshift.network.norms import BATCH_NORMS, norm_parameters, use_batch_statistics
from pointshift.network.optimisers import descend


@torch.no_grad()
def cluster_labels(features: Tensor, logits: Tensor) -> Tensor:
    """The class whose centroid has the highest cosine, found twice. → (B,)"""
    members = logits.softmax(1)
    for _ in range(2):
        cosines = normalize(features) @ normalize(members.T @ features).T
        labels = cosines.masked_fill(members.sum(0) == 0, -2).argmax(1)
        members = one_hot(labels, logits.shape[1]).type_as(features)
    return labels


class SHOT(Learner):
    def setup(self) -> None:
        use_batch_statistics(self.model)
        self.clusters = self.options.form == "clusters"
        everything = self.model.named_parameters()
        self.learn(everything if self.clusters else norm_parameters(self.model, BATCH_NORMS))

    def classify(self, batch: Any) -> Tensor:
        for _ in range(self.options.steps):
            with self.adapting():
                loss, logits = (self._clusters if self.clusters else self._diversity)(batch)
            descend(self.optimiser, loss)
        if self.clusters or not self.options.steps:
            with torch.no_grad():
                return self.backbone(batch)
        return logits

    def _clusters(self, batch: Any) -> tuple[Tensor, Tensor]:
        features, last = self.backbone.ending(batch)
        frozen = (each.detach() for each in last.parameters())
        logits = self._class_limit(linear(features, *frozen))
        mean = logits.softmax(1).mean(0)
        taught = self.options.label_weight * cross_entropy(logits, cluster_labels(features, logits))
        return entropy(logits).mean() + (mean * (mean + 1e-5).log()).sum() + taught, logits

    def _diversity(self, batch: Any) -> tuple[Tensor, Tensor]:
        logits = self.backbone(batch)
        squares = sum(each.square().sum() for each in self.learning.values())
        summed = logits.log_softmax(1).logsumexp(0)  # Its softmax is p̄.
        return self.options.weight_decay / 2 * squares - entropy(summed), logits

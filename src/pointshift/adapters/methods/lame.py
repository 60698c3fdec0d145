"""LAME (Boudiaf et al., CVPR 2022): let clouds with like features share their answers.

Nothing in the network changes. With P the batch's softmax and W the features' affinities,
Y ← softmax(ln P + W·Y) is repeated until its energy stands still.

The authors' W sums to about 20 for each cloud, since a point network's features are all alike. That
outweighs ln P, and pulls a batch of many classes towards one. So by default each row sums to 1.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pointshift.adapters.adapter import Adapter

ITERATIONS = 100


def affinities(features: Tensor, kind: str, k: int) -> Tensor:
    """Features of unit length (B, width) → (B, B)"""
    if kind == "linear":
        return features @ features.T
    distances = (features[:, None] - features).norm(dim=2)
    if kind == "knn":
        others = distances.fill_diagonal_(torch.inf).argsort(1)[:, : min(k, len(features) - 1)]
        return torch.zeros_like(distances).scatter_(1, others, 1.0)
    width = distances.kthvalue(min(k, len(features))).values.mean().clamp(min=1e-12)
    return torch.exp(-0.5 * (distances / width) ** 2)


class LAME(Adapter):
    def classify(self, batch: Any) -> Tensor:
        features, last = self.backbone.ending(batch)
        prior = (self._class_limit(last(features)).softmax(1) + 1e-10).log()
        weights = affinities(normalize(features), self.options.affinity, self.options.neighbours)
        if self.options.normalise:
            weights = normalize(weights, p=1)
        logs, before = prior.log_softmax(1), prior.new_tensor(torch.inf)
        for iteration in range(ITERATIONS):
            pull = prior + weights @ logs.exp()
            logs = pull.log_softmax(1)
            energy = (logs.exp() * (logs - pull)).sum()
            if iteration > 1 and (energy - before).abs() <= 1e-8 * before.abs():
                break
            before = energy
        return logs

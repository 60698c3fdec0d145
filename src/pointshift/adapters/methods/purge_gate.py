"""Purge-Gate (Yazdanpanah et al., ICCV 2025): drop the patches that look least like the source's.

Several numbers of patches are tried, and each cloud takes the logits of lowest entropy.
"""

from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.methods.learning import entropy
from pointshift.adapters.training_set import TrainingSet
from pointshift.errors import PointshiftError
from pointshift.network.backbone import standardise
from pointshift.network.norms import use_batch_statistics


class PurgeGate(Adapter):
    source: Tensor | None = None  # the statistics, where the network does not bring them

    def study(self, training_set: TrainingSet) -> None:
        network = self.backbone
        if not network.source_statistics.any():
            batches = training_set.batches(32, 2048, network.architecture.points, self.device)
            network.study(clouds for clouds, _ in batches)
            self.source = network.source_statistics

    def setup(self) -> None:
        use_batch_statistics(self.model)

    def score(self, u: Tensor) -> Tensor:
        """Embedding plus position (B, G, width) → (B, G). The highest are dropped first."""
        mean, deviation = self.backbone.source_statistics if self.source is None else self.source
        if not deviation.any():
            raise PointshiftError(
                f"this checkpoint ({self.backbone.card.origin}) has no source statistics. Pass "
                "clean clouds as the training set, or use purge-gate-source-free."
            )
        return ((standardise(u) - mean) / deviation).norm(dim=-1)

    def classify(self, batch: Any) -> Tensor:
        network = self.backbone
        tokens, positions = network.tokens(batch)
        order, count = self.score(tokens + positions).argsort(dim=1, stable=True), tokens.shape[1]
        kept = [order[:, : count - n] for n in self.options.purges if n < count] or [order]
        heads = (network.head(network.encode(tokens, positions, k)) for k in kept)
        logits = torch.stack([self._class_limit(each) for each in heads])
        return logits.take_along_dim(entropy(logits).argmin(0)[None, :, None], 0)[0]

    def state(self) -> dict[str, Tensor]:
        return {} if self.source is None else {"source": self.source}

    def load_state(self, saved: dict[str, Tensor]) -> None:
        self.source = saved.get("source")

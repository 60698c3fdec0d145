"""Purge-Gate (Yazdanpanah et al., ICCV 2025): drop the patches that look least like the source's.

Several numbers of patches are tried, and each cloud takes the logits of lowest entropy.
"""

import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.adapters.learning import entropy
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import Patches
from pointshift.network.norms import use_batch_statistics
from pointshift.network.statistics import standardise


class PurgeGate(Adapter):
    def setup(self) -> None:
        use_batch_statistics(self.model)

    def score(self, u: Tensor) -> Tensor:
        """Embedding plus position (B, G, width) → (B, G). The highest are dropped first."""
        mean, deviation = self.model.source_statistics
        if not deviation.any():
            raise PointshiftError(
                f"this checkpoint ({self.model.card.origin}) has no source statistics. Use "
                "purge-gate-source-free, or the workflow's `released_weights`, which measures them."
            )
        return ((standardise(u) - mean) / deviation).norm(dim=-1)

    def classify(self, batch: Patches) -> Tensor:
        model, count = self.model, batch.centres.shape[1]
        tokens, positions = model.tokens(batch)
        order = self.score(tokens + positions).argsort(dim=1, stable=True)
        kept = [order[:, : count - n] for n in self.options.purges if n < count] or [order]
        features = (model.pool(model.encode(tokens, positions, each)) for each in kept)
        logits = torch.stack([model.classifier(each) for each in features])
        return logits.take_along_dim(entropy(logits).argmin(0)[None, :, None], 0)[0]

"""The statistics of clean patches that purge-gate compares against."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from pointshift.network.model import PointMAE


def standardise(tokens: Tensor) -> Tensor:
    """Over the channels of each token."""
    return (tokens - tokens.mean(-1, keepdim=True)) / (tokens.std(-1, keepdim=True) + 1e-6)


@torch.no_grad()
def measure_source(model: "PointMAE", batches: Iterable[Tensor]) -> None:
    """Store in `model` the per-channel mean and deviation over batches (B, n, 3) of clean clouds.

    As in the authors' code, they are of the first block's output plus the position.
    """
    model.eval()
    sums, rows = torch.zeros_like(model.source_statistics, dtype=torch.float64), 0
    for clouds in batches:
        x, positions = model.with_class_token(*model.tokens(model.group(clouds.to(model.device))))
        output = model.encoder.blocks[0](x + positions) + positions
        tokens = standardise(output[:, 1:]).flatten(0, 1).double()
        sums += torch.stack([tokens.sum(0), tokens.square().sum(0)])
        rows += len(tokens)
    mean, square = sums / rows
    model.source_statistics.copy_(torch.stack([mean, (square - mean**2).clamp(min=1e-12).sqrt()]))

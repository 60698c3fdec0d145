"""Plain torch, for any device. Shapes are static and nothing is read back to the host."""

import torch
from torch import Tensor


def _squares(a: Tensor, b: Tensor) -> Tensor:
    # Not a matrix product: its rounding, above all in TF32, would reorder close neighbours.
    x, y, z = ((a[:, :, None, d] - b[:, None, :, d]).square() for d in range(3))
    return x + y + z


def farthest_points(points: Tensor, count: int) -> Tensor:
    gaps = torch.full_like(points[..., 0], torch.inf)
    chosen = [torch.zeros_like(gaps[:, :1], dtype=torch.int64)]
    for _ in range(count - 1):
        last = points.gather(1, chosen[-1][..., None].expand(-1, -1, 3))
        gaps = torch.minimum(gaps, _squares(last, points)[:, 0])
        chosen.append(gaps.argmax(1, keepdim=True))
    return torch.cat(chosen, 1)


def nearest(points: Tensor, queries: Tensor, k: int) -> Tensor:
    return _squares(queries, points).topk(k, largest=False).indices


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    squares = _squares(a, b)
    return squares.min(2).values.mean(1) + squares.min(1).values.mean(1)

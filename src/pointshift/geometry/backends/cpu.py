"""The numba kernels, on tensors."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from pointshift.geometry import kernels


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor()


def over_batch(kernel: Callable[..., None], *tensors: Tensor) -> None:
    """Run `kernel` on slices of the batch, on no more threads than torch may use.

    numba's own pool would ignore that limit and fight torch's threads for the cores.
    """
    parts = max(1, min(torch.get_num_threads(), len(tensors[0]) // 4))
    pieces = zip(*(each.detach().chunk(parts) for each in tensors), strict=True)
    mine, *others = ([each.numpy() for each in piece] for piece in pieces)
    running = [_pool().submit(kernel, *arrays) for arrays in others]
    kernel(*mine)
    for each in running:
        each.result()


def _packed(points: Tensor) -> Tensor:
    return points.float().contiguous()


def farthest_points(points: Tensor, count: int) -> Tensor:
    chosen = torch.empty(len(points), count, dtype=torch.int64)
    over_batch(kernels.farthest, _packed(points), chosen)
    return chosen


def nearest(points: Tensor, queries: Tensor, k: int) -> Tensor:
    found = torch.empty(*queries.shape[:2], k, dtype=torch.int64)
    over_batch(kernels.nearest, _packed(points), _packed(queries), found)
    return found


class _Chamfer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        distances, pulls = a.new_empty(len(a)), (torch.zeros_like(a), torch.zeros_like(b))
        over_batch(kernels.chamfer, a, b, distances, *pulls)
        ctx.save_for_backward(*pulls)
        return distances

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return tuple(pull * grad[:, None, None] for pull in ctx.saved_tensors)


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    return _Chamfer.apply(_packed(a), _packed(b))

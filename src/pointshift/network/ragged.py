"""A batch of clouds that differ in size."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Ragged(Tensor):
    """(B, n, d), in which each cloud repeats its points after its own length.

    It is a tensor, so that a method or a module that knows nothing of lengths can take it. Whatever
    is computed from it is a plain one.
    """

    lengths: list[int]
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]


def stacked(clouds: Sequence[Tensor]) -> Tensor:
    lengths = [len(each) for each in clouds]
    if len(set(lengths)) == 1:
        return torch.stack(list(clouds))
    order = torch.arange(max(lengths), device=clouds[0].device)
    batch = torch.stack([each[order % len(each)] for each in clouds]).as_subclass(Ragged)
    batch.lengths = lengths
    return batch


def unstacked(batch: Tensor | Sequence[Tensor]) -> list[Tensor]:
    if isinstance(batch, Ragged):
        return [cloud[:length] for cloud, length in zip(batch, batch.lengths, strict=True)]
    return list(batch)

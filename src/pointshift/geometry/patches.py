"""Resampling clouds and cutting them into patches."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pointshift.geometry.operations import farthest_points, nearest, pick


class Patches(NamedTuple):
    points: Tensor  # (B, G, k, 3), each minus its centre
    centres: Tensor  # (B, G, 3)

    def rows(self, start: int, stop: int) -> "Patches":
        return Patches(self.points[start:stop], self.centres[start:stop])


def resample(clouds: Tensor, count: int, short_clouds: str, backend: str = "auto") -> Tensor:
    """(B, n, 3) → (B, count, 3), or as they are if they are no longer and the rule is `keep`."""
    n = clouds.shape[1]
    if n <= count and short_clouds == "keep":
        return clouds
    steps = count if short_clouds == "repeat" else min(n, count)
    return F.pad(pick(clouds, farthest_points(clouds, steps, backend)), (0, 0, 0, count - steps))


def group(clouds: Tensor, patches: int, size: int, backend: str = "auto") -> Patches:
    """(B, n, 3) → `patches` centres by FPS, and each one's `size` nearest points."""
    centres = pick(clouds, farthest_points(clouds, patches, backend))
    members = nearest(clouds, centres, size, backend)
    points = pick(clouds, members.flatten(1)).view(-1, patches, size, 3)
    return Patches(points - centres[:, :, None], centres)


def join(parts: Sequence[Patches]) -> Patches:
    return Patches(*(torch.cat(each) for each in zip(*parts, strict=True)))

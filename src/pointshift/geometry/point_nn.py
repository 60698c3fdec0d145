"""Point-NN (Zhang et al., CVPR 2023): a cloud's feature, from no learned weights."""

import torch
from torch import Tensor
from torch.nn.functional import gelu

from pointshift.geometry.operations import farthest_points, nearest, pick

WIDTH, STAGES, NEIGHBOURS = 72, 3, 120


def _code(points: Tensor, width: int) -> Tensor:
    """(…, 3) → (…, width): for each axis and frequency, the sine and then the cosine."""
    steps = torch.arange(width // 6, device=points.device, dtype=points.dtype)
    angles = 100 * points[..., None] / 1000 ** (steps / len(steps))
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-3)


def _about(neighbours: Tensor, centres: Tensor) -> Tensor:
    offsets = neighbours - centres[:, None]
    return offsets / (offsets.std() + 1e-5)


def point_nn(cloud: Tensor, count: int = 1024, backend: str = "auto") -> Tensor:
    """(n, 3) → (576,). Each stage keeps half of `count` centres, and doubles the width."""
    x = _code(cloud, WIDTH)
    for _ in range(STAGES):
        count = max(count // 2, 1)
        centres = farthest_points(cloud[None], min(count, len(cloud)), backend)
        k = min(NEIGHBOURS, len(cloud))
        members = nearest(cloud[None], pick(cloud[None], centres), k, backend)[0]
        own, middles = x[centres[0]], cloud[centres[0]]
        h = torch.cat([_about(x[members], own), own[:, None].expand(-1, k, -1)], 2)
        code = _code(_about(cloud[members], middles), h.shape[2])
        h = h.add_(code).mul_(code)
        x, cloud = gelu((h.amax(1) + h.mean(1)) / (1 + 1e-5) ** 0.5), middles
    return x.amax(0) + x.mean(0)

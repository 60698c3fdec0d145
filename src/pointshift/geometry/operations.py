"""FPS, nearest neighbours and Chamfer distance: one interface over the back ends."""

from types import ModuleType

import torch
from torch import Tensor

from pointshift.errors import PointshiftError, require
from pointshift.geometry.backends import cpu, cuda, plain
from pointshift.geometry.tracing import is_traced

BACKENDS = ("auto", "torch", "pytorch3d")


def _backend(name: str, points: Tensor) -> ModuleType:
    require("geometry back end", name, BACKENDS)
    if name == "pytorch3d":
        try:
            from pointshift.geometry.backends import p3d
        except ImportError:
            raise PointshiftError("pytorch3d is not installed. Use `geometry: auto`.") from None
        return p3d
    if name == "auto" and points.dtype == torch.float32 and not is_traced():
        return {"cpu": cpu, "cuda": cuda}.get(points.device.type, plain)
    return plain


def farthest_points(points: Tensor, count: int, backend: str = "auto") -> Tensor:
    """(B, n, 3) → (B, count) indices.

    It starts at index 0, the lowest index wins a tie, and once the distinct points run out it
    returns index 0 again and again.
    """
    return _backend(backend, points).farthest_points(points, count)


def nearest(points: Tensor, queries: Tensor, k: int, backend: str = "auto") -> Tensor:
    """(B, n, 3), (B, m, 3) → (B, m, k) indices into `points`, nearest first."""
    if k > points.shape[1]:
        raise PointshiftError(f"a cloud of {points.shape[1]} points has no {k} neighbours.")
    return _backend(backend, points).nearest(points, queries, k)


def chamfer(a: Tensor, b: Tensor, backend: str = "auto") -> Tensor:
    """(B, n, 3), (B, m, 3) → (B,): mean squared distance to the nearest point, both ways summed."""
    return _backend(backend, a).chamfer(a, b)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """values (B, n, …) at index (B, m) → (B, m, …). With B = 1 the values serve every row."""
    starts = values.shape[1] * torch.arange(values.shape[0], device=index.device)
    picked = values.flatten(0, 1).index_select(0, (index + starts[:, None]).flatten())
    return picked.view(*index.shape, *values.shape[2:])

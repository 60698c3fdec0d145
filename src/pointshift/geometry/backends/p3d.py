"""pytorch3d. This file imports nothing of ours, so it also runs in pytorch3d's old environment."""

import torch
from pytorch3d.ops import knn_points, sample_farthest_points
from torch import Tensor


def farthest_points(points: Tensor, count: int) -> Tensor:
    chosen = sample_farthest_points(points, K=count)[1].clamp(min=0)
    # Once the distinct points run out, pytorch3d takes unused duplicates. We repeat the first.
    taken = torch.take_along_dim(points, chosen[..., None], 1)
    same = (taken[:, :, None] == taken[:, None]).all(-1)
    return chosen.masked_fill(same.tril(-1).any(-1), 0)


def nearest(points: Tensor, queries: Tensor, k: int) -> Tensor:
    return knn_points(queries, points, K=k).idx


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    return knn_points(a, b).dists.mean((1, 2)) + knn_points(b, a).dists.mean((1, 2))

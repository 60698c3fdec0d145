"""The patch embedding: a small PointNet.

    h = relu(norm₁(first(p)))                 for each point p
    f = second(h)
    z = third([max f over the patch, f])
    token = max over the patch of fourth(relu(norm₂(z)))

It is computed in an exact, cheaper form. The pooled half of `third` is applied once a patch, and
its other half is multiplied into `second`. Each BatchNorm is folded into the layer before it; the
batch statistics of that layer's output follow from the covariance of its narrower input.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointshift.network.norms import BatchNorm
from pointshift.network.pooling import linear_max

CACHED_FLOATS = 2**20  # On the CPU the widest activation goes in pieces that stay in cache.


def _moments(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and variance (C,) of x·weightᵀ + bias, for x (P, k, d) and bias (C,) or (P, C)."""
    with torch.autocast("cuda", enabled=False):
        x = x.to(weight.dtype)
        middle = x.mean(1)
        spread = (x - middle[:, None]).flatten(0, 1)
        within = ((weight @ (spread.T @ spread)) * weight).sum(1) / len(spread)
        between, mean = torch.var_mean(middle @ weight.T + bias, 0, correction=0)
        return mean, within.clamp(min=0) + between


def _folded(
    norm: BatchNorm, x: Tensor, weight: Tensor, bias: Tensor, copies: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias of `norm` ∘ linear on `x`."""
    scale, shift = norm.scale_and_shift(
        lambda: _moments(x, weight, bias), x.shape[:2].numel() * copies
    )
    return weight * scale[:, None], bias * scale + shift


def _in_pieces(step: Callable[..., Tensor], width: int, *inputs: Tensor) -> Tensor:
    x = inputs[0]
    size = max(1, CACHED_FLOATS // (x.shape[1] * width)) if x.is_cpu else len(x)
    return torch.cat(list(map(step, *(each.split(size) for each in inputs))))


class PatchEmbedding(nn.Module):
    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.first, self.first_norm = nn.Linear(3, hidden), BatchNorm(hidden)
        self.second = nn.Linear(hidden, 2 * hidden)
        self.third, self.third_norm = nn.Linear(4 * hidden, 4 * hidden), BatchNorm(4 * hidden)
        self.fourth = nn.Linear(4 * hidden, width)

    def forward(self, patches: Tensor, copies: int = 1) -> Tensor:
        """(B, G, k, 3) → (B, G, width). Stored statistics count each patch `copies` times."""
        points, second, wide = patches.flatten(0, 1), self.second, self.third.out_features
        first = _folded(self.first_norm, points, self.first.weight, self.first.bias, copies)
        h = F.linear(points.flatten(0, 1), *first).relu_().unflatten(0, points.shape[:2])
        pooled = _in_pieces(lambda h: linear_max(h, second.weight), wide, h) + second.bias

        of_pooled, of_own = self.third.weight.chunk(2, 1)
        with torch.autocast("cuda", enabled=False):
            weight, bias = of_own @ second.weight, self.third.bias + of_own @ second.bias
        weight, bias = _folded(
            self.third_norm, h, weight, F.linear(pooled, of_pooled, bias), copies
        )

        def finish(h: Tensor, bias: Tensor) -> Tensor:
            return linear_max((h @ weight.T).add_(bias[:, None]).relu_(), self.fourth.weight)

        tokens = _in_pieces(finish, wide, h, bias) + self.fourth.bias
        return tokens.unflatten(0, patches.shape[:2])

"""PointNet (Qi et al., CVPR 2017): with T-Nets as in ModelNet40-C, and without as in learning3d."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointshift.network.fast.conditions import untouched
from pointshift.network.fast.folding import can_fold, folded, in_pieces
from pointshift.network.fast.pooling import linear_max
from pointshift.network.norms import BatchNorm, over_rows

PENALTY = 0.001


class Normed(nn.Module):
    """A linear layer and BatchNorm, on each cloud's row (B, d) or on each point (B, n, d)."""

    def __init__(self, inputs: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs), BatchNorm(outputs)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 3 and self._can_fold():
            return F.linear(x, *self._folded(x))
        return over_rows(self.norm, self.dropout(self.linear(x)))

    def pooled(self, x: Tensor) -> Tensor:
        """(B, n, d) → (B, outputs), the maximum over the points."""
        if not self._can_fold():
            return self(x).amax(1)
        weight, bias = self._folded(x)
        return in_pieces(lambda x: linear_max(x, weight), len(weight), x.contiguous()) + bias

    def _can_fold(self) -> bool:
        plain = untouched((self, self.dropout), Normed, nn.Dropout) and not self.dropout.p
        return plain and can_fold([self.linear], [self.norm])

    def _folded(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return folded(self.norm, x, self.linear.weight, self.linear.bias, 1)


class Trunk(nn.ModuleList):
    """Per-point layers and the maximum. The last ReLU can wait until after it."""

    def __init__(self, *widths: int) -> None:
        super().__init__(Normed(*each) for each in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        *early, last = self
        for layer in early:
            x = layer(x).relu()
        return last.pooled(x) if isinstance(last, Normed) else last(x).amax(1)


class TNet(nn.Module):
    """(B, n, k) → a matrix (B, k, k) for the points, as row vectors."""

    def __init__(self, k: int, width: int) -> None:
        super().__init__()
        self.trunk = Trunk(k, width, 2 * width, 16 * width)
        self.first, self.second = Normed(16 * width, 8 * width), Normed(8 * width, 4 * width)
        self.last = nn.Linear(4 * width, k * k)

    def forward(self, x: Tensor) -> Tensor:
        k, hidden = x.shape[2], self.second(self.first(self.trunk(x).relu()).relu()).relu()
        return self.last(hidden).view(-1, k, k) + torch.eye(k, device=x.device)


class PointNet(nn.Module):
    orderless = True

    def __init__(self, classes: int, width: int = 64, dropout: float = 0.3) -> None:
        super().__init__()
        self.input_turn, self.lift = TNet(3, width), Normed(3, width)
        self.feature_turn, self.trunk = TNet(width, width), Trunk(width, 2 * width, 16 * width)
        self.first = Normed(16 * width, 8 * width)
        self.second = Normed(8 * width, 4 * width, dropout)
        self.last = nn.Linear(4 * width, classes)

    def forward(self, clouds: Tensor) -> dict[str, Tensor]:
        x = self.lift(clouds @ self.input_turn(clouds)).relu()
        turn = self.feature_turn(x)
        hidden = self.second(self.first(self.trunk(x @ turn)).relu()).relu()
        skew = turn @ turn.transpose(1, 2) - torch.eye(turn.shape[1], device=turn.device)
        return {
            "logits": self.last(hidden).log_softmax(1),
            "penalty": PENALTY * torch.linalg.matrix_norm(skew).mean(),
        }


class PlainPointNet(nn.Module):
    orderless = True

    def __init__(self, classes: int, width: int = 64, dropout: float = 0.7) -> None:
        super().__init__()
        self.trunk = Trunk(3, width, width, width, 2 * width, 16 * width)
        self.first, self.second = Normed(16 * width, 8 * width), Normed(8 * width, 4 * width)
        self.dropout, self.last = nn.Dropout(dropout), nn.Linear(4 * width, classes)

    def forward(self, clouds: Tensor) -> Tensor:
        hidden = self.dropout(self.first(self.trunk(clouds).relu()).relu())
        return self.last(self.dropout(self.second(hidden).relu()))

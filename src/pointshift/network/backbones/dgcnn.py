"""DGCNN (Wang et al., 2019).

An edge's value is W·[xⱼ − xᵢ, xᵢ]. With W = [U, V] that is U·xⱼ + (V − U)·xᵢ: two products for each
point in place of k. BatchNorm's moments follow from those two, and the activation is monotonic,
so where nobody could tell, only the maximum over the neighbours is formed.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointshift.geometry.graph import max_over, mean_over, neighbours_of
from pointshift.geometry.operations import pick
from pointshift.network.fast.folding import can_fold
from pointshift.network.norms import BatchNorm, Moments, over_rows

SLOPE = 0.2


class EdgeLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(2 * inputs, outputs, bias=False), BatchNorm(outputs)

    def forward(self, x: Tensor, k: int, among: Tensor | None = None) -> Tensor:
        """(B, n, inputs) → (B, n, outputs)"""
        graph = neighbours_of(x, k, among)
        if not can_fold([self.linear], [self.norm]):
            other = pick(x, graph.flatten(1)).view(*graph.shape, -1)
            own = x[:, :, None].expand_as(other)
            edges = over_rows(self.norm, self.linear(torch.cat([other - own, own], 3)))
            return F.leaky_relu(edges, SLOPE).amax(2)
        u, v = self.linear.weight.chunk(2, 1)
        other, own = x @ u.T, x @ (v - u).T
        scale, shift = self.norm.scale_and_shift(lambda: _moments(other, own, graph), graph.numel())
        return F.leaky_relu(max_over(other * scale, graph) + own * scale + shift, SLOPE)


def _moments(other: Tensor, own: Tensor, graph: Tensor) -> Moments:
    """Of other[j] + own[i] over all edges: the spread between the points plus that within each."""
    centre = other.mean((0, 1))  # Squares about it lose fewer digits.
    other = other - centre
    local, squares = mean_over(other, graph), mean_over(other.square(), graph)
    rows = (local + own).flatten(0, 1)
    mean = rows.mean(0)
    within = (squares - local.square()).mean((0, 1))
    return mean + centre, (rows - mean).square().mean(0) + within.clamp(min=0)


class DGCNN(nn.Module):
    orderless = takes_lengths = True

    def __init__(
        self, classes: int, width: int = 64, neighbours: int = 20, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.neighbours = self.fewest_points = neighbours
        widths = 3, width, width, 2 * width, 4 * width
        self.edges = nn.ModuleList(EdgeLayer(*each) for each in pairwise(widths))
        self.lift = nn.Sequential(
            nn.Linear(8 * width, 16 * width, bias=False), BatchNorm(16 * width), nn.LeakyReLU(SLOPE)
        )
        head: list[nn.Module] = []
        for inputs, outputs, bias in ((32 * width, 8 * width, False), (8 * width, 4 * width, True)):
            head += [nn.Linear(inputs, outputs, bias), BatchNorm(outputs)]
            head += [nn.LeakyReLU(SLOPE), nn.Dropout(dropout)]
        self.head = nn.Sequential(*head, nn.Linear(4 * width, classes))

    def forward(self, clouds: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Points past a cloud's length are repeats. No graph or mean takes them in."""
        stages, places = [clouds], torch.arange(clouds.shape[1], device=clouds.device)
        real = None if lengths is None else places < lengths[:, None]
        for layer in self.edges:
            stages.append(layer(stages[-1], self.neighbours, real))
        x = self.lift(torch.cat(stages[1:], 2).flatten(0, 1)).view(*clouds.shape[:2], -1)
        mean = x.mean(1) if real is None else (x * real[..., None]).sum(1) / real.sum(1, True)
        return self.head(torch.cat([x.amax(1), mean], 1))

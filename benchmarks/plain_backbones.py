"""PointNet and DGCNN written plainly, over the weights of ours: 1×1 convolutions with BatchNorm
after them, a dense maximum, and a feature for every edge. The tests hold ours to these."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def normed(norm: nn.Module, x: Tensor) -> Tensor:
    stored = norm.running_mean, norm.running_var
    return F.batch_norm(x, *stored, norm.weight, norm.bias, norm.training)


def layer(ours: nn.Module, x: Tensor) -> Tensor:
    """(B, d, n) or (B, d)."""
    weight, bias = ours.linear.weight, ours.linear.bias
    if x.ndim == 3:
        return normed(ours.norm, F.conv1d(x, weight[..., None], bias))
    return normed(ours.norm, ours.dropout(F.linear(x, weight, bias)))


def trunk(layers: nn.ModuleList, x: Tensor) -> Tensor:
    *early, last = layers
    for each in early:
        x = layer(each, x).relu()
    return layer(last, x).max(2).values


def turn(net: nn.Module, x: Tensor) -> Tensor:
    hidden = layer(net.second, layer(net.first, trunk(net.trunk, x).relu()).relu()).relu()
    return net.last(hidden).unflatten(1, (x.shape[1], -1)) + torch.eye(x.shape[1], device=x.device)


def pointnet(net: nn.Module, clouds: Tensor) -> Tensor:
    x = layer(net.lift, (clouds @ turn(net.input_turn, clouds.mT)).mT).relu()
    x = trunk(net.trunk, (x.mT @ turn(net.feature_turn, x)).mT)
    return net.last(layer(net.second, layer(net.first, x).relu()).relu()).log_softmax(1)


def pointnet_plain(net: nn.Module, clouds: Tensor) -> Tensor:
    hidden = net.dropout(layer(net.first, trunk(net.trunk, clouds.mT).relu()).relu())
    return net.last(net.dropout(layer(net.second, hidden).relu()))


def dgcnn(net: nn.Module, clouds: Tensor) -> Tensor:
    stages, rows = [clouds], torch.arange(len(clouds), device=clouds.device)[:, None, None]
    for each in net.edges:
        x = stages[-1]
        others = x[rows, torch.cdist(x, x).topk(net.neighbours, largest=False).indices]
        own = x[:, :, None].expand_as(others)
        edges = torch.cat([others - own, own], 3).permute(0, 3, 1, 2)
        edges = normed(each.norm, F.conv2d(edges, each.linear.weight[..., None, None]))
        stages.append(F.leaky_relu(edges, 0.2).max(3).values.mT)
    x = F.conv1d(torch.cat(stages[1:], 2).mT, net.lift[0].weight[..., None])
    x = F.leaky_relu(normed(net.lift[1], x), 0.2)
    return net.head(torch.cat([x.max(2).values, x.mean(2)], 1))


PLAIN: dict[str, Callable[[nn.Module, Tensor], Tensor]] = {
    "pointnet": pointnet,
    "pointnet-plain": pointnet_plain,
    "dgcnn": dgcnn,
}

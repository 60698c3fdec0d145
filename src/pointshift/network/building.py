"""An untrained backbone of any kind."""

from collections.abc import Callable

import torch
from torch import nn

from pointshift.network.backbone import Backbone
from pointshift.network.config import Card, Design, Size
from pointshift.network.devices import seeded
from pointshift.network.model import PointMAE
from pointshift.network.smart_pc import SmartPC
from pointshift.network.wrapped import wrapped


def build(
    size: Size,
    card: Card | None = None,
    seed: int = 0,
    maker: Callable[..., nn.Module] | None = None,
) -> Backbone:
    card = card or Card([str(i) for i in range(size.classes)])
    with seeded(torch.device("cpu"), seed):
        if isinstance(size, Design):
            return wrapped(size, card, maker)
        return (SmartPC if size.spheres else PointMAE)(size, card)

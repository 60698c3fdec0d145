"""An untrained backbone of any kind."""

from collections.abc import Callable
from inspect import signature
from typing import cast

import torch
from torch import nn

from pointshift.errors import PointshiftError
from pointshift.network.backbone import Backbone
from pointshift.network.config import Card, Design, Size
from pointshift.network.devices import seeded
from pointshift.network.wrapped import Wrapped
from pointshift.plugins import find_in, subclass_of


def build(
    size: Size,
    card: Card | None = None,
    seed: int = 0,
    maker: Callable[..., nn.Module] | None = None,
) -> Backbone:
    card = card or Card([str(i) for i in range(size.classes)])
    with seeded(torch.device("cpu"), seed):
        maker = maker or _class_of(size)
        if subclass_of(Backbone)(maker):
            return cast(Backbone, maker(size, card))
        assert isinstance(size, Design)
        try:
            signature(maker).bind(size.classes, **size.arguments)
        except TypeError as error:
            raise PointshiftError(
                f"the backbone {size.name} cannot be made from a count of classes and "
                f"{size.arguments}: {error}. Correct its `arguments`."
            ) from None
        return Wrapped(maker(size.classes, **size.arguments), size, card)


def _class_of(size: Size) -> Callable[..., nn.Module]:
    if not size.location:
        raise PointshiftError(
            f"the backbone '{size.name}' is not built in. Declare it under `backbones` in "
            "params.yaml, or pass its class to `load` as `backbone`."
        )
    return find_in(size.location, "subclasses of torch.nn.Module", subclass_of(nn.Module))

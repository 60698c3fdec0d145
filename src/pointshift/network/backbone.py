"""What training, the methods and the commands ask of any network."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pointshift.network.config import Card

Module = TypeVar("Module", bound=nn.Module)


class Backbone(nn.Module):
    """Calling it on a batch, or on clouds, gives logits (B, classes)."""

    architecture: Any  # an Architecture or a Design
    card: Card
    geometry = "auto"
    fewest_points = 1
    orderless = False  # whether the order of a cloud's points makes no difference
    takes_columns = False  # whether a point may have more than x, y and z
    resamples = False  # whether it brings a cloud of any density to its own count of points
    adapted = False  # whether it is an adapter's copy that has seen clouds

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    def group(self, clouds: Tensor | Sequence[Tensor], short_clouds: str = "keep") -> Any:
        """(B, n, 3), or a list of (n, 3), as one batch."""
        raise NotImplementedError

    def singles(self, batch: Any) -> list[Any]:
        """A batch of one for each cloud."""
        return list(batch.split(1))

    def minds_repeats(self, clouds: list[Tensor]) -> bool:
        """Whether sharing a batch with the longest of these changes the shortest one's answer."""
        return False

    def loss(self, batch: Any, labels: Tensor) -> Tensor:
        return cross_entropy(self(batch), labels)

    def ending(self, batch: Any) -> tuple[Tensor, nn.Linear]:
        """The input (B, width) of the last Linear to run, and that layer."""
        raise NotImplementedError

    def top_layers(self) -> list[nn.Module]:
        """Those that hold the classes' meaning, which a cautious method leaves alone."""
        return []

    def study(self, batches: Any) -> None:
        """Keep what methods will want to know of batches (B, n, 3) of training clouds."""


def copy_of(module: Module) -> Module:
    """`deepcopy` alone refuses the computed weights that `weight_norm` and pruning leave."""
    held = (each for layer in module.modules() for each in vars(layer).values())
    computed = (each for each in held if isinstance(each, Tensor) and not each.is_leaf)
    return deepcopy(module, {id(each): each.detach().clone() for each in computed})

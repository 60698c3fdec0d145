"""When a shortcut may stand in for calling the layers."""

from collections.abc import Iterable

from torch import nn
from torch.nn.modules import module as everywhere

from pointshift.geometry.tracing import is_traced
from pointshift.network.norms import unless_single_row

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def untouched(layers: Iterable[nn.Module], *kinds: type) -> bool:
    """Whether each layer is exactly of one of `kinds`, and nothing listens to its calls."""
    if is_traced() or any(getattr(everywhere, f"_global{name}") for name in _HOOKS):
        return False
    return all(
        type(layer) in kinds
        and "forward" not in vars(layer)
        and all(h is unless_single_row for name in _HOOKS for h in getattr(layer, name).values())
        for layer in layers
    )

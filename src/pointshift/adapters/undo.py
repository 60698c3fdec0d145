"""Putting an adapter back as it was before a call that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from pointshift.adapters.base import Adapter


def changeable(adapter: "Adapter") -> list[Tensor]:
    """The tensors that a call may change in place."""
    model = adapter.model
    learning = (each for each in model.parameters() if each.requires_grad)
    own = (each for each in vars(adapter).values() if isinstance(each, Tensor))
    return [*learning, *model.buffers(), *(adapter.state() or {}).values(), *own]


@contextmanager
def undone_on_failure(adapter: "Adapter") -> Iterator[None]:
    attributes = dict(vars(adapter))
    tensors = [(each, each.detach().clone()) for each in changeable(adapter)]
    modes = [(layer, layer.training) for layer in adapter.model.modules()]
    optimisers = [
        (each, deepcopy(each.state_dict()))
        for each in attributes.values()
        if isinstance(each, torch.optim.Optimizer)
    ]
    try:
        yield
    except BaseException:
        adapter.__dict__ = attributes
        for tensor, value in tensors:
            tensor.detach().copy_(value)
            tensor.grad = None
        for layer, training in modes:
            layer.training = training
        for optimiser, state in optimisers:
            optimiser.load_state_dict(state)
        raise

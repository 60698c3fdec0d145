"""Putting an adapter back as it was before a call that fails."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from pointshift.adapters.base import Adapter


def spoilt(adapter: "Adapter") -> int:
    """How many of its tensors hold a NaN. A method may mean some of them to."""
    flags = [each.isnan().any() for each in _held(adapter) if isinstance(each, Tensor)]
    devices = {each.device for each in flags}  # One wait for each, and not one for each tensor.
    return sum(int(torch.stack([f for f in flags if f.device == d]).sum()) for d in devices)


@contextmanager
def undone_on_failure(adapter: "Adapter") -> Iterator[None]:
    saved = [(each, _copied(each)) for each in _held(adapter)]
    try:
        yield
    except BaseException:
        for each, before in saved:
            _put_back(each, before)
        raise


def _held(adapter: "Adapter") -> list[Any]:
    """All that a call may change in place. Of the model's weights, that is those that learn."""
    passed = {id(each) for each in adapter.model.parameters() if not each.requires_grad}
    passed.add(id(adapter._original))
    found, waiting = [], list[Any]([vars(adapter), *(adapter.state() or {}).values()])
    while waiting:
        if id(each := waiting.pop()) in passed:
            continue
        passed.add(id(each))
        if isinstance(each, nn.Module):
            waiting += [*each.children(), *each.parameters(False), *each.buffers(False)]
        elif isinstance(each, dict | list | deque | tuple):
            waiting += each.values() if isinstance(each, dict) else each
        elif not isinstance(each, Tensor | torch.optim.Optimizer):
            continue
        if not isinstance(each, tuple):
            found.append(each)
    return found


def _copied(held: Any) -> Any:
    if isinstance(held, Tensor):
        return held.detach().clone()
    if isinstance(held, torch.optim.Optimizer):
        return deepcopy(held.state_dict())
    return held.training if isinstance(held, nn.Module) else copy(held)


def _put_back(held: Any, before: Any) -> None:
    if isinstance(held, Tensor):
        if not torch.equal(held, before):  # An expanded view cannot be written to.
            held.detach().copy_(before)
        held.grad = None
    elif isinstance(held, torch.optim.Optimizer):
        held.load_state_dict(before)
    elif isinstance(held, nn.Module):
        held.training = before
    else:
        held.clear()
        (held.update if isinstance(held, dict) else held.extend)(before)

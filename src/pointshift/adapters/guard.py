"""The guard round a call: it checks the result, and undoes a call that fails."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from pointshift.adapters.protocol import BaseAdapter
from pointshift.adapters.state import state_of
from pointshift.errors import PointshiftError


@contextmanager
def guard(adapter: BaseAdapter, undoes: bool) -> Iterator[Callable[[Tensor], Tensor]]:
    """Yields the check of the call's logits."""
    held = _changeable(adapter) if undoes else []
    saved, nans = [(each, _copied(each)) for each in held], _count_nans(held)

    def checked(logits: Tensor) -> Tensor:
        if not logits.isfinite().all() or (undoes and _count_nans(_changeable(adapter)) > nans):
            raise PointshiftError(
                f"{type(adapter).__name__}: the loss or the logits became NaN within the first "
                f"{adapter.seen} clouds. Lower `lr`, or centre and scale the clouds as in training."
            )
        return logits

    try:
        yield checked
    except BaseException:
        for each, before in saved:
            _put_back(each, before)
        raise


def _count_nans(held: list[Any]) -> int:
    """The tensors that hold one. A method may mean some of them to."""
    flags = [each.isnan().any() for each in held if isinstance(each, Tensor)]
    devices = {each.device for each in flags}  # One wait for each, and not one for each tensor.
    return sum(int(torch.stack([f for f in flags if f.device == d]).sum()) for d in devices)


def _changeable(adapter: BaseAdapter) -> list[Any]:
    """All that a call may change in place. Of the model's weights, that is those that learn."""
    passed = {id(each) for each in adapter.model.parameters() if not each.requires_grad}
    found: list[Any] = [vars(adapter)]
    waiting = [adapter.model, *state_of(adapter).values(), *(adapter.state() or {}).values()]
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

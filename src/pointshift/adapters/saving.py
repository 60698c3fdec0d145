"""An adapter in mid-stream as one file: its network, its method and all that it has learnt."""

import json
import warnings
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from pointshift.adapters.packing import Packer, Unpackable, Unpacker
from pointshift.adapters.protocol import BaseAdapter
from pointshift.adapters.state import is_ours, state_of
from pointshift.errors import Notice, PointshiftError
from pointshift.network.backbone import Backbone
from pointshift.network.devices import choose_device
from pointshift.network.weights import checkpoint
from pointshift.network.weights.tensor_files import write_tensors

FORMAT_VERSION = 2  # Version 1 named our classes and their attributes.
_COUNTERS = ("seen", "batch_size", "guarded")


def save_adapter(adapter: Any, method: str, path: str | Path) -> None:
    if not method:
        raise PointshiftError(f"{path}: this adapter has no method's name. Make it with `adapt`.")
    original, packer = adapter._original, Packer()

    def stored(tensors: dict[str, Tensor]) -> dict[str, str]:
        return {name: packer.store(each) for name, each in tensors.items()}

    header = {"format": checkpoint.ADAPTER, "version": FORMAT_VERSION, "method": method}
    header |= {"options": _options(adapter, path), "weights": stored(original.state_dict())}
    header |= {name: getattr(adapter, name) for name in _COUNTERS}
    header["health"] = adapter._monitor.saved(packer.store)
    if isinstance(original, Backbone):
        header |= {"size": checkpoint.size_of(original), "card": asdict(original.card)}
    if is_ours(type(adapter)):
        header |= {
            "adapted": stored(adapter.model.state_dict()),
            "state": stored(state_of(adapter)),
        }
    else:
        # The model comes first, so that its tensors are restored in place.
        held = {"model": adapter.model} | state_of(adapter)
        try:
            header["held"] = {name: packer.pack(each, name) for name, each in held.items()}
            with warnings.catch_warnings(action="ignore", category=Notice):
                rebuilt(type(adapter), header, packer.tensors, original, "cpu")  # Fail now, if so.
        except Unpackable as error:
            raise PointshiftError(
                f"{path}: nothing was saved, as {method}'s `{error.args[0]}` holds a "
                f"{error.args[1]} that cannot be restored. Make it in `setup`, or keep its "
                "contents as tensors, arrays, numbers, lists or dictionaries."
            ) from None
    write_tensors(path, packer.tensors, header)


def rebuilt(
    kind: Any, header: dict[str, Any], tensors: dict[str, Tensor], model: nn.Module, device: str
) -> Any:
    """An adapter of the class `kind`, made anew and filled in."""
    adapter, where = kind.__new__(kind), choose_device(device)
    held = {} if "state" in header else header["held"]
    for name, tree in held.items() if kind.study is not BaseAdapter.study else ():
        with suppress(Unpackable, KeyError):  # `setup` may read what `study` kept.
            vars(adapter)[name] = Unpacker(tensors, where).unpack(tree, None, name)
    kind.__init__(adapter, model, header["options"] | {"device": device})
    unpacker = Unpacker(tensors, where)
    for name, tree in held.items():
        vars(adapter)[name] = unpacker.unpack(tree, vars(adapter).get(name), name)
    if "state" in header:
        for name, tensor in adapter.model.state_dict().items():
            tensor.copy_(tensors[header["adapted"][name]])
        adapter.load_state({n: tensors[e].to(where, copy=True) for n, e in header["state"].items()})
    vars(adapter).update({name: header[name] for name in _COUNTERS}, _method_name=header["method"])
    adapter._monitor.take_up(header["health"], tensors)
    adapter._backbone.adapted = adapter.seen > 0
    return adapter


def _options(adapter: Any, path: str | Path) -> dict[str, Any]:
    options = {name: each for name, each in vars(adapter.options).items() if name != "device"}
    for name, value in options.items():
        try:
            json.dumps(value)
        except TypeError:
            raise PointshiftError(
                f"{path}: nothing was saved, as the option `{name}` is a {type(value).__name__}. "
                "Give it as numbers, text or lists."
            ) from None
    return options

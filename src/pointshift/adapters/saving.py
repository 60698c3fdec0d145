"""An adapter in mid-stream as one file: its network, its method and all that it has learnt."""

import json
import warnings
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from pointshift.adapters.base import Adapter
from pointshift.adapters.catalogue import find_method, resolve_options
from pointshift.adapters.declarations import TRAINING_SET
from pointshift.adapters.packing import Packer, Unpackable, Unpacker
from pointshift.adapters.registry import adapter_class
from pointshift.errors import Notice, PointshiftError, check_version
from pointshift.network import checkpoint
from pointshift.network.backbone import Backbone, copy_of
from pointshift.network.devices import choose_device
from pointshift.network.tensor_files import read_tensors, write_tensors

FORMAT_VERSION = 1
_REMADE = ("options", "device", "records", "model", "_original", "_method_name")


def save_adapter(adapter: Adapter, path: str | Path) -> None:
    original, packer = adapter._original, Packer()
    if not adapter._method_name:
        raise PointshiftError(f"{path}: this adapter has no method's name. Make it with `adapt`.")
    header: dict[str, Any] = {"format": checkpoint.ADAPTER, "version": FORMAT_VERSION}
    header["method"] = adapter._method_name
    header["options"] = {k: v for k, v in vars(adapter.options).items() if k != "device"}
    for name, value in header["options"].items():
        try:
            json.dumps(value)
        except TypeError:
            raise PointshiftError(
                f"{path}: nothing was saved, as the option `{name}` is a {type(value).__name__}. "
                "Give it as numbers, text or lists."
            ) from None
    if isinstance(original, Backbone):
        header |= {"size": checkpoint.size_of(original), "card": asdict(original.card)}
    header["weights"] = {name: packer.store(each) for name, each in original.state_dict().items()}
    try:
        header["held"] = {name: packer.pack(each, name) for name, each in _held(adapter).items()}
        with warnings.catch_warnings(action="ignore", category=Notice):
            _rebuilt(header, packer.tensors, original, "cpu")  # Better to fail now than then.
    except Unpackable as error:
        raise PointshiftError(
            f"{path}: nothing was saved, as {adapter._method_name}'s `{error.args[0]}` holds a "
            f"{error.args[1]} that cannot be restored. Make it in `setup`, or keep its contents as "
            "tensors, arrays, numbers, lists or dictionaries."
        ) from None
    write_tensors(path, packer.tensors, header)


def resume(path: str | Path, *, backbone: Any = None, device: str = "auto") -> Adapter:
    """The adapter that `adapter.save` wrote, ready for the stream's next cloud.

    A network of your own needs its class or its file as `backbone`, as for `load`. If you adapted
    a bare module, pass one like it. A method of your own must have been registered.
    """
    path = Path(path)
    if not path.is_file():
        raise PointshiftError(f"{path}: no such adapter. Check the path.")
    tensors, header = read_tensors(path)
    if not header or header.get("format") != checkpoint.ADAPTER:
        raise PointshiftError(f"{path}: is not a saved adapter. Open a checkpoint with `load`.")
    check_version(path, header["version"], FORMAT_VERSION)
    weights = {name: tensors[each] for name, each in header["weights"].items()}
    if "size" in header:
        model = checkpoint.assemble(path, weights, header, backbone=backbone)
    elif isinstance(backbone, nn.Module):
        checkpoint.check_fit(path, (model := copy_of(backbone)).state_dict(), weights)
        model.load_state_dict(weights)
    else:
        raise PointshiftError(f"{path}: adapts a module of yours. Pass one like it as `backbone`.")
    try:
        return _rebuilt(header, tensors, model, device)
    except PointshiftError as error:
        raise PointshiftError(f"{path}: {error}") from None
    except Unpackable as error:
        raise PointshiftError(
            f"{path}: {header['method']} no longer makes `{error.args[0]}`. Resume with the code "
            "that saved it."
        ) from None


def _held(adapter: Adapter) -> dict[str, Any]:
    """The model comes first, so that its tensors are restored in place."""
    return {"model": adapter.model} | {k: v for k, v in vars(adapter).items() if k not in _REMADE}


def _rebuilt(
    header: dict[str, Any], tensors: dict[str, Tensor], model: nn.Module, device: str
) -> Adapter:
    declared, where = find_method(header["method"]), choose_device(device)
    kind = adapter_class(declared.module)
    adapter = kind.__new__(kind)
    if TRAINING_SET in declared.needs:  # `setup` may read what `study` kept.
        for name, tree in header["held"].items():
            with suppress(Unpackable, KeyError):
                vars(adapter)[name] = Unpacker(tensors, where).unpack(tree, None, name)
    # Options that a later version has added take their defaults.
    options = resolve_options(header["method"], declared) | header["options"]
    kind.__init__(adapter, model, options | {"device": device})
    adapter._method_name, unpacker = header["method"], Unpacker(tensors, where)
    for name, tree in header["held"].items():
        vars(adapter)[name] = unpacker.unpack(tree, vars(adapter).get(name), name)
    return adapter

"""Making an adapter from a method's name."""

import importlib.util
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import nn

from pointshift.adapters.base import Adapter
from pointshift.adapters.catalogue import declare, find_method, registered, resolve_options
from pointshift.errors import PointshiftError
from pointshift.network.model import PointMAE


def adapt(model: nn.Module, method: str = "source", **options: Any) -> Adapter:
    """An adapter for a copy of `model`, which itself is never changed.

    Options that are not given come from the checkpoint, or else are the method's defaults.
    """
    declared = find_method(method)
    kind = adapter_class(declared.module)
    stored = {}
    if isinstance(model, PointMAE):
        if not model.architecture.classes:
            raise PointshiftError(
                f"this checkpoint ({model.card.origin}) has no classifier, so it can only start a "
                "training: `pointshift train --start`."
            )
        stored = model.card.options.get(method, {})
    elif not (isinstance(model, nn.Module) and kind.takes_any_module):
        raise PointshiftError(
            f"{method} needs a network from `pointshift.load`. "
            "For a torch.nn.Module of your own, use batch-norm or tent."
        )
    return kind(model, resolve_options(method, declared, stored, options))


def register(name: str, adapter: type[Adapter] | str | None = None, **declaration: Any) -> Any:
    """Add a method, given its class or its module. With neither, this decorates a class.

    The declaration may give `objective`, `options` (with their defaults), `needs`, `independent`.
    """
    if adapter is None:
        return lambda kind: register(name, kind, **declaration)
    registered[name] = declare(name, adapter, **declaration)
    return adapter


def adapter_class(source: Any) -> type[Adapter]:
    if isinstance(source, type):
        return source
    location, _, name = source.partition(":")
    module = _from_file(Path(location)) if location.endswith(".py") else import_module(location)
    found = [
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Adapter)
        if (each.__name__ == name if name else each.__module__ == module.__name__)
    ]
    if len(found) != 1:
        raise PointshiftError(
            f"{source}: has {len(found)} such subclasses of pointshift.Adapter, and one is needed. "
            f"Name it as {location}:Class."
        )
    return found[0]


def _from_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"pointshift_method_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise PointshiftError(f"{path}: no such file. Correct the method's `module`.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # It may import the files beside it.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

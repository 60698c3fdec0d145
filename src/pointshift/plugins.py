"""A user's own code, named as `file.py` or `package.module`, with `:name` for one thing in it."""

import importlib.util
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pointshift.errors import PointshiftError


def find_in(source: str, kind: str, fits: Callable[[Any], bool]) -> Any:
    """The thing that `source` names, or else its module's only `kind` that `fits`."""
    location, _, name = source.partition(":")
    module = _from_file(Path(location)) if location.endswith(".py") else _installed(location)
    if name:
        found = [each for each in [getattr(module, name, None)] if callable(each)]
    else:
        fitting = filter(fits, vars(module).values())
        found = list({each for each in fitting if each.__module__ == module.__name__})
    if len(found) != 1:
        raise PointshiftError(
            f"{source}: has {len(found)} such {kind}, and one is needed. "
            f"Name it as {location}:NAME."
        )
    return found[0]


def subclass_of(parent: type) -> Callable[[Any], bool]:
    return lambda each: isinstance(each, type) and issubclass(each, parent)


def _installed(name: str) -> ModuleType:
    if not importlib.util.find_spec(name.partition(".")[0]):
        raise PointshiftError(f"no module {name} is installed. Correct the `module`.")
    return import_module(name)


def _from_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"pointshift_own_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise PointshiftError(f"{path}: no such file. Correct the `module`.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # It may import the files beside it.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

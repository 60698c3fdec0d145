"""Finding a method by name and checking its options, with no torch."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

from pointshift.adapters.declarations import COMMON_OPTIONS, METHODS, NEEDS, OWN_CLASSES, Method
from pointshift.errors import PointshiftError, require
from pointshift.network.config import LEVELS

ENTRY_POINTS = "pointshift.methods"
OBJECTIVES = ("source", "joint", "rotation", "skeleton")
CHOICES = {
    "short_clouds": ("keep", "repeat", "origin"),
    "precision": ("fp32", "tf32", "bf16"),
    "geometry": ("auto", "torch", "pytorch3d"),
    "gain": ("full", "simple"),
    "batch_norm": ("batch", "stored"),
    "record": ("nothing", "steps", "reconstruction"),
    "form": ("clusters", "diversity"),
    "affinity": ("rbf", "knn", "linear"),
}
_RANGES: list[tuple[str, Callable[[Any], bool], str]] = [
    (
        "batch_size views stride supports memory neighbours components",
        lambda x: x >= 1,
        "1 or more",
    ),
    ("lr weight_decay steps prior view_points studied", lambda x: x >= 0, "0 or more"),
    ("margin radius redundancy reset_below", lambda x: x >= 0, "0 or more"),
    ("label_weight fisher_weight sharpness", lambda x: x >= 0, "0 or more"),
    ("mask_ratio", lambda x: 0 <= x < 1, "from 0 to below 1"),
    ("momentum momentum_decay momentum_floor", lambda x: 0 <= x <= 1, "from 0 to 1"),
    ("purges", lambda x: all(type(n) is int and n >= 0 for n in x), "a list of whole numbers"),
]
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
    list: (list | tuple, "a list"),
}

registered: dict[str, Method] = {}


def declare(name: str, module: Any, **details: Any) -> Method:
    """A user's own method, from the fields of its declaration."""
    if name in METHODS:
        raise PointshiftError(f"the method '{name}' is built in. Give yours another name.")
    for field in details:
        require(f"field of the method '{name}'", field, Method.__dataclass_fields__)
    details["needs"] = tuple(details.get("needs", ()))
    method = Method(module, **details)
    require("objective", method.objective, OBJECTIVES)
    require("level", method.requires, LEVELS)
    for need in method.needs:
        require("need", need, NEEDS)
    return method


def find_method(name: str, own: Mapping[str, Method] | None = None) -> Method:
    known = METHODS | registered | dict(own or {})
    if name in known:
        return known[name]
    installed = entry_points(group=ENTRY_POINTS)
    require("method", name, [*known, *sorted(installed.names)])
    return declare(name, **installed[name].load())


def resolve_options(name: str, method: Method, *layers: Mapping[str, Any]) -> dict[str, Any]:
    """The method's defaults with each layer over them in turn, checked."""
    defaults = COMMON_OPTIONS | method.options
    options = defaults | ({OWN_CLASSES: True} if "classes" in method.options else {})
    for layer in layers:
        for option, value in layer.items():
            require(f"option of {name}", option, defaults)
            # A user's method may give a name of ours a meaning of its own.
            ours = name in METHODS or option in COMMON_OPTIONS or option == "batch_size"
            ours &= not (option == "classes" and OWN_CLASSES in options)
            options[option] = _checked(f"{name}'s {option}", option, value, defaults[option], ours)
    return options


def shared_out(methods: Sequence[str], given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each method takes the options that it has."""
    takes = {name: resolve_options(name, find_method(name)) for name in methods}
    known = dict.fromkeys(each for options in takes.values() for each in options)
    for key in given:
        require(f"option of {' or '.join(takes)}", key, known)
    return {name: {k: v for k, v in given.items() if k in own} for name, own in takes.items()}


def _refusal(what: str, option: str, wanted: str, value: Any) -> PointshiftError:
    error = PointshiftError(f"{what} must be {wanted}, not {value!r}.")
    error.culprit = option
    return error


def _checked(what: str, option: str, value: Any, default: Any, ours: bool) -> Any:
    if option == "device":
        return str(value or "auto")
    if ours and option == "classes":
        return _classes(what, value)
    kind = type(default)
    if kind is int and not ours and isinstance(value, float):  # YAML's `weight: 1` may mean 1.0.
        kind = float
    if kind in _KINDS:
        accepted, wanted = _KINDS[kind]
        sound = isinstance(value, accepted) and isinstance(value, bool) == (kind is bool)
        if not sound or (kind is float and not math.isfinite(value)):
            raise _refusal(what, option, wanted, value)
        value = kind(value)
    if ours and option in CHOICES:
        require(f"value of {what}", value, CHOICES[option])
    for options, holds, wanted in _RANGES if ours else ():
        if option in options.split() and not holds(value):
            raise _refusal(what, option, wanted, value)
    return value


def _classes(what: str, value: Any) -> list[str | int]:
    if isinstance(value, str):
        return [each.strip() for each in value.split(",")]
    listed = list(value) if isinstance(value, Iterable) else [] if value is None else [value]
    if not all(isinstance(e, str | numbers.Integral) and not isinstance(e, bool) for e in listed):
        raise _refusal(what, "classes", "a list of the classes' names or numbers", value)
    return [str(each) if isinstance(each, str) else int(each) for each in listed]

"""A user's own corruptions: functions of (points, severity, rng), found by name."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from pointshift.corruptions.suites import BUILT_IN
from pointshift.errors import PointshiftError
from pointshift.plugins import find_in

registered: dict[str, Callable[..., Any]] = {}


def check_name(name: str) -> None:
    if name in (*BUILT_IN, "mean") or not re.fullmatch(r"\w[\w-]*", name):
        raise PointshiftError(
            f"'{name}' cannot name a corruption of your own. Use letters, digits, _ and -, and "
            "no name that is built in."
        )


def register_corruption(name: str, function: Callable[..., Any] | str | None = None) -> Any:
    """Add a corruption, given its function or its file. With neither, this decorates a function."""
    if function is None:
        return lambda decorated: register_corruption(name, decorated)
    check_name(name)
    if isinstance(function, str):
        function = find_in(function, "public functions", _is_public_function)
    try:
        inspect.signature(function).bind("points", "severity", "rng")
    except TypeError:
        raise PointshiftError(
            f"the corruption {name} does not take (points, severity, rng). Give it those three."
        ) from None
    registered[name] = function
    return function


def _is_public_function(each: Any) -> bool:
    return inspect.isfunction(each) and not each.__name__.startswith("_")

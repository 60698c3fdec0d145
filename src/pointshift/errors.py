"""The one error that a user's mistake raises, and the one warning."""

import difflib
import sys
import warnings
from collections.abc import Iterable
from typing import Any


class PointshiftError(ValueError):
    """A mistake that the user can mend. The message names the file, the cause and the cure."""

    culprit: str | None = None  # the word at fault, by which its line in a file can be found


class NoSurface(PointshiftError):
    """A shape has no surface that a scanner can see."""


class Notice(UserWarning):
    """Something the user should know, although the work goes on."""


def notice(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=3)


def show_notices_plainly() -> None:
    """For a command: one line each, with no trace of the code that gave it."""
    show = warnings.showwarning

    def plainly(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        if category is Notice:
            print(f"notice: {message}", file=sys.stderr, flush=True)
        else:
            show(message, category, *more, **named)

    warnings.showwarning = plainly


def unknown(what: str, name: object, known: Iterable[object], see: str = "") -> PointshiftError:
    """The error for a name that does not exist, with the nearest one that does.

    It lists them all, unless `see` says where they are listed.
    """
    names = [str(each) for each in known]
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    others = f"See {see}." if see else f"Choose from: {', '.join(names)}."
    error = PointshiftError(f"unknown {what} '{name}'.{hint} {others}")
    error.culprit = str(name)
    return error


def require(what: str, name: object, known: Iterable[object]) -> None:
    known = list(known)
    if name not in known:
        raise unknown(what, name, known)


def check_version(file: object, found: int, supported: int) -> None:
    if found > supported:
        raise PointshiftError(
            f"{file}: has format version {found}, and this pointshift reads up to {supported}. "
            "Upgrade pointshift."
        )

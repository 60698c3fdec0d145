"""The one error that a user's mistake raises, and the one warning."""

import difflib
import warnings
from collections.abc import Iterable


class PointshiftError(ValueError):
    """A mistake that the user can mend. The message names the file, the cause and the cure."""


class Notice(UserWarning):
    """Something the user should know, although the work goes on."""


def notice(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=3)


def unknown(what: str, name: object, known: Iterable[object]) -> PointshiftError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = [str(each) for each in known]
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return PointshiftError(f"unknown {what} '{name}'.{hint} Choose from: {', '.join(names)}.")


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

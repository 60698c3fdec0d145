"""The limits on a file, and the refusals that every format shares."""

import numpy as np

MAX_BYTES = 2**30
MAX_POINTS = 20_000_000
_FARTHEST = 1e15  # Of floats read from the wrong bytes, three in ten are larger.


class Unreadable(Exception):
    """A cause and its cure. `parse` puts the file's name in front."""


def damaged(cause: str) -> Unreadable:
    return Unreadable(f"{cause}. Copy or export the file again.")


def cut_short(claimed: int, what: str) -> Unreadable:
    return damaged(f"is cut short: it declares {claimed:,} {what} and holds fewer")


def are_garbled(points: np.ndarray) -> bool:
    """Whether these coordinates come from bytes that were never meant as such."""
    return bool(((np.abs(points) > _FARTHEST) & np.isfinite(points)).any())


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise Unreadable(
            f"holds {size:,} bytes, and the limit is {MAX_BYTES:,}. Crop or subsample it."
        )


def check_points(count: int) -> None:
    if count == 0:
        raise Unreadable("holds no points. Leave it out, or export it again.")
    if count > MAX_POINTS:
        raise Unreadable(f"has more than {MAX_POINTS:,} points, the limit. Crop or subsample it.")


def is_count(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 19


def count_in(word: str) -> int:
    """A count that a header gives."""
    if not is_count(word):
        raise damaged(f"its header has {excerpt(word)} where a count belongs")
    return int(word)


def excerpt(text: str) -> str:
    """Part of a file, quoted so that it is short and safe to print."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")

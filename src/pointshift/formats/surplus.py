"""Data beyond what a header declares. It is left out, and the user is told."""

from collections.abc import Iterator

import numpy as np

from pointshift.errors import notice
from pointshift.formats import checks

_PADDING = b"\0\r\n "  # PCL pads its files with zeros.


def report(count: int, unit: str, name: str) -> None:
    if count:
        notice(
            f"{name}: left out {count:,} {unit}{'s' * (count > 1)} more than it declares. "
            "Correct its count or export it again, if that is data."
        )


def rows_left(rows: Iterator[str], name: str) -> None:
    report(sum(1 for _ in rows), "row", name)


def bytes_left(rest: bytes, name: str) -> None:
    if rest.strip(_PADDING):
        report(len(rest), "byte", name)


def check_rows(rest: bytes, points: np.ndarray, declared_width: bool = True) -> None:
    """Bytes are also left over where rows are not as declared, which spoils their `points`."""
    # Rows that are wider by whole floats give numbers that look sound, from the wrong columns.
    wider = declared_width and len(points) > 4 and len(rest) % (4 * len(points)) == 0
    if rest.strip(_PADDING) and (wider or checks.are_garbled(points)):
        raise checks.damaged("holds more data than its header declares, in rows that do not fit it")

"""Rows of text under count lines, as in PTS: each scan has its count, then its rows."""

from collections.abc import Iterator
from itertools import islice

from pointshift.formats import checks
from pointshift.formats.dialect import FILLER


def scans_in(rows: Iterator[str], first: int, size: int) -> list[tuple[int, int]]:
    """The rows to keep and the rows held in each scan, in a file of `size` bytes."""
    if 6 * first > size:
        raise checks.cut_short(first, "points")
    declared, held = [first], [0]
    for row in rows:
        if checks.is_count(bare := row.strip(FILLER)):
            declared.append(int(bare))
            held.append(0)
        else:
            held[-1] += 1
    if sum(declared) == sum(held):  # Wherever the scans part, no point is missing.
        declared = held
    scans = list(zip(declared, held, strict=True))
    for wanted, found in scans:
        if wanted > found:
            raise checks.damaged(
                f"its count line declares {wanted:,} points, not the {found:,} it holds"
            )
    return scans


def declared_rows(rows: Iterator[str], scans: list[tuple[int, int]]) -> Iterator[str]:
    """`rows` without their count lines, and without those that a scan has too many."""
    for kept, held in scans:
        yield from islice(rows, kept)
        for _ in islice(rows, held - kept + 1):
            pass

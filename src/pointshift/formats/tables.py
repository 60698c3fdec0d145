"""Rows of numbers from lines of text."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from pointshift.formats.checks import damaged, excerpt

BULK = 5000  # On fewer rows, setting pandas up costs more than it saves.


def in_bulk(rows: list[str], width: int, separator: str | None = None) -> np.ndarray | None:
    """(n, width) floats, if `rows` are many and hold only numbers. Blank ones are skipped."""
    if len(rows) < BULK:
        return None
    try:
        # pandas would take a column of True and False for numbers, or a long row for an index.
        if len([float(field) for field in rows[0].split(separator)]) != width:
            return None
        import pandas  # Slow to import, and most files are small.

        # Its conversion is correctly rounded from version 3.1 on, and so equal to `float`.
        table = pandas.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=separator or r"\s+",
            header=None,
            dtype=np.float64,
            keep_default_na=False,
            na_values=["nan", "NaN"],
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        )
    except ValueError:
        return None
    return table.to_numpy() if table.shape[1] == width else None


def row_type(columns: Sequence[int], width: int) -> np.dtype:
    """A row for `np.loadtxt`, which then counts every field but converts only `columns`."""
    return np.dtype([(str(at), "f8" if at in columns else "U1") for at in range(width)])


def coordinates(rows: list[str], columns: Sequence[int], width: int | None = None) -> np.ndarray:
    """(len(rows), len(columns)) floats from rows of words, each `width` long if that is given."""
    if width and (table := in_bulk(rows, width)) is not None:
        return table[:, list(columns)]
    try:
        if width is None:
            return np.loadtxt(rows, usecols=columns, comments=None, ndmin=2)
        if len(rows[0].split()) == width:
            table = np.loadtxt(rows, row_type(columns, width), comments=None, ndmin=1)
            return np.column_stack([table[str(at)] for at in columns])
    except ValueError:
        pass
    return np.array([_point(row, columns, width) for row in rows])


def _point(row: str, columns: Sequence[int], width: int | None) -> list[float]:
    words = row.split()
    if width is not None and len(words) != width:
        raise damaged(f"the row {excerpt(row)} has {len(words)} values, and should have {width}")
    try:
        # Exporters that follow the system's locale write decimal commas.
        return [float(words[at].replace(",", ".")) for at in columns]
    except (ValueError, IndexError):
        raise damaged(f"the row {excerpt(row)} does not give x, y and z as numbers") from None

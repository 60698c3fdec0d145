"""Points as rows of text: .xyz, .txt, .csv, .pts, .asc, .xyzn and .xyzrgb."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from pointshift.errors import notice
from pointshift.formats import checks, dialect, surplus
from pointshift.formats.checks import Unreadable, excerpt
from pointshift.formats.columns import (
    ONE_A_ROW,
    Columns,
    columns_of,
    is_numbered_header,
    name_numbered,
    without_index,
)
from pointshift.formats.counts import declared_rows, scans_in
from pointshift.formats.dialect import COMMENTS, FILLER, split
from pointshift.formats.lines import batches, lines_of
from pointshift.formats.tables import in_bulk, row_type
from pointshift.geometry.shapes import Shape

_SAMPLE = 100  # Rows from which the layout is judged. Every row is then held to it.
_MAX_PREAMBLE = 1000
_MAX_LINE = 100_000
_REMARK = re.compile(r"(?<![,;|\s])\s+#(?![0-9a-f]{6}\b|n/a).*", re.IGNORECASE)


class _BadRow(Exception):
    """A row, and what is wrong with it."""


def read_fixed(data: bytes, name: str) -> Shape:
    """A format whose extension says that x, y and z come first."""
    return read(data, name, fixed=True)


def read(data: bytes, name: str, fixed: bool = False) -> Shape:
    preamble, start = _preamble(list(islice(lines_of(data), _MAX_PREAMBLE)))
    counts = [int(bare) for line in preamble if checks.is_count(bare := line.strip(FILLER))]
    lines: Iterator[str] = islice(lines_of(data), start, None)
    if is_numbered_header(list(islice(_rows(islice(lines_of(data), start, None)), 2))):
        preamble.append(name_numbered(next(_rows(lines))))
        notice(f"{name}: took the first row, which counts 0, 1, 2, for the columns' names.")
        start += 1
    extra = 0
    if counts:
        scans = scans_in(_rows(islice(lines_of(data), start, None)), counts[-1], len(data))
        extra = sum(held - kept for kept, held in scans)
        lines = declared_rows(_rows(lines), scans)
    last = sample = list(islice(_rows(lines), _SAMPLE))
    checks.check_points(total := len(sample))
    layout = columns_of(preamble, sample, fixed)

    try:
        blocks = [_table(sample, layout)]
        for batch in batches(lines):
            blocks.append(_block(batch, layout))
            checks.check_points(total := total + len(blocks[-1]))
            last = [*last, *_rows(batch[-_SAMPLE:])][-_SAMPLE:]
        _check_ending(last, layout)
    except _BadRow as bad:
        row, problem = bad.args
        raise Unreadable(f"line {_line_number(data, row)} {problem}") from None
    points = without_index(np.concatenate(blocks), sample, layout, name)
    surplus.report(extra, "row", name)
    return Shape(points)


def _preamble(head: list[str]) -> tuple[list[str], int]:
    """The titles, comments, header and count before the first row, and that row's place."""
    if any("\0" in line.strip(FILLER) for line in head):
        raise Unreadable("is not text. Give it the extension of the format it is in.")
    if (longest := max(map(len, head), default=0)) > _MAX_LINE:
        raise Unreadable(f"has a line of {longest:,} characters. {ONE_A_ROW}")
    dialect.check_not_grid(head[:10])
    start = dialect.first_row([next(_rows([line]), "") for line in head])
    if start is None:
        raise Unreadable(f"holds no points: no row of three numbers was found. {ONE_A_ROW}")
    return [line.rstrip("\n") for line in head[:start] if line.strip(FILLER)], start


def _rows(lines: Iterable[str]) -> Iterator[str]:
    """The lines with data, without their remarks."""
    for line in lines:
        bare = line.strip(FILLER)
        if bare and (not bare.startswith(COMMENTS) or bare.startswith("#N/A")):
            yield _REMARK.sub("", line) if "#" in line else line


def _block(lines: list[str], layout: Columns) -> np.ndarray:
    """The chosen columns of the rows among `lines`."""
    if not layout.decimal_commas:
        table = in_bulk(lines, layout.width, layout.separator)
        if table is not None:
            return table[:, layout.columns]
    rows = list(_rows(lines))
    return _table(rows, layout) if rows else np.empty((0, len(layout.columns)))


def _table(rows: list[str], layout: Columns) -> np.ndarray:
    """(len(rows), len(layout.columns)) floats."""
    plain, separator = rows, layout.separator
    if layout.decimal_commas:  # A point among decimal commas must fail, so it becomes a letter.
        plain = [row.replace(".", "p").replace(",", ".") for row in rows]
        separator = "." if separator == "," else separator
    try:
        kind = row_type(layout.columns, layout.width)
        table = np.loadtxt(plain, kind, comments=None, delimiter=separator, quotechar='"', ndmin=1)
        if len(table) == len(rows):  # An open quote swallows rows.
            return np.column_stack([table[str(at)] for at in layout.columns])
    except ValueError:
        pass
    return np.array([_values(row, layout) for row in rows])


def _values(row: str, layout: Columns) -> list[float]:
    fields = split(row, layout.separator)
    if len(fields) < layout.width or any(fields[layout.width :]):
        raise _BadRow(
            row,
            f"has {len(fields)} values where the first row has {layout.width}: {excerpt(row)}. "
            "Mend or remove it; if it is the last, the file may be cut short.",
        )
    values = []
    for field in (fields[at] for at in layout.columns):
        plain = field.replace(".", "p").replace(",", ".") if layout.decimal_commas else field
        try:
            values.append(float(plain.replace("−", "-").replace("_", "p")))
        except ValueError:
            if field.lower() not in dialect.MISSING:
                raise _BadRow(
                    row,
                    f"has {excerpt(field)} for a coordinate. Write plain numbers, with one kind "
                    "of decimal mark and no units or thousands separators.",
                ) from None
            values.append(np.nan)
    return values


def _check_ending(rows: list[str], layout: Columns) -> None:
    """Refuse a last coordinate that stops early in a file of fixed decimals."""
    if rows[-1].endswith("\n") or len(rows) < 10 or layout.width - 1 not in layout.columns:
        return
    ends = (split(row, layout.separator)[-1] for row in rows)
    *others, last = (len(end.replace(",", ".").partition(".")[2]) for end in ends)
    if last < min(others) == max(others):
        raise _BadRow(
            rows[-1],
            f"seems cut short: {excerpt(rows[-1])} has fewer decimals than the rows above. "
            "Copy the file again, or end that line with a line break if it is whole.",
        )


def _line_number(data: bytes, row: str) -> int:
    """Found afterwards, so that good files do not pay for counting."""
    lines = enumerate(lines_of(data), 1)
    return next(at for at, line in lines if row in (line, _REMARK.sub("", line)))

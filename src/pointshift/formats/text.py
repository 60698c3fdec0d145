"""Points as rows of text: .xyz, .txt, .csv and .pts."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from pointshift.errors import notice
from pointshift.formats import checks, dialect
from pointshift.formats.checks import Unreadable, excerpt
from pointshift.formats.columns import (
    ONE_A_ROW,
    Columns,
    columns_of,
    is_numbered_header,
    name_numbered,
    without_index,
)
from pointshift.formats.dialect import COMMENTS, split
from pointshift.formats.lines import batches, lines_of, row_type
from pointshift.geometry.shapes import Shape

_SAMPLE = 100  # Rows from which the layout is judged. Every row is then held to it.
_MAX_PREAMBLE = 1000
_MAX_LINE = 100_000
_FILLER = ' \t\n,;|"\0\x1a\ufeff'
_REMARK = re.compile(r"(?<![,;|\s])\s+#(?![0-9a-f]{6}\b|n/a).*", re.IGNORECASE)


class _BadRow(Exception):
    """A row, and what is wrong with it."""


def read(data: bytes, name: str) -> Shape:
    lines = lines_of(data)
    preamble, rest = _preamble(list(islice(lines, _MAX_PREAMBLE)))
    counts = [int(bare) for line in preamble if checks.is_count(bare := line.strip(_FILLER))][-1:]
    if counts and 6 * counts[0] > len(data):
        raise checks.cut_short(counts[0], "points")
    rows = _rows(chain(rest, lines), counts)
    sample = list(islice(rows, _SAMPLE))
    if is_numbered_header(sample):
        preamble.append(name_numbered(sample.pop(0)))
        notice(f"{name}: took the first row, which counts 0, 1, 2, for the columns' names.")
    layout = columns_of(preamble, sample)

    blocks, total = [], 0
    try:
        for batch in batches(chain(sample, rows)):
            checks.check_points(total := total + len(batch))
            blocks.append(_table(batch, layout))
        _check_ending(batch, layout)
    except _BadRow as bad:
        row, problem = bad.args
        raise Unreadable(f"line {_line_number(data, row)} {problem}") from None
    if counts and sum(counts) != total:
        raise checks.damaged(
            f"its count line declares {sum(counts):,} points, not the {total:,} it holds"
        )
    return Shape(without_index(np.concatenate(blocks), sample, layout, name))


def _preamble(head: list[str]) -> tuple[list[str], list[str]]:
    """The titles, comments, header and count before the first row, and the lines from it on."""
    if any("\0" in line.strip(_FILLER) for line in head):
        raise Unreadable("is not text. Give it the extension of the format it is in.")
    if (longest := max(map(len, head), default=0)) > _MAX_LINE:
        raise Unreadable(f"has a line of {longest:,} characters. {ONE_A_ROW}")
    start = dialect.first_row([next(_rows(iter([line]), []), "") for line in head])
    if start is None:
        raise Unreadable(f"holds no points: no row of three numbers was found. {ONE_A_ROW}")
    return [line.rstrip("\n") for line in head[:start] if line.strip(_FILLER)], head[start:]


def _rows(lines: Iterator[str], counts: list[int]) -> Iterator[str]:
    """The lines with data. A file of several scans has further `counts`, which are gathered."""
    for line in lines:
        bare = line.strip(_FILLER)
        if not bare or (bare.startswith(COMMENTS) and not bare.startswith("#N/A")):
            continue
        if counts and checks.is_count(bare):
            counts.append(int(bare))
        else:
            yield _REMARK.sub("", line) if "#" in line else line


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
    ends = (split(row, layout.separator)[-1] for row in rows[-_SAMPLE:])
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

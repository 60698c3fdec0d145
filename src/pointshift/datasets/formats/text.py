"""Points as rows of text: .xyz, .txt, .csv and .pts."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from pointshift.datasets.formats import checks, dialect
from pointshift.datasets.formats.checks import Unreadable, excerpt
from pointshift.datasets.formats.dialect import NAME_THEM, split
from pointshift.datasets.formats.lines import batches, lines_of, row_type
from pointshift.errors import notice
from pointshift.geometry.shapes import Shape

_SAMPLE = 100  # Rows from which the layout is judged. Every row is then held to it.
_MAX_PREAMBLE = 1000
_MAX_LINE = 100_000
_FILLER = ' \t\n,;|"\0\x1a\ufeff'
_COMMENTS = ("#", "//", "%")
_REMARK = re.compile(r"(?<![,;|\s])\s+#(?![0-9a-f]{6}\b|n/a).*", re.IGNORECASE)
_SPLIT_THOUSANDS = re.compile(
    r"\s*-?[1-9]\d{0,2}(,\d{3}){2,}\.\d|\s*-?[1-9]\d{0,2}( \d{3}){2,}[.,]\d"
)
_ONE_A_ROW = "Save one point a row, as x y z."


class Layout(NamedTuple):
    separator: str | None
    width: int
    columns: list[int]  # x, y and z; or four columns, if the first may be an index
    decimal_commas: bool


class _BadRow(Exception):
    """A row, and what is wrong with it."""


def read(data: bytes, name: str) -> Shape:
    lines = lines_of(data)
    preamble, first = _preamble(lines)
    counts = [int(bare) for line in preamble if checks.is_count(bare := line.strip(_FILLER))][-1:]
    if counts and 6 * counts[0] > len(data):
        raise checks.cut_short(counts[0], "points")
    rows = _rows(chain([first], lines), counts)
    sample = list(islice(rows, _SAMPLE))
    if _is_numbered_header(sample):
        preamble.append(_name_numbered(sample.pop(0)))
        notice(f"{name}: took the first row, which counts 0, 1, 2, for the columns' names.")
    layout = _layout(preamble, sample)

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
    return Shape(_without_index(np.concatenate(blocks), sample, layout, name))


def _preamble(lines: Iterator[str]) -> tuple[list[str], str]:
    """The titles, comments, header and count before the first row, and that row."""
    preamble = []
    for line in islice(lines, _MAX_PREAMBLE):
        if "\0" in line.strip(_FILLER):
            raise Unreadable("is not text. Give it the extension of the format it is in.")
        if len(line) > _MAX_LINE:
            raise Unreadable(f"has a line of {len(line):,} characters. {_ONE_A_ROW}")
        if any(map(dialect.is_data, _rows(iter([line]), []))):
            return preamble, line
        if line.strip(_FILLER):
            preamble.append(line.rstrip("\n"))
    raise Unreadable(f"holds no points: no row of three numbers was found. {_ONE_A_ROW}")


def _rows(lines: Iterator[str], counts: list[int]) -> Iterator[str]:
    """The lines with data. A file of several scans has further `counts`, which are gathered."""
    for line in lines:
        bare = line.strip(_FILLER)
        if not bare or (bare.startswith(_COMMENTS) and not bare.startswith("#N/A")):
            continue
        if counts and checks.is_count(bare):
            counts.append(int(bare))
        else:
            yield _REMARK.sub("", line) if "#" in line else line


def _is_numbered_header(sample: list[str]) -> bool:
    """Whether the first row is the '0,1,2' that pandas puts above unnamed columns."""
    separator = dialect.separator_of(sample[0])
    fields = split(sample[0], separator)
    numbers = fields[1:] if fields[0] == "" else fields
    if len(sample) < 2 or len(numbers) < 3 or numbers != [str(at) for at in range(len(numbers))]:
        return False
    return fields[0] == "" or all("." in field for field in split(sample[1], separator)[:3])


def _name_numbered(row: str) -> str:
    return row.replace("0", "x", 1).replace("1", "y", 1).replace("2", "z", 1)


def _layout(preamble: list[str], sample: list[str]) -> Layout:
    separator = dialect.separator_of(sample[0])
    table = [split(row, separator) for row in sample]
    width = len(table[0])
    if width < 3:
        raise Unreadable(f"the row {excerpt(sample[0])} has only {width} values. {_ONE_A_ROW}")
    table = [fields for fields in table if len(fields) == width]
    columns = _named_columns(preamble, separator, table[0])
    if columns is None:
        _check_headless(sample, table, separator)
        columns = _numeric_columns(table)
    coordinates = [fields[at] for fields in table for at in columns[:3]]
    return Layout(separator, width, columns, dialect.has_decimal_commas(coordinates, separator))


def _named_columns(preamble: list[str], separator: str | None, row: list[str]) -> list[int] | None:
    widths = range(max(at for at, field in enumerate(row) if field) + 1, len(row) + 1)
    for line in reversed(preamble):
        names = dialect.names_in(line, separator)
        columns = dialect.axes_in(names)
        fits = len(names) in widths or (len(names) > len(row) and not any(names[len(row) :]))
        is_comment = line.lstrip().startswith(_COMMENTS)
        if columns and fits:
            return columns
        if columns and not (is_comment and columns == sorted(columns)):
            raise Unreadable(
                f"its header {excerpt(line)} has {len(names)} names, and its rows have {len(row)} "
                "values. Name every column, and use no separator inside a number."
            )
        if fits and not is_comment:
            dialect.check_unnamed(names, separator)
    return None


def _check_headless(sample: list[str], table: list[list[str]], separator: str | None) -> None:
    width = len(table[0])
    if width > 12 and len(sample) < min(width, 10):
        raise Unreadable(f"has {len(sample)} rows of {width:,} values. {_ONE_A_ROW}")
    if all(map(_SPLIT_THOUSANDS.match, sample)):
        raise Unreadable(
            f"the row {excerpt(sample[0])} seems to have thousands separators. Save it without."
        )
    halves = (re.fullmatch(r"(-?\d+,\d+,){3}.*", row.strip() + ",") for row in sample)
    if separator == "," and all(halves):
        raise Unreadable(
            f"the row {excerpt(sample[0])} could be whole numbers or have decimal commas. "
            f"Save it with decimal points. Or, if they are whole: {NAME_THEM}"
        )


def _numeric_columns(table: list[list[str]]) -> list[int]:
    """The first three columns of numbers, and a fourth if the first holds only whole ones."""
    numeric = (
        at
        for at, column in enumerate(zip(*table, strict=True))
        if any(map(dialect.is_number, column))
    )
    columns = list(islice(numeric, 4))
    if len(columns) < 3 or columns[2] != columns[0] + 2:
        # The rows are faulty, and reading them names the line.
        return [min(columns[0], len(table[0]) - 3) + offset for offset in range(3)]
    try:
        whole = all(float(fields[columns[0]].replace(",", ".")).is_integer() for fields in table)
    except ValueError:
        whole = False
    return columns if whole else columns[:3]


def _without_index(table: np.ndarray, sample: list[str], layout: Layout, name: str) -> np.ndarray:
    first = table[:, 0]
    if table.shape[1] == 3 or len(table) < 3 or (first % 1 > 0).any():
        return table[:, :3]
    steps = np.diff(first)
    if (steps == 1).all():
        notice(f"{name}: took the first column, which counts the rows, for an index.")
        return table[:, 1:]
    bare = all(split(row, layout.separator)[layout.columns[0]].isdigit() for row in sample)
    # In a grid both x and y are whole. A whole number before a fraction is more likely a label.
    if (steps > 0).all() or (bare and (table[:, 1] % 1 > 0).any()):
        raise Unreadable(f"its first column of numbers could be x, an id or a label. {NAME_THEM}")
    return table[:, :3]


def _table(rows: list[str], layout: Layout) -> np.ndarray:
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


def _values(row: str, layout: Layout) -> list[float]:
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


def _check_ending(rows: list[str], layout: Layout) -> None:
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

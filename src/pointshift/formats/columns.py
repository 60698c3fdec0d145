"""Which columns of a table of text are x, y and z."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from pointshift.errors import notice
from pointshift.formats import dialect
from pointshift.formats.checks import Unreadable, excerpt
from pointshift.formats.dialect import COMMENTS, split

NAME_THEM = "Put a line that names the columns on top, such as 'id x y z' or 'x y z r g b'."
_SPLIT_THOUSANDS = re.compile(
    r"\s*-?[1-9]\d{0,2}(,\d{3}){2,}\.\d|\s*-?[1-9]\d{0,2}( \d{3}){2,}[.,]\d"
)
ONE_A_ROW = "Save one point a row, as x y z."


class Columns(NamedTuple):
    separator: str | None
    width: int
    columns: list[int]  # x, y and z; or four columns, if the first may be an index
    decimal_commas: bool


def is_numbered_header(sample: list[str]) -> bool:
    """Whether the first row is the '0,1,2' that pandas puts above unnamed columns."""
    separator = dialect.separator_of(sample[0])
    fields = split(sample[0], separator)
    numbers = fields[1:] if fields[0] == "" else fields
    if len(sample) < 2 or len(numbers) < 3 or numbers != [str(at) for at in range(len(numbers))]:
        return False
    return fields[0] == "" or all("." in field for field in split(sample[1], separator)[:3])


def name_numbered(row: str) -> str:
    return row.replace("0", "x", 1).replace("1", "y", 1).replace("2", "z", 1)


def columns_of(preamble: list[str], sample: list[str], fixed: bool) -> Columns:
    """`fixed` says that rows of six values are known to start with x, y and z."""
    separator = dialect.separator_of(sample[0], preamble[-1] if preamble else "")
    table = [split(row, separator) for row in sample]
    width = len(table[0])
    if width < 3:
        raise Unreadable(f"the row {excerpt(sample[0])} has only {width} values. {ONE_A_ROW}")
    table = [fields for fields in table if len(fields) == width]
    columns = _named_columns(preamble, separator, table[0])
    if columns is None and fixed and width == 6:
        columns = [0, 1, 2]
    elif columns is None:
        _check_headless(sample, table, separator)
        columns = _numeric_columns(table)
    coordinates = [fields[at] for fields in table for at in columns[:3]]
    return Columns(separator, width, columns, dialect.has_decimal_commas(coordinates, separator))


def _named_columns(preamble: list[str], separator: str | None, row: list[str]) -> list[int] | None:
    widths = range(max(at for at, field in enumerate(row) if field) + 1, len(row) + 1)
    for line in reversed(preamble):
        names = dialect.names_in(line, separator)
        columns = dialect.axes_in(names)
        fits = len(names) in widths or (len(names) > len(row) and not any(names[len(row) :]))
        is_comment = line.lstrip().startswith(COMMENTS)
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
        raise Unreadable(f"has {len(sample)} rows of {width:,} values. {ONE_A_ROW}")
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
        return [min([*columns, len(table[0]) - 3]) + offset for offset in range(3)]
    try:
        whole = all(float(fields[columns[0]].replace(",", ".")).is_integer() for fields in table)
    except ValueError:
        whole = False
    return columns if whole else columns[:3]


def _is_written_as_index(table: np.ndarray, sample: list[str], layout: Columns) -> bool:
    """A profile's x rises in ones too. But it has decimals, or an intensity follows its z."""
    firsts, lasts = (
        [split(row, layout.separator)[layout.columns[at]].lstrip("+-") for row in sample]
        for at in (0, 3)
    )
    intensity = (
        all(map(str.isdigit, lasts)) and len(set(lasts)) > 1 and (table[:, 1:3] % 1 > 0).any()
    )
    return all(map(str.isdigit, firsts)) and not intensity


def without_index(table: np.ndarray, sample: list[str], layout: Columns, name: str) -> np.ndarray:
    first = table[:, 0]
    if table.shape[1] == 3 or len(table) < 3 or (first % 1 > 0).any():
        return table[:, :3]
    steps = np.diff(first)
    bare = all(split(row, layout.separator)[layout.columns[0]].isdigit() for row in sample)
    if (steps == 1).all() and _is_written_as_index(table, sample, layout):
        notice(f"{name}: took the first column, which counts the rows, for an index.")
        return table[:, 1:]
    # In a grid both x and y are whole. A whole number before a fraction is more likely a label.
    if (steps > 0).all() or (bare and (table[:, 1] % 1 > 0).any()):
        raise Unreadable(f"its first column of numbers could be x, an id or a label. {NAME_THEM}")
    return table[:, :3]

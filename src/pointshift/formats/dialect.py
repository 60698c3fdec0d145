"""How a table of text is written: its separator, its numbers and its column names."""

import csv
import re
from collections.abc import Sequence

from pointshift.formats.checks import Unreadable, excerpt

COMMENTS = ("#", "//", "%")
FILLER = ' \t\n,;|"\0\x1a\ufeff'
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "1.#qnan", "-1.#ind"}

# Loose on purpose: a row with grouped digits must be refused as data, not skipped as a title.
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,'’\s]*(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^][]*\])")
_AXIS = re.compile(
    r"(?:(?:pos|position|point|points|coord|coordinate|vertex|p)[ _.:-]?)?([xyz])"
    r"(?:[ _./-]?(?:m|cm|mm|ft|pos|position|coord|coordinate))?"
)
_SYNONYMS = {
    "x": ("easting", "east", "points:0", "points_0"),
    "y": ("northing", "north", "points:1", "points_1"),
    "z": ("elevation", "elev", "height", "altitude", "points:2", "points_2"),
}
_ANGLES = {"lat", "latitude", "lon", "lng", "long", "longitude"}
_GRID = re.compile(r'[\s"]*n(cols|rows)[\s:=,;"]+\d+[\s,;"]*', re.IGNORECASE)
_GRASS = ("north:", "south:", "rows:", "cols:")
_OTHERS = {"id", "index", "r", "red", "nx", "intensity", "time", "label"}


def split(line: str, separator: str | None) -> list[str]:
    """A line's fields, where a separator of None is any run of space."""
    if '"' not in line:
        return [field.strip() for field in line.split(separator)]
    if separator is None:
        return [field.strip('"') for field in re.findall(r'"[^"]*"|\S+', line)]
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [field.strip() for field in fields]


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _is_value(field: str) -> bool:
    return is_number(field) or (field != "" and field.lower() in MISSING)


def separator_of(line: str, header: str = "") -> str | None:
    for separator in ";|":
        fields = split(line, separator)
        if len(fields) >= 3 and sum(map(_is_value, fields)) >= 2:  # Not just inside a label.
            return separator
    for separator in "\t,":
        if len(split(line, separator)) == len(split(header, separator)) >= 3:
            return separator
    # Commas between spaces' fields are decimal commas: "1,5 2,5 3,5", but not "1, 5, 2".
    spaced = split(line, None)
    if "," in line and sum(is_number(word) and word[-1] != "," for word in spaced) < 3:
        return ","
    tabbed = split(line, "\t")
    # Tabs that only align columns are space. Those that part them let a field be empty.
    if len(tabbed) >= 3 and not re.search(r"\t\t|^\t|\.\d+ +[-+\d]", line):
        return "\t"
    return None


def _is_data(line: str) -> bool:
    """Whether a line is meant as a point, even a faulty one, rather than as a title."""
    values = [_is_value(field) for field in split(line, separator_of(line))]
    return sum(values) >= 3 or (sum(values) == 2 and values[0])


def first_row(lines: list[str]) -> int | None:
    """Where the points start among `lines`, which hold no comments."""
    for at, line in enumerate(lines):
        if re.fullmatch(r'[-+.,;|"\deE\s]+', line) and _is_data(line):
            break
        if any(axes_in(names_in(line, separator)) for separator in (",", ";", "|", None)):
            # Below a header, all but a count or a row of units is a point.
            for below, row in enumerate(lines[at + 1 :], at + 1):
                if _is_data(row) or len(re.findall(r"\d+", row)) > 2:
                    return below
            break
    return next((at for at, line in enumerate(lines) if _is_data(line)), None)


def has_decimal_commas(fields: Sequence[str], separator: str | None) -> bool:
    """Whether these coordinates have decimal commas, unless they could be read both ways."""
    commas = [field for field in fields if "," in field]
    marked = commas or ([field for field in fields if "." in field] if separator == ";" else [])
    # Where every number is like 1,234 it is a fixed format. Beside a plain 987 it may be 1234.
    plain = any(re.fullmatch(r"[-+]?[1-9]\d{0,2}", field) for field in fields)
    if marked and plain and all(map(_GROUPED.fullmatch, marked)):
        raise Unreadable(
            f"{excerpt(marked[0])} could have a decimal mark or a thousands separator. "
            "Save it with decimal points, spaces between columns and no thousands separators."
        )
    return bool(commas)


def names_in(line: str, separator: str | None) -> list[str]:
    """The column names in a header line, in lower case and without their units."""
    line = re.sub(r"^\s*(#+|//|%+) *(\w+: )?", "", _UNIT.sub("", line.lower()))
    # A header in a comment often has another separator than the rows.
    names = split(line, separator if separator and separator in line else None)
    return [name.strip("',") for name in names] if len(names) > 1 else split(line, ",")


def axes_in(names: list[str]) -> list[int] | None:
    """The columns of x, y and z, if all three are named."""
    loose = [match[1] if (match := _AXIS.fullmatch(name)) else name for name in names]
    columns = []
    for axis, synonyms in _SYNONYMS.items():
        found = (
            [at for at, name in enumerate(names) if name == axis]
            or [at for at, name in enumerate(loose) if name == axis]
            or [at for at, name in enumerate(names) if name in synonyms]
        )
        if len(found) != 1:
            return None
        columns += found
    return columns


def check_not_grid(head: list[str]) -> None:
    """Refuse the elevation grids of ESRI and GRASS, whose rows would pass for points."""
    esri = sum(bool(_GRID.fullmatch(line)) for line in head) >= 2
    if esri or sum(line.lower().startswith(_GRASS) for line in head) >= len(_GRASS):
        raise Unreadable(
            "is an elevation grid, whose rows are heights and not points. Convert it to x y z "
            "rows, as `gdal_translate -of XYZ` does."
        )


def check_unnamed(names: list[str], separator: str | None) -> None:
    """Refuse a header that lacks x, y and z, unless it leaves no doubt where they are."""
    if _ANGLES.intersection(names):
        raise Unreadable(
            "has latitude and longitude, which are angles. Project them to x and y in the "
            "unit of the heights."
        )
    telling = any(name in _OTHERS or _AXIS.fullmatch(name) for name in names)
    # With spaces between columns, a title can have as many words as a row has fields.
    if telling or (separator and sum(map(bool, names)) > 3):
        raise Unreadable(
            f"its columns are named {excerpt(', '.join(names))}, which does not give x, y and z "
            "once each. Rename the three that hold the coordinates."
        )

"""PLY clouds and meshes: ascii, and binary in either byte order."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pointshift.formats import checks, polygons
from pointshift.formats.lines import coordinates, eight_bit, header_of, statements, take
from pointshift.geometry.shapes import Shape

_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# These codes mean the same to NumPy and to `struct`.
_TYPES = {
    **{"char": "b", "short": "h", "int": "i", "float": "f", "double": "d"},
    **{"uchar": "B", "ushort": "H", "uint": "I", "bool": "B"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
    **{"float16": "e", "float32": "f", "float64": "d"},
}
_CORNERS = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    name: str
    code: str
    length_code: str = ""  # Only a list has a length.


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]

    @property
    def label(self) -> str:
        return f"{checks.excerpt(self.name)} rows"

    def wanted(self) -> list[int]:
        """Where x, y and z are in a vertex, or the corners in a face."""
        scalars = {p.name: at for at, p in enumerate(self.properties) if not p.length_code}
        if self.name == "vertex":
            if not {"x", "y", "z"} <= scalars.keys():
                raise checks.Unreadable("its vertices lack x, y or z. Export it with all three.")
            return [scalars[axis] for axis in "xyz"]
        if self.name == "face":
            for at, each in enumerate(self.properties):
                if each.name in _CORNERS and each.length_code and each.code not in "efd":
                    return [at]
            raise checks.damaged("its faces have no list of whole numbers named vertex_indices")
        return []


def read(data: bytes, name: str) -> Shape:
    data = eight_bit(data)
    header, start = header_of(data, "end_header")
    order, elements = _declared(header)
    for element in elements:
        sizes = (
            struct.calcsize(p.length_code or p.code) if order else 1 for p in element.properties
        )
        if element.rows * max(1, sum(sizes)) > len(data) - start:
            raise checks.cut_short(element.rows, element.label)
    checks.check_points(sum(element.rows for element in elements if element.name == "vertex"))

    if order:
        found = _binary(data, start, elements, order)
    else:
        lines = statements(data, start)
        found = {element.name: _ascii(lines, element) for element in elements}
        if next(lines, None):
            raise checks.overlong()
    points = np.concatenate(found["vertex"], dtype=np.float64)
    return Shape(points, polygons.triangulate(points, found.get("face", [])))


def _declared(header: list[list[str]]) -> tuple[str, list[Element]]:
    """The byte order, empty for ascii, and the elements that have rows."""
    order = None
    elements: list[Element] = []
    for words in header:
        match [word.lower() for word in words]:
            case ["format", form, *_] if form in _ORDERS:
                order = _ORDERS[form]
            case ["element", name, rows] if all(name != other.name for other in elements):
                elements.append(Element(name, checks.count_in(rows), []))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(Property(name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f") not in "efd"
            ):
                elements[-1].properties.append(Property(name, _TYPES[kind], _TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise checks.damaged(
                    f"its header has the faulty line {checks.excerpt(' '.join(words))}"
                )
    if order is None:
        raise checks.damaged("its header has no 'format' line")
    # PCL pads with elements that have a count but no properties, and so no data.
    return order, [element for element in elements if element.rows and element.properties]


def _ascii(lines: Iterator[str], element: Element) -> list[np.ndarray]:
    wanted = element.wanted()
    lists = [at for at, each in enumerate(element.properties) if each.length_code]
    blocks = []
    for rows in take(lines, element.rows, element.label):
        if element.name == "face":
            if wanted != [0]:
                rows = [_from_property(row, element, wanted[0]) for row in rows]
            blocks += polygons.counted(rows)
        elif element.name == "vertex" and lists:
            rows = [
                " ".join(_from_property(row, element, at).split()[0] for at in wanted)
                for row in rows
            ]
            blocks.append(coordinates(rows, (0, 1, 2)))
        elif element.name == "vertex":
            blocks.append(coordinates(rows, wanted, len(element.properties)))
    return blocks


def _from_property(row: str, element: Element, at: int) -> str:
    """The end of an ascii row, from its property number `at` on."""
    words = row.split()
    for each in element.properties[:at]:
        if each.length_code:
            words = words[int(words[0]) :] if words and checks.is_count(words[0]) else []
        words = words[1:]
    if not words:
        raise checks.damaged(f"the row {checks.excerpt(row)} does not match the header")
    return " ".join(words)


def _binary(
    data: bytes, at: int, elements: list[Element], order: str
) -> dict[str, list[np.ndarray]]:
    found = {}
    for element in elements:
        try:
            found[element.name], at = _even_rows(data, at, element, order) or _uneven_rows(
                data, at, element, order
            )
        except struct.error:
            raise checks.cut_short(element.rows, element.label) from None
    if data[at:].strip(b"\0\r\n "):
        raise checks.overlong()
    return found


def _row(data: bytes, at: int, element: Element, order: str) -> tuple[list[tuple], int]:
    """Each property's values in one row, and where the next row starts."""
    values = []
    for each in element.properties:
        length = 1
        if each.length_code:
            (length,) = struct.unpack_from(order + each.length_code, data, at)
            at += struct.calcsize(each.length_code)
        values.append(struct.unpack_from(f"{order}{length}{each.code}", data, at))
        at += length * struct.calcsize(each.code)
    return values, at


def _even_rows(
    data: bytes, at: int, element: Element, order: str
) -> tuple[list[np.ndarray], int] | None:
    """All rows at once, if every list is as long as in the first row."""
    first, second = _row(data, at, element, order)
    end = at + element.rows * (second - at)
    if end > len(data):
        return None
    fields: list[tuple] = []
    for index, each in enumerate(element.properties):
        if each.length_code:
            fields.append((f"length {index}", order + each.length_code))
        fields.append((str(index), order + each.code, (len(first[index]),)))
    table = np.frombuffer(data, np.dtype(fields), element.rows, at)
    if any((table[name] != table[name][0]).any() for name, *shape in fields if len(shape) == 1):
        return None
    columns = [table[str(index)] for index in element.wanted()]
    return [np.hstack(columns)] if columns else [], end


def _uneven_rows(
    data: bytes, at: int, element: Element, order: str
) -> tuple[list[np.ndarray], int]:
    if not any(each.length_code for each in element.properties):
        raise checks.cut_short(element.rows, element.label)
    wanted = element.wanted()
    rows = []
    for _ in range(element.rows):
        values, at = _row(data, at, element, order)
        rows.append([value for index in wanted for value in values[index]])
    return polygons.grouped(rows) if element.name == "face" else [np.array(rows)], at

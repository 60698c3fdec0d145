"""PLY clouds and meshes: ascii, and binary in either byte order."""

import struct
from collections.abc import Iterator

import numpy as np

from pointshift.formats import checks, polygons, surplus
from pointshift.formats.lines import body_of, header_of, lines_of, statements, take
from pointshift.formats.ply_header import Element, declared
from pointshift.formats.tables import coordinates
from pointshift.geometry.shapes import Shape


def read(data: bytes, name: str) -> Shape:
    lines = lines_of(data)
    order, elements = declared(header_of(lines, "end_header"))
    start = body_of(data, "end_header") if order else 0
    for element in elements:
        sizes = (
            struct.calcsize(p.length_code or p.code) if order else 1 for p in element.properties
        )
        if element.rows * max(1, sum(sizes)) > len(data) - start:
            raise checks.cut_short(element.rows, element.label)
    checks.check_points(sum(element.rows for element in elements if element.name == "vertex"))

    if order:
        found, end = _binary(data, start, elements, order)
    else:
        lines = statements(lines)
        found = {element.name: _ascii(lines, element) for element in elements}
    points = np.concatenate(found["vertex"], dtype=np.float64)
    triangles = polygons.triangulate(points, found.get("face", []))
    if order:
        surplus.check_rows(data[end:], points)
        surplus.bytes_left(data[end:], name)
    else:
        surplus.rows_left(lines, name)
    return Shape(points, triangles)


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
) -> tuple[dict[str, list[np.ndarray]], int]:
    """The blocks of each element, and where the last one ends."""
    found = {}
    for element in elements:
        try:
            found[element.name], at = _even_rows(data, at, element, order) or _uneven_rows(
                data, at, element, order
            )
        except struct.error:
            raise checks.cut_short(element.rows, element.label) from None
    return found, at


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

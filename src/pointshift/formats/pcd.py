"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import lzf
import numpy as np

from pointshift.formats import checks, surplus
from pointshift.formats.lines import body_of, header_of, lines_of, statements, take
from pointshift.formats.tables import coordinates
from pointshift.geometry.shapes import Shape

_TYPES = {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}
_MAX_RATIO = 88  # In LZF, three bytes repeat at most 264.


class Field(NamedTuple):
    name: str
    kind: np.dtype
    repeats: int

    @property
    def size(self) -> int:
        return self.kind.itemsize * self.repeats


def read(data: bytes, name: str) -> Shape:
    lines = lines_of(data)
    header = {
        key.upper(): [word.lower() for word in words] for key, *words in header_of(lines, "DATA")
    }
    fields, count = _fields(header), _count(header)
    names = [field.name if field.repeats == 1 else "" for field in fields]
    if any(names.count(axis) != 1 for axis in "xyz"):
        raise checks.Unreadable("its FIELDS lack x, y or z. Export it with each of them, once.")
    axes = [names.index(axis) for axis in "xyz"]
    match header["DATA"]:
        case ["ascii"]:
            if count * sum(field.repeats for field in fields) > len(data):
                raise checks.cut_short(count, "points")
            return Shape(_ascii(lines, fields, axes, count, name))
        case ["binary"]:
            return Shape(_binary(data, fields, axes, count, name))
        case ["binary_compressed"]:
            return Shape(_compressed(data, fields, axes, count, name))
    raise checks.damaged("its DATA is not ascii, binary or binary_compressed")


def _fields(header: dict[str, list[str]]) -> list[Field]:
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    types = header.get("TYPE", ["f"] * len(names))
    sizes = header.get("SIZE", ["4"] * len(names))
    repeats = header.get("COUNT", ["1"] * len(names))
    if not len(names) == len(types) == len(sizes) == len(repeats):
        raise checks.damaged("its FIELDS, SIZE, TYPE and COUNT lines differ in length")
    fields = []
    for name, kind, size, times in zip(names, types, sizes, repeats, strict=True):
        if kind + size not in _TYPES:
            raise checks.damaged(f"its field {checks.excerpt(name)} has an unknown TYPE or SIZE")
        fields.append(Field(name, np.dtype(f"<{kind}{size}"), checks.count_in(times)))
    return fields


def _count(header: dict[str, list[str]]) -> int:
    given = {
        key: checks.count_in(" ".join(header[key]))
        for key in ("WIDTH", "HEIGHT", "POINTS")
        if key in header
    }
    if "POINTS" in given:
        return given["POINTS"]
    if "WIDTH" in given:
        return given["WIDTH"] * given.get("HEIGHT", 1)
    raise checks.damaged("its header has no POINTS line")


def _ascii(
    lines: Iterator[str], fields: list[Field], axes: list[int], count: int, name: str
) -> np.ndarray:
    width = sum(field.repeats for field in fields)
    checks.check_points(count)
    columns = [sum(field.repeats for field in fields[:axis]) for axis in axes]
    # Old Windows builds write a missing return as 1.#QNAN, which would start a comment.
    lines = statements(line.replace("1.#QNAN", "nan") for line in lines)
    blocks = [coordinates(rows, columns, width) for rows in take(lines, count, "points")]
    surplus.rows_left(lines, name)
    return np.concatenate(blocks)


def _binary(data: bytes, fields: list[Field], axes: list[int], count: int, name: str) -> np.ndarray:
    start, stride = body_of(data, "DATA"), sum(field.size for field in fields)
    end = start + count * stride
    if end > len(data):
        raise checks.cut_short(count, "points")
    checks.check_points(count)
    columns = [
        np.ndarray(count, fields[axis].kind, data, start + _offset(fields, axis), (stride,))
        for axis in axes
    ]
    points = np.stack(columns, axis=1, dtype=np.float64)
    surplus.check_rows(data[end:], points)
    surplus.bytes_left(data[end:], name)
    return points


def _compressed(
    data: bytes, fields: list[Field], axes: list[int], count: int, name: str
) -> np.ndarray:
    checks.check_points(count)
    start = body_of(data, "DATA")
    body = memoryview(data)[start + 8 :]
    if not body:
        raise checks.cut_short(count, "points")
    packed, size = struct.unpack_from("<II", data, start)
    if packed > len(body) or size > packed * _MAX_RATIO:
        raise checks.cut_short(count, "points")
    if size != count * _offset(fields, len(fields)):
        # PCL leaves the padding fields, named "_", out of compressed data.
        fields = [field._replace(repeats=0) if field.name == "_" else field for field in fields]
    if size != count * _offset(fields, len(fields)):
        raise checks.damaged(f"its compressed data is not the size of {count:,} points")
    checks.check_bytes(size)
    try:
        plain = lzf.decompress(bytes(body[:packed]), size)
    except ValueError:
        plain = None
    if plain is None or len(plain) != size:
        raise checks.damaged("its compressed data is corrupt")
    surplus.bytes_left(bytes(body[packed:]), name)
    # Compressed data holds one whole field after another, not one point after another.
    columns = [
        np.frombuffer(plain, fields[axis].kind, count, count * _offset(fields, axis))
        for axis in axes
    ]
    return np.stack(columns, axis=1, dtype=np.float64)


def _offset(fields: list[Field], index: int) -> int:
    return sum(field.size for field in fields[:index])

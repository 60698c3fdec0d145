"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import struct
from typing import NamedTuple

import numpy as np

from pointshift.formats import checks, lzf
from pointshift.formats.lines import coordinates, eight_bit, header_of, statements, take
from pointshift.geometry.shapes import Shape

_TYPES = {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}


class Field(NamedTuple):
    name: str
    kind: np.dtype
    repeats: int

    @property
    def size(self) -> int:
        return self.kind.itemsize * self.repeats


def read(data: bytes, name: str) -> Shape:
    data = eight_bit(data)
    lines, start = header_of(data, "DATA")
    header = {key.upper(): [word.lower() for word in words] for key, *words in lines}
    fields, count = _fields(header), _count(header)
    names = [field.name if field.repeats == 1 else "" for field in fields]
    if any(names.count(axis) != 1 for axis in "xyz"):
        raise checks.Unreadable("its FIELDS lack x, y or z. Export it with each of them, once.")
    axes = [names.index(axis) for axis in "xyz"]
    match header["DATA"]:
        case ["ascii"]:
            return Shape(_ascii(data, start, fields, axes, count))
        case ["binary"]:
            return Shape(_binary(data, start, fields, axes, count))
        case ["binary_compressed"]:
            return Shape(_compressed(data, start, fields, axes, count))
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


def _ascii(data: bytes, start: int, fields: list[Field], axes: list[int], count: int) -> np.ndarray:
    width = sum(field.repeats for field in fields)
    if count * width > len(data) - start:
        raise checks.cut_short(count, "points")
    checks.check_points(count)
    columns = [sum(field.repeats for field in fields[:axis]) for axis in axes]
    # Old Windows builds write a missing return as 1.#QNAN, which would start a comment.
    lines = statements(data.replace(b"1.#QNAN", b"nan"), start)
    blocks = [coordinates(rows, columns, width) for rows in take(lines, count, "points")]
    if next(lines, None):
        raise checks.overlong()
    return np.concatenate(blocks)


def _binary(
    data: bytes, start: int, fields: list[Field], axes: list[int], count: int
) -> np.ndarray:
    stride = sum(field.size for field in fields)
    end = start + count * stride
    if end > len(data):
        raise checks.cut_short(count, "points")
    checks.check_points(count)
    if data[end:].strip(b"\0\r\n "):  # PCL pads its files with zeros.
        raise checks.overlong()
    columns = [
        np.ndarray(count, fields[axis].kind, data, start + _offset(fields, axis), (stride,))
        for axis in axes
    ]
    return np.stack(columns, axis=1, dtype=np.float64)


def _compressed(
    data: bytes, start: int, fields: list[Field], axes: list[int], count: int
) -> np.ndarray:
    checks.check_points(count)
    body = memoryview(data)[start + 8 :]
    if not body:
        raise checks.cut_short(count, "points")
    packed, size = struct.unpack_from("<II", data, start)
    if packed > len(body) or size > packed * lzf.MAX_RATIO:
        raise checks.cut_short(count, "points")
    if size != count * _offset(fields, len(fields)):
        # PCL leaves the padding fields, named "_", out of compressed data.
        fields = [field._replace(repeats=0) if field.name == "_" else field for field in fields]
    if size != count * _offset(fields, len(fields)):
        raise checks.damaged(f"its compressed data is not the size of {count:,} points")
    checks.check_bytes(size)
    plain = lzf.decompress(body[:packed], size)
    # Compressed data holds one whole field after another, not one point after another.
    columns = [
        np.frombuffer(plain, fields[axis].kind, count, count * _offset(fields, axis))
        for axis in axes
    ]
    return np.stack(columns, axis=1, dtype=np.float64)


def _offset(fields: list[Field], index: int) -> int:
    return sum(field.size for field in fields[:index])

"""STL meshes, binary and ascii."""

import numpy as np

from pointshift.formats import checks
from pointshift.formats.lines import batches, coordinates, lines_of
from pointshift.geometry.shapes import Shape

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(data: bytes, name: str) -> Shape:
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    end = _HEADER + count * _FACET.itemsize
    # Binary files may start with "solid" too, so the size decides first.
    if end != len(data) and _is_ascii(data):
        points = _ascii(data)
    elif end > len(data):
        raise checks.cut_short(count, "triangles")
    elif data[end:].strip(b"\0\r\n "):
        raise checks.overlong()
    else:
        checks.check_points(3 * count)
        points = np.frombuffer(data, _FACET, count, _HEADER)["corners"].reshape(-1, 3)
    return Shape(points, np.arange(len(points)).reshape(-1, 3))


def _is_ascii(data: bytes) -> bool:
    head = "".join(lines_of(data[:1000]))
    return head.lstrip().lower().startswith("solid") and "\0" not in head


def _ascii(data: bytes) -> np.ndarray:
    blocks, corners, facets, last = [], 0, 0, ""
    for batch in batches(filter(None, (line.strip().lower() for line in lines_of(data)))):
        facets += sum(line.startswith("facet") for line in batch)
        if rows := [line for line in batch if line.startswith("vertex")]:
            checks.check_points(corners := corners + len(rows))
            blocks.append(coordinates(rows, (1, 2, 3), 4))
        last = batch[-1]
    if not last.replace(" ", "").startswith("endsolid"):
        raise checks.damaged("is cut short: it does not end with 'endsolid'")
    if corners != 3 * facets:
        raise checks.damaged(f"has {corners:,} vertices for {facets:,} triangles")
    checks.check_points(corners)
    return np.concatenate(blocks)

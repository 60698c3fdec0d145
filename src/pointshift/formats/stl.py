"""STL meshes, binary and ascii."""

import numpy as np

from pointshift.formats import checks, surplus
from pointshift.formats.lines import batches, lines_of
from pointshift.formats.tables import coordinates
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
    else:
        checks.check_points(3 * count)
        points = np.frombuffer(data, _FACET, count, _HEADER)["corners"].reshape(-1, 3)
        surplus.check_rows(data[end:], points, declared_width=False)
        surplus.bytes_left(data[end:], name)
    return Shape(points, np.arange(len(points)).reshape(-1, 3))


def _is_ascii(data: bytes) -> bool:
    head = "".join(lines_of(data[:1000]))
    return head.lstrip().lower().startswith("solid") and "\0" not in head


def _ascii(data: bytes) -> np.ndarray:
    blocks, corners, last = [], 0, ""
    starts: list[int] = []  # How many vertices come before each facet.
    for batch in batches(filter(None, (line.strip().lower() for line in lines_of(data)))):
        rows: list[str] = []
        for line in batch:
            if line.startswith("vertex"):
                rows.append(line)
            elif line.startswith("facet"):
                starts.append(corners + len(rows))
        if rows:
            checks.check_points(corners := corners + len(rows))
            blocks.append(coordinates(rows, (1, 2, 3), 4))
        last = batch[-1]
    if not last.replace(" ", "").startswith("endsolid"):
        raise checks.damaged("is cut short: it does not end with 'endsolid'")
    checks.check_points(corners)
    points = np.concatenate(blocks)
    if corners == 3 * len(starts):
        return points
    sizes = np.diff([*starts, corners])
    if starts[:1] != [0] or sizes.max() != 3:
        raise checks.damaged(f"has {corners:,} vertices for {len(starts):,} triangles")
    return points[np.repeat(sizes == 3, sizes)]  # Points and edges have no surface.

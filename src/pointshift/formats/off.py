"""OFF meshes, as in ModelNet."""

import re

import numpy as np

from pointshift.formats import checks, polygons, surplus
from pointshift.formats.lines import lines_of, statements, take
from pointshift.formats.tables import coordinates
from pointshift.geometry.shapes import Shape

# Many ModelNet files glue the counts to the keyword: "OFF700 664 0".
_KEYWORD = re.compile(r"(?:ST)?C?N?C?OFF\s*(.*)", re.IGNORECASE)


def read(data: bytes, name: str) -> Shape:
    lines = statements(lines_of(data))
    first = next(lines, "")
    keyword = _KEYWORD.fullmatch(first)  # The format lets a file leave it out.
    counts = ((keyword[1] or next(lines, "")) if keyword else first).split()
    if len(counts) not in (2, 3) or not all(map(checks.is_count, counts)):
        raise checks.Unreadable(
            f"starts with {checks.excerpt(first)}, not with 'OFF' and the numbers of vertices "
            "and faces. Export it as a 3D OFF file in text."
        )
    vertices, faces = int(counts[0]), int(counts[1])
    if len(data) < 6 * vertices + 2 * faces:
        raise checks.cut_short(vertices, f"vertices and {faces:,} faces")
    checks.check_points(vertices)

    blocks: list[np.ndarray] = []
    width = 0
    for rows in take(lines, vertices, "vertices"):
        # One width for all, or too high a count would pass faces off as vertices.
        width = width or max(3, len(rows[0].split()))
        blocks.append(coordinates(rows, (0, 1, 2), width))
    groups = [group for rows in take(lines, faces, "faces") for group in polygons.counted(rows)]
    points = np.concatenate(blocks)
    triangles = polygons.triangulate(points, groups)
    surplus.rows_left(lines, name)
    return Shape(points, triangles)

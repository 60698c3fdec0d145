"""Wavefront OBJ: its vertices and faces, with every object in one mesh."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pointshift.errors import notice
from pointshift.formats import checks, polygons
from pointshift.formats.lines import batches, lines_of, statements
from pointshift.formats.tables import coordinates
from pointshift.geometry.shapes import Shape


def read(data: bytes, name: str) -> Shape:
    blocks, groups, seen = [], [], 0
    for batch in batches(_joined(statements(lines_of(data)))):
        vertices, faces, before = [], [], []
        for line in batch:
            keyword = line[:2].rstrip()
            if keyword == "v":
                vertices.append(line)
            elif keyword == "f":
                faces.append(line[2:])
                before.append(seen + len(vertices))
        if vertices:
            checks.check_points(seen := seen + len(vertices))
            blocks.append(coordinates(vertices, (1, 2, 3)))
        if faces:
            groups += _faces(faces, before)
    checks.check_points(seen)
    points = np.concatenate(blocks)
    if re.search(rb"\nf( +[-\d/]+){0,2} *\Z", data[-100:]):
        notice(f"{name}: ends within a face, which is left out. It may be cut short.")
    return Shape(points, polygons.triangulate(points, groups))


def _joined(lines: Iterator[str]) -> Iterator[str]:
    """Whole statements, where a backslash carries one on to the next line."""
    parts: list[str] = []
    for line in lines:
        if not parts and line[-1] != "\\":
            yield line
            continue
        parts.append(line.removesuffix("\\"))
        # An exporter may also end a folder's path with one.
        if not (line.endswith("\\") and parts[0][:2].rstrip() in ("v", "f")):
            yield " ".join(parts)
            parts = []
    if parts:
        raise checks.damaged("is cut short: its last line ends in a backslash")


def _faces(rows: list[str], before: list[int]) -> list[np.ndarray]:
    """Groups of polygons, given how many vertices came before each."""
    bare = re.sub(r"/\S*", "", "\n".join(rows))  # Drop the texture and normal numbers.
    if bare.strip() and "-" not in bare:
        with suppress(ValueError):  # Faces of mixed sizes go one at a time.
            table = np.loadtxt(bare.split("\n"), np.int64, comments=None, ndmin=2)
            if len(table) == len(rows):
                return [table - 1]
    return polygons.grouped(map(_corners, rows, before))


def _corners(line: str, seen: int) -> list[int]:
    """Indices from 0, where OBJ counts from 1, or back from the latest vertex."""
    try:
        numbers = [int(word.partition("/")[0]) for word in line.split()]
    except ValueError:
        raise checks.damaged(
            f"the face {checks.excerpt(line)} is not a list of vertex numbers"
        ) from None
    return [number + seen if number < 0 else number - 1 for number in numbers]

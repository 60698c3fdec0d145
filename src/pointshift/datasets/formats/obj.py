"""Wavefront OBJ: its vertices and faces, with every object in one mesh."""

from collections.abc import Iterator

import numpy as np

from pointshift.datasets.formats import checks, polygons
from pointshift.datasets.formats.lines import batches, coordinates, statements
from pointshift.geometry.shapes import Shape


def read(data: bytes, name: str) -> Shape:
    blocks, groups, seen = [], [], 0
    for batch in batches(_joined(statements(data))):
        vertices, faces = [], []
        for line in batch:
            keyword = line[:2].rstrip()
            if keyword == "v":
                vertices.append(line)
            elif keyword == "f":
                faces.append(_corners(line, seen + len(vertices)))
        if vertices:
            checks.check_points(seen := seen + len(vertices))
            blocks.append(coordinates(vertices, (1, 2, 3)))
        groups += polygons.grouped(faces)
    checks.check_points(seen)
    points = np.concatenate(blocks)
    return Shape(points, polygons.triangulate(points, groups))


def _joined(lines: Iterator[str]) -> Iterator[str]:
    """Whole statements, where a backslash carries one on to the next line."""
    parts = []
    for line in lines:
        parts.append(line.removesuffix("\\"))
        # An exporter may also end a folder's path with one.
        if not (line.endswith("\\") and parts[0][:2].rstrip() in ("v", "f")):
            yield " ".join(parts)
            parts = []
    if parts:
        raise checks.damaged("is cut short: its last line ends in a backslash")


def _corners(line: str, seen: int) -> list[int]:
    """Indices from 0, where OBJ counts from 1, or back from the latest vertex."""
    try:
        numbers = [int(word.partition("/")[0]) for word in line.split()[1:]]
    except ValueError:
        numbers = []
    if len(numbers) < 3:
        raise checks.damaged(f"the face {checks.excerpt(line)} lacks three vertex numbers")
    return [number + seen if number < 0 else number - 1 for number in numbers]

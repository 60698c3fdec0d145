"""Leica's PTX: scans that are grids of cells, each with the matrix that puts it in place."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from pointshift.formats import checks, surplus
from pointshift.formats.lines import lines_of, statements, take
from pointshift.formats.tables import coordinates
from pointshift.geometry.shapes import Shape


def read(data: bytes, name: str) -> Shape:
    lines = statements(lines_of(data))
    blocks: list[np.ndarray] = []
    extra = total = 0
    for line in lines:
        if blocks and not checks.is_count(line):
            extra += 1
            continue
        cells = checks.count_in(line) * checks.count_in(next(lines, ""))
        if 6 * cells > len(data):
            raise checks.cut_short(cells, "cells")
        matrix = _matrix(lines)
        blocks.append(np.empty((0, 3)))
        for points in _returns(lines, cells):
            checks.check_points(total := total + len(points))
            blocks.append(points @ matrix[:3, :3] + matrix[3, :3])
    checks.check_points(total)
    surplus.report(extra, "row", name)
    return Shape(np.concatenate(blocks))


def _matrix(lines: Iterator[str]) -> np.ndarray:
    """(4, 4), for row vectors. The four lines before it give the scanner's pose, not the data's."""
    rows = list(islice(lines, 8))
    if [len(row.split()) for row in rows] != [3] * 4 + [4] * 4:
        raise checks.damaged("a scan's header lacks four lines of pose and a 4 × 4 matrix")
    matrix = coordinates(rows[4:], range(4), 4)
    if not np.allclose(matrix[:, 3], [0, 0, 0, 1], atol=1e-6):
        raise checks.Unreadable(
            "a scan's matrix does not end in the column 0 0 0 1. Export it with the shift in the "
            "last row."
        )
    return matrix


def _returns(lines: Iterator[str], cells: int) -> Iterator[np.ndarray]:
    for rows in take(lines, cells, "cells"):
        # Cells with no return may lack the colour that the others have, so widths differ.
        points = coordinates(rows, (0, 1, 2))
        yield points[points.any(1)]

"""Polygons, checked and cut into triangles."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from pointshift.formats.checks import Unreadable, damaged, excerpt

MAX_CONCAVE_CORNERS = 1000  # Clipping ears takes more than quadratic time.


def grouped(polygons: Iterable[Sequence[int]]) -> list[np.ndarray]:
    """One (m, k) array for each number of corners k."""
    by_size = defaultdict(list)
    for polygon in polygons:
        by_size[len(polygon)].append(polygon)
    try:
        return [np.array(group, np.int64) for group in by_size.values()]
    except OverflowError:
        raise damaged("a face has an impossibly large vertex number") from None


def counted(rows: list[str]) -> list[np.ndarray]:
    """Groups of polygons from rows such as '3 0 1 2', which may go on with a colour."""
    try:
        table = np.loadtxt(rows, np.int64, comments=None, ndmin=2)
        size = table[0, 0]
        if 0 <= size < table.shape[1] and (table[:, 0] == size).all():
            return [table[:, 1 : size + 1]]
    except ValueError:
        pass
    return grouped(map(_corners, rows))


def _corners(row: str) -> list[int]:
    try:
        size, *rest = row.split()
        if 0 <= int(size) <= len(rest):
            return [int(word) for word in rest[: int(size)]]
    except ValueError:
        pass
    raise damaged(f"the face {excerpt(row)} is not a count followed by that many vertex numbers")


def triangulate(points: np.ndarray, groups: list[np.ndarray]) -> np.ndarray | None:
    """(m, 3) triangles that cover the polygons, or None if there are none."""
    triangles = []
    for group in groups:
        if group.size and not 0 <= group.min() <= group.max() < len(points):
            raise damaged(f"a face uses a vertex that is not among the file's {len(points):,}")
        if len(group) and group.shape[1] >= 3:  # Points and edges have no surface.
            triangles += _cut(points, group.astype(np.int64, copy=False))
    return np.concatenate(triangles) if triangles else None


def _cut(points: np.ndarray, polygons: np.ndarray) -> list[np.ndarray]:
    if polygons.shape[1] == 3:
        return [polygons]
    spokes = points[polygons[:, 1:]] - points[polygons[:, :1]]
    blades = np.cross(spokes[:, :-1], spokes[:, 1:])
    normals = blades.sum(1)
    # A blade that faces backwards means that the fan covers ground outside the polygon.
    facing = np.einsum("mkd,md->mk", blades, normals)
    folded = (facing < -1e-9 * facing.sum(1, keepdims=True)).any(1)
    if polygons.shape[1] == 4:  # The other diagonal then lies inside.
        return [_fans(np.where(folded[:, None], np.roll(polygons, 1, axis=1), polygons))]
    concave = zip(polygons[folded], normals[folded], strict=True)
    return [_fans(polygons[~folded]), *(_clip_ears(points, *each) for each in concave)]


def _fans(polygons: np.ndarray) -> np.ndarray:
    corners = np.broadcast_arrays(polygons[:, :1], polygons[:, 1:-1], polygons[:, 2:])
    return np.stack(corners, axis=-1).reshape(-1, 3)


def _clip_ears(points: np.ndarray, polygon: np.ndarray, normal: np.ndarray) -> np.ndarray:
    if len(polygon) > MAX_CONCAVE_CORNERS:
        raise Unreadable(
            f"has a concave face with {len(polygon):,} corners, and the limit is "
            f"{MAX_CONCAVE_CORNERS:,}. Export it as triangles."
        )
    # Complex numbers in the plane that the polygon faces most, running anticlockwise.
    axis = np.abs(normal).argmax()
    corners = points[polygon] - points[polygon[0]]
    flat = corners[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * corners[:, (axis + 2) % 3]
    ears = []
    at = misses = 0
    while misses < len(polygon) > 3:  # A polygon that crosses itself runs out of ears.
        at %= len(polygon)
        ear = [at - 1, at, (at + 1) % len(polygon)]
        if _is_ear(flat[ear], flat):
            ears.append(polygon[ear])
            polygon, flat, misses = np.delete(polygon, at), np.delete(flat, at), 0
        else:
            at, misses = at + 1, misses + 1
    return np.vstack([*ears, _fans(polygon[None])])


def _is_ear(triangle: np.ndarray, corners: np.ndarray) -> bool:
    sides = triangle[[1, 2, 0]] - triangle
    if (sides[0].conj() * sides[1]).imag < 0:
        return False
    others = corners[(corners != triangle[:, None]).all(0)]
    to_the_left = (sides.conj()[:, None] * (others - triangle[:, None])).imag >= 0
    return not to_the_left.all(0).any()

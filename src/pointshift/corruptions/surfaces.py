"""Surfaces to scan, for clouds that come with no mesh."""

import functools

import numpy as np
from scipy.spatial import KDTree

from pointshift.errors import NoSurface, PointshiftError
from pointshift.geometry.shapes import Shape

_CORNERS = np.exp(2j * np.pi * np.arange(6) / 6)
_HEXAGON = np.array([[0, 1, 2], [2, 3, 4], [4, 5, 0], [0, 2, 4]])


def splats(points: np.ndarray) -> tuple[Shape, float]:
    """A hexagon on each point's local plane, and the cloud's spacing.

    They overlap widely, so that no ray slips through. That makes them overhang the object's edges:
    a hit farther than the spacing from every point should be dropped.
    """
    points = np.unique(points, axis=0)
    if len(points) < 10:
        raise PointshiftError("has under 10 distinct points to scan. Use a denser cloud.")
    distances, neighbours = KDTree(points).query(points, 10)
    local = points[neighbours] - points[neighbours].mean(1, keepdims=True)
    axes = np.linalg.eigh(local.transpose(0, 2, 1) @ local)[1]
    radii = np.minimum(distances[:, 7], 2 * np.median(distances[:, 7]))
    rims = (
        _CORNERS.real[:, None] * axes[:, None, :, 1] + _CORNERS.imag[:, None] * axes[:, None, :, 2]
    )
    corners = points[:, None] + radii[:, None, None] * rims
    faces = _HEXAGON + 6 * np.arange(len(points))[:, None, None]
    return Shape(corners.reshape(-1, 3), faces.reshape(-1, 3)), float(np.median(distances[:, 2]))


def poisson(points: np.ndarray) -> Shape:
    """MATE's surface: Open3D's default normals, and Poisson reconstruction at depth 9."""
    return _poisson(np.asarray(points, np.float64).tobytes())


@functools.lru_cache(1)  # It takes seconds, and an object's scans come one after another.
def _poisson(coordinates: bytes) -> Shape:
    points = np.frombuffer(coordinates).reshape(-1, 3).copy()
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise PointshiftError(
            f"`surface: poisson` needs Open3D ({error}). Install the `poisson` extra and the "
            "system libraries that it asks for, or set `surface: points`."
        ) from None
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    try:
        cloud.estimate_normals()
        # One thread: with more, the mesh differs from run to run.
        mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
            cloud, depth=9, n_threads=1
        )
    except RuntimeError:
        mesh = open3d.geometry.TriangleMesh()
    if not (len(mesh.triangles) and np.isfinite(np.asarray(mesh.vertices)).all()):
        raise NoSurface("gives no Poisson surface. Set `surface: points`.")
    return Shape(np.array(mesh.vertices), np.array(mesh.triangles))

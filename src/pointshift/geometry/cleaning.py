"""Undoing common damage to a cloud, with no knowledge of what the damage was.

Every threshold is relative to the cloud's own spacing, so the steps work at any scale. They were
chosen on a validation split: docs/restore.md says how.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pointshift.geometry import kernels
from pointshift.geometry.frames import to_sphere
from pointshift.seeds import generator_for

STEPS = ("outliers", "smooth", "level", "even", "rescale")
FEWEST = 64  # A cloud of fewer distinct points has no neighbourhoods to judge by.
MOST = 8192  # A denser one is drawn down first.
ISOLATED = 4.0  # spacings from its neighbours
OFF_SURFACE = 1.0  # spacings from their plane
PLANE = 16  # points that a local plane is fitted to
NOISY = 0.4  # thickness over width, of the flattest quarter of the neighbourhoods
PULL = 0.6  # of the way to the plane
CLEAR_GAIN = 0.05  # in the share of the surface that faces along an axis


class Planes(NamedTuple):
    heights: np.ndarray  # (n,) of each point above its plane
    normals: np.ndarray  # (n, 3)
    roughness: np.ndarray  # (n,) 0 for a flat neighbourhood, 1 for a round one


def clean(
    cloud: np.ndarray, points: int | None, radius: float | None, steps: Collection[str] = STEPS
) -> np.ndarray:
    """(n, 3) → (m, 3), for a network trained on `points` points within `radius`.

    With `points` None, the cloud keeps its count.
    """
    count, result = points or len(cloud), cloud.astype(np.float32)
    if len(result) > MOST:
        result = result[generator_for("cleaning").choice(len(result), MOST, replace=False)]
    if len(once := distinct(result)) >= FEWEST:
        if "outliers" in steps:
            result = _without_outliers(once)
        if "smooth" in steps or "level" in steps:
            planes = _planes(result, _neighbours(result, PLANE))
            if "smooth" in steps and np.quantile(planes.roughness, 0.25) > NOISY:
                result = result - PULL * planes.heights[:, None] * planes.normals
            if "level" in steps:
                result = result @ levelling(planes)
        if "even" in steps:
            result = _evened(result, count)
    if points is None:
        result = np.resize(result, cloud.shape)
    return (to_sphere(result, radius) if "rescale" in steps else result).astype(np.float32)


def distinct(cloud: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(cloud).view("V12")
    return cloud[np.sort(np.unique(rows, return_index=True)[1])]


def _neighbours(cloud: np.ndarray, k: int) -> np.ndarray:
    """(n, k, 3): each point, then the nearest others."""
    batch = np.ascontiguousarray(cloud, np.float32)[None]
    found = np.empty((1, len(cloud), k), np.int64)
    kernels.nearest(batch, batch, found)
    return cloud[found[0]]


def _planes(cloud: np.ndarray, neighbours: np.ndarray) -> Planes:
    middles = neighbours.mean(1)
    local = neighbours - middles[:, None]
    spreads, axes = np.linalg.eigh(local.transpose(0, 2, 1) @ local)
    roughness = np.sqrt(spreads[:, 0].clip(0) / spreads[:, 1].clip(1e-20))
    return Planes(((cloud - middles) * axes[:, :, 0]).sum(1), axes[:, :, 0], roughness)


def _without_outliers(cloud: np.ndarray) -> np.ndarray:
    """Drop the points that are far from all others, and the loose ones that hover off a surface."""
    others = _neighbours(cloud, 9)[:, 1:]
    gaps = np.linalg.norm(others[:, :4] - cloud[:, None], axis=2).mean(1)
    spacing = np.median(gaps)
    hovering = np.abs(_planes(cloud, others).heights) > OFF_SURFACE * spacing
    # Both tests spare a point of median spacing, so at least half the cloud stays.
    return cloud[(gaps <= ISOLATED * spacing) & ~(hovering & (gaps > 1.2 * spacing))]


def levelling(planes: Planes) -> np.ndarray:
    """The small turn that lines flat faces up with the axes, if one clearly does.

    Made things stand on level faces between upright ones. This is ICP between the normals and the
    six axis directions, which narrows its reach as it goes.
    """
    normals, weights = planes.normals, (1 - planes.roughness**2) ** 2
    turn = np.eye(3)
    for reach in (0.85, 0.85, 0.9, 0.95, 0.97):  # cosines, all above that of 45°
        turned = normals @ turn
        axes = np.sign(turned) * (np.abs(turned) > reach)
        pull = (normals * weights[:, None]).T @ axes + 1e-3 * weights.sum() * turn
        left, _, right = np.linalg.svd(pull)
        turn = left @ right

    def aligned(directions: np.ndarray) -> float:
        return float(weights @ (np.abs(directions).max(1) > 0.98))

    clear = aligned(normals @ turn) > aligned(normals) + CLEAR_GAIN * weights.sum()
    return turn if clear else np.eye(3)


def _evened(cloud: np.ndarray, count: int) -> np.ndarray:
    """Fill a short cloud with midpoints of neighbours, so that patches have their trained size."""
    if len(cloud) < 0.95 * count:
        midpoints = (cloud[:, None] + _neighbours(cloud, 5)[:, 1:]) / 2
        cloud = distinct(np.concatenate([cloud, midpoints.reshape(-1, 3)]).astype(np.float32))
    return kernels.thin(cloud, count, generator_for("cleaning"))

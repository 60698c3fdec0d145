"""Changes of density. Each takes (n, 3) points and a number of spots."""

import numpy as np
from numpy.random import Generator

from pointshift.errors import PointshiftError


def spot(points: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """The indices of the `size` points nearest to a random one."""
    if len(points) <= size:
        raise PointshiftError("has too few points. Use a denser cloud or a lower severity.")
    squares = np.square(points - rng.choice(points)).sum(1)
    return np.argsort(squares, kind="stable")[:size]


def density(points: np.ndarray, spots: int, rng: Generator) -> np.ndarray:
    for _ in range(spots):
        points = np.delete(points, rng.choice(spot(points, 100, rng), 75, replace=False), 0)
    return points


def cutout(points: np.ndarray, spots: int, rng: Generator) -> np.ndarray:
    for _ in range(spots):
        points = np.delete(points, spot(points, 30, rng), 0)
    return points


def density_inc(points: np.ndarray, spots: int, rng: Generator, count: int) -> np.ndarray:
    if count < 100 * spots:
        raise PointshiftError(f"needs a count of {100 * spots} or more. Use a lower severity.")
    dense = []
    for _ in range(spots):
        kept = spot(points, 100, rng)
        dense.append(points[kept])
        points = np.delete(points, kept, 0)
    return np.concatenate([*dense, rng.choice(points, count - 100 * spots)])

"""A corruption of one's own: the farther from a sensor, the more returns are lost."""

import numpy as np


def fog(points, severity, rng):
    """(n, 3), with y up in the unit sphere → (m, 3). Draw every random number from `rng`."""
    sensor = np.array([0.0, 0.5, 2.0])
    distances = np.linalg.norm(points - sensor, axis=1)
    return points[rng.random(len(points)) < np.exp(-0.1 * severity * distances)]

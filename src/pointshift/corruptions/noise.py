"""Noise. Each takes (n, 3) points and the value of its severity."""

import numpy as np
from numpy.random import Generator

from pointshift.geometry.frames import refit


def uniform(points: np.ndarray, reach: float, rng: Generator) -> np.ndarray:
    return refit(points + rng.uniform(-reach, reach, points.shape))


def gaussian(points: np.ndarray, deviation: float, rng: Generator) -> np.ndarray:
    return np.clip(points + rng.normal(0, deviation, points.shape), -1, 1)


def background(points: np.ndarray, one_in: int, rng: Generator) -> np.ndarray:
    return refit(np.concatenate([points, rng.uniform(-1, 1, (len(points) // one_in, 3))]))


def impulse(points: np.ndarray, one_in: int, rng: Generator) -> np.ndarray:
    struck = rng.choice(len(points), len(points) // one_in, replace=False)
    moved = points.copy()
    moved[struck] += rng.choice([-0.1, 0.1], (len(struck), 3))
    return refit(moved)


def upsampling(points: np.ndarray, one_in: int, rng: Generator) -> np.ndarray:
    copies = rng.choice(points, len(points) // one_in, replace=False)
    return refit(np.concatenate([points, copies + rng.uniform(-0.05, 0.05, copies.shape)]))

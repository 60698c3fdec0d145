"""`pointshift.corrupt`: the corruptions, for a cloud in any place and units."""

from typing import Any

import numpy as np

from pointshift.corruptions import apply
from pointshift.geometry.frames import sphere_of
from pointshift.geometry.shapes import checked_cloud


def corrupt(
    cloud: Any, corruption: str, severity: int = 5, seed: int = 0, **how: Any
) -> np.ndarray:
    """A corrupted copy of an (n, 3) cloud with y up. `how` is as for `apply.corrupt`.

    A cloud that fills the cube from −1 to 1, as the benchmark's do, comes back in float32. Any
    other is corrupted in the unit sphere, and comes back in its own coordinates, in float64.
    """
    points = checked_cloud(cloud, how.get("name", "the cloud"))
    centre, radius = sphere_of(points)
    if (np.abs(points).max() <= 1.05 and radius >= 0.5) or how.get("mesh"):
        return apply.corrupt(points, corruption, severity, seed, **how)
    unit = apply.corrupt((points - centre) / radius, corruption, severity, seed, **how)
    return unit.astype(np.float64) * radius + centre

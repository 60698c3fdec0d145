"""The clouds of a single HDF5 file, ours or in the PointNet layout, with no need for labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from pointshift.datasets.hdf5 import open_any
from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError


def is_ours(path: Path) -> bool:
    return "format" in open_any(path).attrs


def clouds_in(path: Path) -> list[tuple[str, Callable[[], np.ndarray]]]:
    """Each cloud's name, and a function that reads it."""
    file = open_any(path)
    if is_ours(path):
        sets = [CloudSet(path, name) for name in file]
        return [
            (f"{path}:{s.name}[{i}]", partial(s.__getitem__, i))
            for s in sets
            for i in range(len(s))
        ]
    data = file.get("data")
    if getattr(data, "ndim", 0) != 3 or data.shape[2] < 3:
        raise PointshiftError(f"{path}: has no `data` of shape (clouds, points, 3). Add it.")
    return [(f"{path}[{i}]", partial(data.__getitem__, np.s_[i, :, :3])) for i in range(len(data))]

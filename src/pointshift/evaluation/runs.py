"""Runs on disk: every cloud's logits and label, with the settings, timings and versions.

A file has a group for each set, with one row a cloud in the order of the stream: `index` (in the
set), `labels`, `logits`, `seconds`, and whatever else the adapter recorded.
"""

from pathlib import Path
from typing import Any

import numpy as np

from pointshift.datasets import hdf5

Columns = dict[str, np.ndarray]


def write_run(path: Path, about: dict[str, Any], sets: dict[str, Columns]) -> None:
    with hdf5.create(path, "run", about) as file:
        for name, columns in sets.items():
            file.create_group(name).update(columns)


def read_run(path: Path) -> tuple[dict[str, Any], dict[str, Columns]]:
    file, about = hdf5.open_ours(path, "run")
    with file:
        return about, {name: {k: v[()] for k, v in group.items()} for name, group in file.items()}

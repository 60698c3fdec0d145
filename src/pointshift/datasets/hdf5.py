"""Our HDF5 files: versioned, written whole or not at all, and opened with clear errors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from pointshift.errors import PointshiftError, check_version
from pointshift.files import atomic

VERSIONS = {"clouds": 1, "run": 1}


@contextmanager
def create(path: Path, kind: str, about: dict[str, Any]) -> Iterator[h5py.File]:
    """`about` is stored when the block ends, so the block may add to it."""
    # Through a Python file: after a failed write HDF5's own driver cannot close, and crashes.
    with atomic(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(format=f"pointshift {kind}", version=VERSIONS[kind])
        yield file
        file.attrs["about"] = json.dumps(about, sort_keys=True)


def open_any(path: Path, name: Path | None = None) -> h5py.File:
    """Open anyone's HDF5 file. Messages call it `name`."""
    if not path.is_file():
        raise PointshiftError(f"{name or path}: no such file. Check the path.")
    try:
        # Cluster file systems often cannot lock, and our files never change once written.
        return h5py.File(path, "r", locking=False)
    except OSError:
        raise PointshiftError(
            f"{name or path}: is truncated or not an HDF5 file. Get it again; if the workflow made "
            "it, delete it and run again."
        ) from None


def open_ours(path: Path, kind: str) -> tuple[h5py.File, dict[str, Any]]:
    file = open_any(path)
    if file.attrs.get("format") != f"pointshift {kind}":
        raise PointshiftError(f"{path}: is not a pointshift file of {kind}. Check the path.")
    check_version(path, int(file.attrs["version"]), VERSIONS[kind])
    return file, json.loads(file.attrs["about"])

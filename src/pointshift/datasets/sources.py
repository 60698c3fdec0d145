"""A clean set for a call or a command that works outside the workflow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pointshift.datasets.loose import is_ours
from pointshift.datasets.preparation import Preparation
from pointshift.datasets.prepare import prepare


@contextmanager
def clean_set(source: str | Path, how: Preparation) -> Iterator[tuple[Path, Path]]:
    """The clean set of `source`, and a scratch folder."""
    path = Path(source).expanduser()
    with tempfile.TemporaryDirectory(prefix="pointshift-") as scratch:
        if path.suffix != ".h5" or not is_ours(path):
            origin, path = None if source == "generated" else path, Path(scratch, "clean.h5")
            prepare(origin, path, how)
        yield path, Path(scratch)

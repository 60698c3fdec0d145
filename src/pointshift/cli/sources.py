"""The dataset that `train` and `evaluate` are given."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Source = Annotated[
    str, typer.Argument(help="A folder or archive of shapes, a clean set of ours, or `generated`.")
]


@contextmanager
def clean_set(source: str, up: str | None, *splits: str) -> Iterator[tuple[Path, Path]]:
    """The clean set of `source`, and a scratch folder."""
    from pointshift.datasets.loose import is_ours
    from pointshift.datasets.preparation import Preparation
    from pointshift.datasets.prepare import prepare

    path = Path(source).expanduser()
    with tempfile.TemporaryDirectory(prefix="pointshift-") as scratch:
        if path.suffix != ".h5" or not is_ours(path):
            origin, path = None if source == "generated" else path, Path(scratch, "clean.h5")
            prepare(origin, path, Preparation(up=up, splits=splits))
        yield path, Path(scratch)

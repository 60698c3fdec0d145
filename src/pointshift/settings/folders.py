"""Where the workflow keeps things, relative to the working folder."""

import os
from pathlib import Path

import pointshift

STORE = Path("store")  # finished, keyed outputs; DVC tracks it
RESULTS = Path("results")  # a readable copy of each study's latest report
WORK = Path("work")  # logs and unfinished state; safe to delete between runs
RECORDS = STORE / "keys"  # what each output's key was made from
PACKAGE = Path(pointshift.__file__).parent


def template() -> Path:
    """The workflow's files: inside an installed package, or at the top of a checkout."""
    packaged = PACKAGE / "template"
    return packaged if packaged.is_dir() else PACKAGE.resolve().parents[1]


def cache(setting: str | None) -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pointshift")
    return Path(setting or os.environ.get("POINTSHIFT_CACHE") or shared).expanduser().absolute()

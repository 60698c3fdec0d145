"""Where the workflow keeps things, relative to the working folder."""

import os
from pathlib import Path

import pointshift

STORE = Path("store")  # finished, keyed outputs; DVC tracks it
RESULTS = Path("results")  # a readable copy of each preset's latest report
WORK = Path("work")  # logs and unfinished state; safe to delete between runs
RECORDS = STORE / "keys"  # what each output's key was made from
PACKAGE = Path(pointshift.__file__).parent

# The folder and the suffix of each rule's outputs.
OUTPUTS = {
    "prepare": ("data", ".h5"),
    "corrupt": ("corrupted", ".h5"),
    "train": ("checkpoints", ".safetensors"),
    "evaluate": ("runs", ".h5"),
    "measure": ("timings", ".h5"),
    "illustrate": ("illustrations", ".h5"),
    "report": ("reports", ""),
}


def output_for(rule: str, stem: str) -> Path:
    folder, suffix = OUTPUTS[rule]
    return STORE / folder / f"{stem}{suffix}"


def template() -> Path:
    """The workflow's files: inside an installed package, or at the top of a checkout."""
    packaged = PACKAGE / "template"
    return packaged if packaged.is_dir() else PACKAGE.resolve().parents[1]


def cache(setting: str | None) -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pointshift")
    return Path(setting or os.environ.get("POINTSHIFT_CACHE") or shared).expanduser().absolute()

"""pointshift init, prune and export: looking after a working folder."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from pointshift.cli import options as o
from pointshift.errors import PointshiftError, require
from pointshift.files import atomic, files_under, remove
from pointshift.machine import output_of
from pointshift.pipeline import folders
from pointshift.progress import say

# pyproject.toml puts the same list in the wheel.
TEMPLATE = (
    *("Snakefile", "params.yaml", "dvc.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore"),
    *(".gitignore", "workflow", "profiles", "envs", "examples"),
)


def init(directory: Annotated[Path, typer.Argument(help="Made if it does not exist.")]) -> None:
    """Make a folder in which `snakemake --cores all` runs the workflow."""
    root = folders.template()
    files = [
        f for name in TEMPLATE for f in files_under(root / name) if "__pycache__" not in f.parts
    ]
    copies = {file: directory / file.relative_to(root) for file in files}
    for file, copy in copies.items():
        if copy.exists() and copy.read_bytes() != file.read_bytes():
            raise PointshiftError(f"{copy}: exists and would be overwritten. Choose a new folder.")
    for file, copy in copies.items():
        with atomic(copy) as partial:
            shutil.copyfile(file, partial)
    if not output_of("git", "-C", str(directory), "rev-parse", "--git-dir"):
        output_of("git", "init", str(directory))  # DVC needs one; Snakemake does not.
    say("Ready. Go there and run: snakemake --cores all")
    print(directory)


def prune(
    config: o.Config = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove the outputs that no preset plans any more. It lists them and asks first."""
    from pointshift.pipeline import locks, yaml_text
    from pointshift.pipeline.plan import make_plan
    from pointshift.pipeline.settings import PARAMS, load_settings
    from pointshift.pipeline.staleness import unplanned

    presets = yaml_text.read(PARAMS).get("presets") or {}
    choices = [{"preset": name} for name in presets] + [yaml_text.assignments(config or [])]
    locks.claim_folder()
    plans = [make_plan(load_settings(PARAMS, each)) for each in choices]
    paths = unplanned(plans)
    if not paths:
        say("Nothing to remove.")
        return
    sizes = [sum(file.stat().st_size for file in files_under(path)) for path in paths]
    for path, size in zip(paths, sizes, strict=True):
        print(f"{size / 1e6:9.1f} MB  {path}")
    if not yes:
        say(f"Remove these {len(paths)} ({sum(sizes) / 1e6:.1f} MB)? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            say("Nothing was removed.")
            return
    for path in paths:
        remove(path)
    say(f"Removed {len(paths)}. DVC's cache keeps its copies until `dvc gc`.")


def export(
    directory: Annotated[Path, typer.Argument(help="The folder for the arrays.")],
    dataset: Annotated[str | None, typer.Option(help="By default the preset's first.")] = None,
    config: o.Config = None,
) -> None:
    """Write a dataset's corrupted sets as arrays in the modelnet40_c/ layout."""
    from pointshift.corruptions.names import CLEAN, NAMES, set_name
    from pointshift.datasets.arrays import export_arrays
    from pointshift.datasets.store import CloudSet
    from pointshift.pipeline import yaml_text
    from pointshift.pipeline.datasets import Dataset, as_sets
    from pointshift.pipeline.graph import Graph
    from pointshift.pipeline.settings import PARAMS, load_settings

    settings = load_settings(PARAMS, yaml_text.assignments(config or []))
    dataset = dataset or next(iter(settings["datasets"]))
    require("dataset", dataset, settings["datasets"])
    source = Dataset(Graph(settings), dataset)
    sets = {each for level in settings["severities"] for each in as_sets([*NAMES, CLEAN], level)}
    jobs = {each: source.corrupted(*each, settings["seeds"][0]) for each in sorted(sets)}
    if missing := [job for job in jobs.values() if not job.done]:
        raise PointshiftError(f"{missing[0].name}: has not run. Run `snakemake` first.")
    for each, job in jobs.items():
        export_arrays(CloudSet(job.target, set_name(*each)), *each, directory)
    print(directory)

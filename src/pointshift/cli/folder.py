"""pointshift init, adopt, prune and export: looking after a working folder."""

import shutil
import sys
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pointshift.cli import options as o
from pointshift.cli.destinations import check_folder
from pointshift.errors import PointshiftError, require
from pointshift.files import atomic, files_under, remove
from pointshift.machine import output_of
from pointshift.progress import say
from pointshift.settings import folders

# pyproject.toml puts the same list in the wheel.
WORKFLOW = ("Snakefile", "workflow", "profiles", "envs")
TEMPLATE = (
    *WORKFLOW,
    *("params.yaml", "dvc.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"),
    "examples",
)


def init(
    directory: Annotated[Path, typer.Argument(help="Made if it does not exist.")],
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Renew an older folder's rules, profiles and environments."),
    ] = False,
) -> None:
    """Make a folder in which `snakemake --cores all` runs the workflow."""
    check_folder(directory)
    if upgrade and not (directory / "params.yaml").is_file():
        raise PointshiftError(f"{directory}: has no params.yaml to upgrade. Leave out --upgrade.")
    root, names = folders.template(), WORKFLOW if upgrade else TEMPLATE
    files = [f for name in names for f in files_under(root / name) if "__pycache__" not in f.parts]
    copies = {file: directory / file.relative_to(root) for file in files}
    for file, copy in copies.items():
        if copy.exists() and copy.read_bytes() != file.read_bytes():
            if not upgrade:
                raise PointshiftError(
                    f"{copy}: exists and would be overwritten. Choose a new folder."
                )
            spare = (Path(f"{copy}.old{number}") for number in count(1))
            say(f"Kept your {copy} as {copy.rename(next(p for p in spare if not p.exists())).name}")
    for file, copy in copies.items():
        with atomic(copy) as partial:
            shutil.copyfile(file, partial)
    if not upgrade and not output_of("git", "-C", str(directory), "rev-parse", "--git-dir"):
        output_of("git", "init", str(directory))  # DVC needs one; Snakemake does not.
    say("Ready. Go there and run: snakemake --cores all")
    print(directory)


def adopt(preset: o.Preset = None, config: o.Config = None) -> None:
    """Keep the sets, checkpoints and runs that version 0.1 stored, where their settings match."""
    from pointshift.pipeline import adoption, locks
    from pointshift.pipeline.plan import Plan
    from pointshift.pipeline.recording import record_with_dvc

    plan = Plan(o.settings_from(config, preset))
    locks.claim_folder()
    found = adoption.adoptable(plan.needed())
    for old, job in found:
        adoption.adopt(old, job)
        print(f"{old} → {job.output}")
    if found:
        record_with_dvc()
    left = [job for job in plan.pending() if not job.order.by_source]
    say(f"Adopted {len(found)}. Still to make: {len(left)}, beside timings and the report.")
    if any(job.task == "prepare" and job.inputs and job.inputs[0].local for _, job in found):
        say("Your own files were not read again. docs/upgrading.md says when they should be.")


def prune(
    config: o.Config = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove the outputs that no preset plans any more. It lists them and asks first."""
    from pointshift.pipeline import locks
    from pointshift.pipeline.adoption import adoptable
    from pointshift.pipeline.plan import Plan
    from pointshift.pipeline.staleness import unplanned
    from pointshift.settings.loading import preset_names

    choices = [o.settings_from(None, name) for name in preset_names()] + [o.settings_from(config)]
    locks.claim_folder()
    plans = [Plan(each) for each in choices]
    for plan in plans:
        if old := adoptable(plan.needed(plan.report, plan.preview)):
            raise PointshiftError(
                f"{old[0][0]}: is from version 0.1, and the preset {plan.settings.preset} can "
                "still use it. Run `pointshift adopt` with those settings first."
            )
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
    from pointshift.corruptions.names import CLEAN, set_name
    from pointshift.datasets.arrays import export_arrays
    from pointshift.datasets.store import CloudSet
    from pointshift.pipeline.data import as_sets
    from pointshift.pipeline.plan import Plan

    check_folder(directory)
    settings = o.settings_from(config)
    dataset = dataset or next(iter(settings.datasets))
    require("dataset", dataset, settings.datasets)
    source = Plan(settings).dataset(dataset)
    names = [*source.suite.corruptions, CLEAN]
    sets = {each for level in settings.severities for each in as_sets(names, level)}
    files = {each: source.corrupted(*each, settings.seeds[0]).path for each in sorted(sets)}
    if missing := [file for file in files.values() if not file.exists()]:
        raise PointshiftError(f"{missing[0]}: has not been made. Run `snakemake` first.")
    for each, file in files.items():
        export_arrays(CloudSet(file, set_name(*each)), *each, directory)
    say(f"Wrote the {settings.split} split")
    print(directory)

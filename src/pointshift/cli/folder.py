"""pointshift adopt, prune and export: looking after a working folder."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pointshift.cli import options as o
from pointshift.cli.destinations import check_folder
from pointshift.errors import PointshiftError, require
from pointshift.files import files_under, remove
from pointshift.progress import say
from pointshift.settings.folders import KEPT

if TYPE_CHECKING:
    from pointshift.settings.model import Settings


def adopt(preset: o.Preset = None, config: o.Config = None) -> None:
    """Keep the sets, checkpoints and runs that version 0.1 stored, where their settings match."""
    from pointshift.pipeline import adoption, mirror, workspace
    from pointshift.pipeline.planning.plan import Plan

    settings, found = o.settings_from(config, preset), []
    with workspace.claim():
        # A training that is kept gives its runs other keys, so the plan is made again.
        while more := adoption.adoptable(
            (plan := Plan(settings)).needed(), settings.keep_trainings
        ):
            for old, job in more:
                adoption.adopt(old, job)
                print(f"{old} → {job.output}")
            found += more
        mirror.record()
    left = [job for job in plan.pending() if not job.order.by_source]
    say(f"Adopted {len(found)}. Still to make: {len(left)}, beside timings and the report.")
    if any(job.task == "prepare" and job.inputs and job.inputs[0].local for _, job in found):
        say("Your own files were not read again. CHANGELOG.md says when they should be.")


def prune(
    config: o.Config = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove the outputs that no preset plans any more. It lists them and asks first."""
    from pointshift.pipeline import workspace
    from pointshift.settings.loading import preset_names

    choices = [o.settings_from(None, name) for name in preset_names()] + [o.settings_from(config)]
    with workspace.claim():
        _prune(choices, yes)


def _prune(choices: list["Settings"], yes: bool) -> None:
    from pointshift.pipeline import mirror
    from pointshift.pipeline.adoption import adoptable
    from pointshift.pipeline.planning.plan import Plan
    from pointshift.pipeline.planning.staleness import unplanned

    plans = [Plan(each) for each in choices]
    for plan in plans:
        if old := adoptable(plan.needed(plan.report, plan.preview), plan.settings.keep_trainings):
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
        mirror.discard(path)
    remove(KEPT)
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
    from pointshift.pipeline import mirror
    from pointshift.pipeline.planning.data import as_sets
    from pointshift.pipeline.planning.plan import Plan

    check_folder(directory)
    settings = o.settings_from(config)
    dataset = dataset or next(iter(settings.datasets))
    require("dataset", dataset, settings.datasets)
    mirror.restore()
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

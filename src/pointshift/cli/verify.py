"""pointshift verify"""

from pathlib import Path
from typing import Annotated

import typer

from pointshift.cli import options as o
from pointshift.errors import PointshiftError, notice


def verify(
    folder: Annotated[
        Path | None, typer.Argument(help="A folder of results; by default that of the settings.")
    ] = None,
    preset: o.Preset = None,
    config: o.Config = None,
) -> None:
    """Print the verdict on each claim. The exit status is 1 if one fails."""
    import pandas as pd

    from pointshift.pipeline import results
    from pointshift.pipeline.planning.plan import Plan
    from pointshift.report.claims import FAILS, SUMMARY, VERDICTS
    from pointshift.report.inventory import changed, read_inventory

    settings = None if folder else o.settings_from(config, preset)
    folder = folder or (settings.results if settings else Path())
    if not (folder / "claims.csv").is_file():
        raise PointshiftError(f"{folder}: has no claims.csv. Run `snakemake` with those settings.")
    written = read_inventory(folder)
    if names := changed(folder, {name: written.get(name, "") for name in ("claims.csv", SUMMARY)}):
        raise PointshiftError(
            f"{folder / names[0]}: is not as the workflow wrote it. Run `snakemake` to restore it."
        )
    if settings and not results.is_current(Plan(settings).report.output, folder, "claims.csv"):
        notice(f"{folder} was made with other settings or code than those given now.")

    verdicts = pd.read_csv(folder / "claims.csv").verdict.tolist()
    print((folder / SUMMARY).read_text(encoding="utf-8"))
    print(", ".join(f"{name}: {verdicts.count(name)}" for name in reversed(VERDICTS)))
    if FAILS in verdicts:
        raise typer.Exit(1)

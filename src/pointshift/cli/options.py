"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pointshift.errors import PointshiftError
from pointshift.files import files_under, is_litter

if TYPE_CHECKING:
    from pointshift.adapters.base import Adapter


class Up(StrEnum):
    x = "x"
    y = "y"
    z = "z"


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Checkpoint = Annotated[
    Path, typer.Argument(help="One of ours, or one of MATE's released .pth files.")
]
MethodName = Annotated[str, typer.Option("--method", "-m", help="The adapter.")]
MethodOptions = Annotated[
    list[str] | None, typer.Option("--option", "-o", help="KEY=VALUE for the method. Repeatable.")
]
Config = Annotated[
    list[str] | None,
    typer.Option(
        "--config", "-C", help="KEY=VALUE over params.yaml, as for snakemake. Repeatable."
    ),
]
Params = Annotated[Path, typer.Option(help="The settings file.")]
UpAxis = Annotated[Up, typer.Option(help="The axis that points up in your files.")]
LayoutUp = Annotated[
    Up | None, typer.Option(help="The up axis. By default z for folders, y for HDF5.")
]
Seed = Annotated[int, typer.Option(help="Seeds every random choice.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Severity = Annotated[int, typer.Option(min=1, max=5, help="From 1 to 5.")]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="By default a table on a terminal, and else CSV.")
]
Patches = Annotated[int | None, typer.Option(min=2, help="For released weights; by default 64.")]
Heads = Annotated[int | None, typer.Option(min=1, help="For released weights; by default 6.")]


def make_adapter(
    checkpoint: Path,
    method: str,
    options: list[str] | None,
    params: Path,
    seed: int,
    device: str,
    patches: int | None,
    heads: int | None,
) -> "Adapter":
    from pointshift.adapters.catalogue import find_method, registered
    from pointshift.adapters.declarations import METHODS
    from pointshift.pipeline import yaml_text

    if method not in METHODS and params.exists():
        from pointshift.pipeline.plan import own_methods
        from pointshift.pipeline.settings import load_settings

        registered.update(own_methods(load_settings(params)))
    find_method(method)  # A misspelling need not wait for torch.
    chosen = {"seed": seed, "device": device} | yaml_text.assignments(options or [])

    from pointshift.adapters.registry import adapt
    from pointshift.network.checkpoint import load

    return adapt(load(checkpoint, patches=patches, heads=heads), method, **chosen)


def files_in(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """`path` itself, or a folder's files that have one of the suffixes."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in files_under(path)
        if file.suffix.lower() in suffixes and not is_litter(file.relative_to(path).as_posix())
        if file.stem.lower() not in ("readme", "license", "licence")
    ]
    if not found:
        raise PointshiftError(
            f"{path}: holds no file that ends in {', '.join(suffixes)}. Check the path."
        )
    return found

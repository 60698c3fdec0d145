"""pointshift train and pointshift evaluate, on their own, outside the workflow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from pointshift.cli import options as o
from pointshift.cli.corrupt import Corruptions
from pointshift.corruptions.names import CLEAN, NAMES, PAIRS, set_name
from pointshift.errors import PointshiftError, require
from pointshift.files import checksum
from pointshift.progress import say

Source = Annotated[
    str, typer.Argument(help="A folder or archive of shapes, a clean set of ours, or `generated`.")
]


@contextmanager
def _clean_set(source: str, up: str | None, splits: list[str]) -> Iterator[tuple[Path, Path]]:
    """The clean set of `source`, and a scratch folder."""
    from pointshift.datasets.loose import is_ours
    from pointshift.datasets.prepare import Preparation, prepare

    path = Path(source).expanduser()
    with tempfile.TemporaryDirectory(prefix="pointshift-") as scratch:
        if path.suffix != ".h5" or not is_ours(path):
            origin, path = None if source == "generated" else path, Path(scratch, "clean.h5")
            prepare(origin, path, Preparation(up=up, splits=splits))
        yield path, Path(scratch)


def train(
    source: Source,
    out: Annotated[Path, typer.Option(help="The checkpoint to write.")] = Path("model.safetensors"),
    objective: Annotated[
        str, typer.Option(help="source, joint, rotation or reconstruction.")
    ] = "source",
    preset: Annotated[str, typer.Option(help="Whose network and training to use.")] = "small",
    epochs: Annotated[int | None, typer.Option(min=1, help="In place of the preset's.")] = None,
    start: Annotated[Path | None, typer.Option(help="A checkpoint to start from.")] = None,
    up: o.LayoutUp = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    config: o.Config = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Train a network on a dataset. If it is stopped, the same command carries on."""
    from pointshift.datasets.store import CloudSet
    from pointshift.network.checkpoint import load, save
    from pointshift.network.config import Architecture
    from pointshift.network.snapshots import Snapshots
    from pointshift.pipeline import folders, yaml_text
    from pointshift.pipeline.jobs import key_of
    from pointshift.pipeline.settings import PARAMS, load_settings, training_for
    from pointshift.training import loop
    from pointshift.training.objectives import OBJECTIVES
    from pointshift.training.recipe import Recipe

    require("objective", objective, OBJECTIVES)
    params = folders.template() / PARAMS if params == PARAMS and not params.exists() else params
    settings = load_settings(params, {"preset": preset} | yaml_text.assignments(config or []))
    chosen = training_for(settings, {}, objective)
    chosen.update({"epochs": epochs, "min_steps": 0} if epochs else {})
    size = Architecture(**chosen.pop("network"))
    del chosen["start"]
    recipe = Recipe(objective, **chosen, seed=seed)
    first = load(start, heads=size.heads) if start else None
    out.parent.mkdir(parents=True, exist_ok=True)

    with _clean_set(source, up, ["train", "validation"]) as (clean, _):
        key = key_of([vars(size), vars(recipe), checksum(clean), start and checksum(start)])
        state = out.with_name(f"{out.name}.{key}.state")
        with Snapshots(state, settings["snapshot_seconds"]).guard() as snapshots:
            more: dict[str, Any] = {"start": first, "device": device, "snapshots": snapshots}
            validation = CloudSet(clean, "validation")
            model = loop.train(
                CloudSet(clean, "train"), size, recipe, validation=validation, **more
            )
            model.card.options = settings["options"]
            save(model, out)
    if (accuracy := model.card.training.get("validation_accuracy")) is not None:
        say(f"{accuracy:.1f}% on {len(validation)} validation clouds")
    print(out)


def evaluate(
    checkpoint: o.Checkpoint,
    source: Source,
    method: o.MethodName = "source",
    option: o.MethodOptions = None,
    corruption: Corruptions = None,
    severity: o.Severity = 5,
    split: Annotated[str, typer.Option(help="test or validation.")] = "test",
    clouds: Annotated[
        int | None, typer.Option(min=1, help="Score only this many of each set.")
    ] = None,
    stream: Annotated[
        str, typer.Option(help="standard, continual, mixed or correlated.")
    ] = "standard",
    strength: Annotated[float, typer.Option(help="Of the correlated stream, from 0 to 1.")] = 0.9,
    out: Annotated[
        Path | None, typer.Option(help="Keep every cloud's logits in this HDF5 file.")
    ] = None,
    form: o.OutputFormat = None,
    up: o.LayoutUp = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    patches: o.Patches = None,
    heads: o.Heads = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Score a checkpoint and a method on a dataset, clean and corrupted."""
    from pointshift.cli.output import show
    from pointshift.datasets.corrupted import Damage, write_corrupted
    from pointshift.datasets.store import CloudSet
    from pointshift.evaluation import loop
    from pointshift.evaluation.runs import write_run
    from pointshift.evaluation.streams import Stream

    names = list(dict.fromkeys(corruption or [*NAMES, CLEAN]))
    for name in names:
        require("corruption", name, (*NAMES, CLEAN, *PAIRS))
    require("split", split, ("test", "validation"))
    order = Stream(stream, strength, seed, clouds)
    adapter = o.make_adapter(checkpoint, method, option, params, seed, device, patches, heads)
    about = loop.describe(adapter, order) | {"method": method, "checkpoint": str(checkpoint)}

    with _clean_set(source, up, [split]) as (path, scratch):
        clean, known = CloudSet(path, split), adapter.model.card.classes
        if clean.classes != known and not known[0].isdecimal():  # Released files have only numbers.
            raise PointshiftError(
                f"{source}: its classes are not those that {checkpoint} was trained on. "
                "Use `pointshift predict` for other data."
            )
        damage = Damage(adapter.model.architecture.points, seed)
        write_corrupted(
            clean, scratch / "corrupted.h5", [(name, severity) for name in names], damage
        )
        sets = [CloudSet(scratch / "corrupted.h5", set_name(name, severity)) for name in names]
        results = loop.evaluate(adapter, sets, order.episodes([each.labels for each in sets]))
    if out:
        write_run(out, about | {"set_size": len(clean)}, results)

    hits = {
        n: r["logits"].argmax(1) == r["labels"]
        for n, r in zip(names, results.values(), strict=True)
    }
    scores = {name: (len(each), 100 * float(each.mean())) for name, each in hits.items()}
    if len(damaged := [scores[name] for name in names if name != CLEAN]) > 1:
        scores["mean"] = sum(n for n, _ in damaged), sum(each for _, each in damaged) / len(damaged)
    show(
        [{"corruption": c, "samples": n, "accuracy": round(a, 2)} for c, (n, a) in scores.items()],
        form,
    )

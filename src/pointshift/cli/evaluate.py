"""pointshift evaluate, on its own, outside the workflow."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointshift.cli import options as o
from pointshift.cli.corrupt import Corruptions
from pointshift.cli.destinations import check_file
from pointshift.cli.sources import Source, clean_set
from pointshift.corruptions.names import CLEAN, NAMES, PAIRS, set_name
from pointshift.errors import notice, require
from pointshift.progress import say

if TYPE_CHECKING:
    from pointshift.evaluation.runs import Columns


def evaluate(
    checkpoint: o.Checkpoint,
    source: Source,
    method: Annotated[
        list[str] | None,
        typer.Option("--method", "-m", help="The adapter; by default source. Repeatable."),
    ] = None,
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
    points: o.Points = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Score a checkpoint and one or more methods on a dataset, clean and corrupted."""
    from pointshift.evaluation.streams import Stream
    from pointshift.report.names import slug

    names = list(dict.fromkeys(corruption or [*NAMES, CLEAN]))
    for name in names:
        require("corruption", name, (*NAMES, CLEAN, *PAIRS))
    require("split", split, ("test", "validation"))
    order, chosen = (
        Stream(stream, strength, seed, clouds),
        _options(method or ["source"], option, params),
    )
    several = len(chosen) > 1
    outs = {m: out.with_stem(f"{out.stem}-{slug(m)}") if several else out for m in chosen if out}
    for file in outs.values():
        check_file(file, "run", checkpoint, Path(source).expanduser())

    from pointshift.adapters.registry import adapt
    from pointshift.cli.output import show
    from pointshift.datasets.corrupted import write_corrupted
    from pointshift.datasets.damage import Damage
    from pointshift.datasets.store import CloudSet
    from pointshift.evaluation import loop
    from pointshift.evaluation.runs import write_run
    from pointshift.network.checkpoint import load

    model, rows = load(checkpoint, patches=patches, heads=heads, points=points), []
    adapters = {
        m: adapt(model, m, **{"seed": seed, "device": device} | own) for m, own in chosen.items()
    }
    with clean_set(source, up, split) as (path, scratch):
        clean, file = CloudSet(path, split), scratch / "corrupted.h5"
        loop.check_classes(model.card, clean.classes, source)
        taken, trained = clean.about.get("up"), model.card.up
        if (
            path.parent == scratch
            and source != "generated"
            and not up
            and trained not in (None, taken)
        ):
            notice(
                f"{source}: took {taken} for up, as is usual for its layout, but the training "
                f"files had {trained}. Give --up to say which it is."
            )
        damage = Damage(model.architecture.points, seed)
        write_corrupted(clean, file, [(name, severity) for name in names], damage)
        sets = [CloudSet(file, set_name(name, severity)) for name in names]
        for name, adapter in adapters.items():
            about = loop.describe(adapter, order, name, checkpoint, split, len(clean))
            episodes = order.episodes([each.labels for each in sets])
            results = loop.evaluate(adapter, sets, episodes, title=name)
            if name in outs:
                write_run(outs[name], about, results)
            scores = _scores(dict(zip(names, results.values(), strict=True)))
            rows += [({"method": name} if several else {}) | each for each in scores]
    say(f"Accuracy (%) on the {split} split")
    show(rows, form)


def _options(
    methods: list[str], pairs: list[str] | None, params: Path
) -> dict[str, dict[str, Any]]:
    """Each method takes the options that it has."""
    from pointshift.adapters.catalogue import resolve_options
    from pointshift.settings.yaml_text import assignments

    given = assignments(pairs or [])
    takes = {name: resolve_options(name, o.declared(name, params)) for name in methods}
    for key in given:
        known = dict.fromkeys(each for options in takes.values() for each in options)
        require(f"option of {' or '.join(takes)}", key, known)
    return {name: {k: v for k, v in given.items() if k in own} for name, own in takes.items()}


def _scores(results: dict[str, "Columns"]) -> list[dict[str, Any]]:
    hits = {name: each["logits"].argmax(1) == each["labels"] for name, each in results.items()}
    scores = {name: (len(each), 100 * float(each.mean())) for name, each in hits.items()}
    if len(damaged := [each for name, each in scores.items() if name != CLEAN]) > 1:
        scores["mean"] = sum(n for n, _ in damaged), sum(each for _, each in damaged) / len(damaged)
    return [
        {"corruption": c, "samples": n, "accuracy": round(a, 2)} for c, (n, a) in scores.items()
    ]

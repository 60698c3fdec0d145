"""pointshift predict"""

from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointshift.cli import options as o
from pointshift.cli.destinations import check_file
from pointshift.progress import say

if TYPE_CHECKING:
    from pointshift.adapters.adapter import Adapter


def predict(
    checkpoint: o.Checkpoint,
    files: o.Scans,
    method: o.MethodName = "source",
    option: o.MethodOptions = None,
    up: o.ScanUp = None,
    form: o.OutputFormat = None,
    save: Annotated[Path | None, typer.Option(help="Write the adapted model here.")] = None,
    normalise: o.Normalise = True,
    remove_floor: o.RemoveFloor = False,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    training_set: o.TrainingSource = None,
    backbone: o.BackboneName = None,
    classes: o.Classes = None,
    patches: o.Patches = None,
    heads: o.Heads = None,
    points: o.Points = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Classify your own scans, adapting to them on the way."""
    from pointshift.settings.yaml_text import assignments

    o.declared(method, params)
    chosen = {"seed": seed, "device": device} | assignments(option or [])
    if save:
        check_file(save, "checkpoint", checkpoint, *files)

    from pointshift.cli.output import show
    from pointshift.cli.scans import Scans, adapter_for
    from pointshift.evaluation.feeding import answers
    from pointshift.evaluation.scores import confidence

    model = o.network(
        checkpoint, backbone, params, patches=patches, heads=heads, points=points, classes=classes
    )
    adapter = adapter_for(model, method, chosen, training_set)
    scans, results = Scans(files, model, up, seed), dict[int, dict[str, Any]]()
    places, clouds = tee(scans.stream("predicting", normalise=normalise, remove_floor=remove_floor))
    for logits, _ in answers(adapter, (cloud for _, cloud in clouds)):
        found = zip(logits.argmax(1), confidence(logits.numpy()), places, strict=False)
        for best, chance, (place, _) in found:
            row = {"file": scans.listed[place].name, "class": model.card.classes[best]}
            results[place] = row | {"confidence": round(float(chance), 4)}
    show([results[place] for place in sorted(results)], form, ["file", "class", "confidence"])
    if save and results:
        _save(adapter, method, save)
    if scans.failed:
        raise typer.Exit(2)


def _save(adapter: "Adapter", method: str, path: Path) -> None:
    from pointshift.network.weights.checkpoint import save

    adapter.model.card.origin += f", adapted by {method}"
    save(adapter.model, path)
    say(f"Saved {path}")

"""pointshift predict"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointshift.cli import options as o
from pointshift.cli.destinations import check_file
from pointshift.errors import PointshiftError, notice
from pointshift.progress import say, track
from pointshift.seeds import generator_for

if TYPE_CHECKING:
    from pointshift.adapters.base import Adapter

HDF5 = (".h5", ".hdf5")


def predict(
    checkpoint: o.Checkpoint,
    files: Annotated[list[Path], typer.Argument(help="Clouds, meshes, folders or HDF5 sets.")],
    method: o.MethodName = "source",
    option: o.MethodOptions = None,
    up: Annotated[
        o.Up | None,
        typer.Option(help="The axis that points up. By default as in the training files."),
    ] = None,
    form: o.OutputFormat = None,
    save: Annotated[Path | None, typer.Option(help="Write the adapted model here.")] = None,
    normalise: Annotated[bool, typer.Option(help="Centre and scale as in training.")] = True,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    training_set: Annotated[
        str | None, typer.Option(help="The checkpoint's dataset, for a method that studies it.")
    ] = None,
    backbone: o.BackboneName = None,
    patches: o.Patches = None,
    heads: o.Heads = None,
    points: o.Points = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Classify your own scans, adapting to them on the way."""
    from pointshift.settings.yaml_text import assignments

    needs_batch = "batch" in o.declared(method, params).needs
    chosen = {"seed": seed, "device": device} | assignments(option or [])
    if save:
        check_file(save, "checkpoint", checkpoint, *files)

    from pointshift.adapters.cautions import SMALL_BATCH
    from pointshift.cli.output import show
    from pointshift.evaluation.scores import confidence

    model = o.network(checkpoint, backbone, params, patches=patches, heads=heads, points=points)
    adapter = _adapter(model, method, chosen, training_set)
    failures: list[PointshiftError] = []

    def report(error: PointshiftError) -> None:
        failures.append(error)
        say(f"error: {error}")

    listed = []
    for path in files:
        try:
            listed += _listing(path, seed, report)
        except PointshiftError as error:
            report(error)

    trained_up = adapter.model.card.up
    axes = [up or ("y" if in_hdf5 else trained_up or "y") for _, _, in_hdf5 in listed]
    for axis in sorted(set(axes)) if not up else ():
        why = "as in the training files" if axis == trained_up else "by default"
        say(f"Taking {axis} for up, {why}. If another axis is up, give --up.")

    def clouds() -> Iterator[tuple[int, Any]]:
        # Files come sorted, often by class, and batch statistics need a mixture.
        order = generator_for("predict", seed).permutation(len(listed))
        for place in track(order, "predicting", len(order)):
            name, read, _ = listed[place]
            try:
                yield place, _fitted(read(), name, adapter, axes[place], normalise, seed)
            except PointshiftError as error:
                report(error)

    results, stream = dict[int, dict[str, Any]](), clouds()
    batch = list(islice(stream, adapter.batch_size))
    while batch:
        following = list(islice(stream, adapter.batch_size))
        # A last few would make a poor batch of their own, so they borrow from the one before.
        short = needs_batch and 0 < len(following) < min(SMALL_BATCH, len(batch))
        logits = adapter([cloud for _, cloud in batch]).numpy()
        for (place, _), best, sure in zip(batch, logits.argmax(1), confidence(logits), strict=True):
            row = {"file": listed[place][0], "class": adapter.model.card.classes[best]}
            results.setdefault(place, row | {"confidence": round(float(sure), 4)})
        batch = following + batch[len(following) :] if short else following
    show([results[place] for place in sorted(results)], form, ["file", "class", "confidence"])
    if save and results:
        _save(adapter, method, save)
    if failures:
        raise typer.Exit(2)


def _adapter(model: Any, method: str, options: dict[str, Any], studied: str | None) -> "Adapter":
    from pointshift.adapters.registry import adapt
    from pointshift.datasets.preparation import Preparation
    from pointshift.datasets.sources import clean_set
    from pointshift.datasets.store import CloudSet
    from pointshift.evaluation.classes import check_classes

    if not studied:
        return adapt(model, method, **options)
    with clean_set(studied, Preparation(up=model.card.up, splits=("train",))) as (path, _):
        clouds = CloudSet(path, "train")
        check_classes(model.card.classes, clouds.classes, studied)
        return adapt(model, method, training_set=(clouds, clouds.labels), **options)


def _listing(path: Path, seed: int, report: Any) -> list[tuple[str, Any, bool]]:
    """Each cloud's name, a function that reads it, and whether it is in an HDF5 set."""
    from pointshift.datasets.loose import clouds_in
    from pointshift.formats import SUFFIXES, read_cloud

    found: list[tuple[str, Any, bool]] = []
    for file in o.files_in(path, SUFFIXES + HDF5):
        if file.suffix.lower() not in HDF5:
            found.append((str(file), partial(read_cloud, file, seed=seed), False))
            continue
        try:
            found += [(*each, True) for each in clouds_in(file)]
        except PointshiftError as error:
            report(error)
    return found


def _fitted(points: Any, name: str, adapter: "Adapter", up: str, normalise: bool, seed: int) -> Any:
    """The cloud as the network met clouds in training."""
    from pointshift.datasets.prepare import STORED_POINTS
    from pointshift.formats.missing import without_strays
    from pointshift.geometry.frames import to_sphere, to_y_up
    from pointshift.geometry.kernels import thin
    from pointshift.geometry.shapes import checked_cloud, in_range

    model, rng = adapter.model, generator_for("thinning", seed)
    cloud = checked_cloud(without_strays(points, name), name, model.fewest_points)
    cloud = thin(cloud, max(model.architecture.points, STORED_POINTS * model.resamples), rng)
    cloud = to_sphere(cloud, adapter.model.card.radius) if normalise else cloud
    return in_range(checked_cloud(to_y_up(cloud, up), name), name).astype("float32")


def _save(adapter: "Adapter", method: str, path: Path) -> None:
    from pointshift.network.checkpoint import save

    if adapter.episodic or adapter.statistics() == "batch statistics":
        notice(
            f"Not all that {method} does is in the weights, so {path} alone will predict otherwise."
        )
    adapter.model.card.origin += f", adapted by {method}"
    save(adapter.model, path)
    say(f"Saved {path}")

"""pointshift predict"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointshift.cli import options as o
from pointshift.errors import PointshiftError, notice
from pointshift.progress import say, track
from pointshift.seeds import generator_for

if TYPE_CHECKING:
    from pointshift.adapters.base import Adapter

HDF5 = (".h5", ".hdf5")
SMALL_BATCH = 8


def predict(
    checkpoint: o.Checkpoint,
    files: Annotated[list[Path], typer.Argument(help="Clouds, meshes, folders or HDF5 sets.")],
    method: o.MethodName = "source",
    option: o.MethodOptions = None,
    up: o.UpAxis = o.Up.y,
    form: o.OutputFormat = None,
    save: Annotated[Path | None, typer.Option(help="Write the adapted model here.")] = None,
    normalise: Annotated[bool, typer.Option(help="Centre and scale as in training.")] = True,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    patches: o.Patches = None,
    heads: o.Heads = None,
    params: o.Params = Path("params.yaml"),
) -> None:
    """Classify your own scans, adapting to them on the way."""
    from pointshift.adapters.catalogue import find_method
    from pointshift.cli.output import show
    from pointshift.evaluation.scores import confidence

    if save and save.resolve() == checkpoint.resolve():
        raise PointshiftError(f"{save}: is the checkpoint itself. Save under another name.")
    adapter = o.make_adapter(checkpoint, method, option, params, seed, device, patches, heads)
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

    def clouds() -> Iterator[tuple[int, Any]]:
        # Files come sorted, often by class, and batch statistics need a mixture.
        order = generator_for("predict", seed).permutation(len(listed))
        for place in track(order, "predicting", len(order)):
            name, read = listed[place]
            try:
                yield place, _fitted(read(), name, adapter, up, normalise, seed)
            except PointshiftError as error:
                report(error)

    results, stream = dict[int, dict[str, Any]](), clouds()
    batch = list(islice(stream, adapter.batch_size))
    needs_batch = "batch" in find_method(method).needs
    if needs_batch and 0 < len(batch) < SMALL_BATCH:
        notice(
            f"{method} relies on batch statistics, and {len(batch)} clouds are too few for them. "
            f"Give it {SMALL_BATCH} or more, or use restore, which takes one at a time."
        )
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


def _listing(path: Path, seed: int, report: Any) -> list[tuple[str, Any]]:
    """Each cloud's name, and a function that reads it."""
    from pointshift.datasets.loose import clouds_in
    from pointshift.formats import SUFFIXES, read_cloud

    found: list[tuple[str, Any]] = []
    for file in o.files_in(path, SUFFIXES + HDF5):
        if file.suffix.lower() not in HDF5:
            found.append((str(file), partial(read_cloud, file, seed=seed)))
            continue
        try:
            found += clouds_in(file)
        except PointshiftError as error:
            report(error)
    return found


def _fitted(points: Any, name: str, adapter: "Adapter", up: str, normalise: bool, seed: int) -> Any:
    """The cloud as the network met clouds in training."""
    from pointshift.datasets.prepare import STORED_POINTS
    from pointshift.geometry.frames import to_sphere, to_y_up
    from pointshift.geometry.kernels import thin
    from pointshift.geometry.shapes import checked_cloud

    size, rng = adapter.model.architecture, generator_for("thinning", seed)
    cloud = thin(checked_cloud(points, name, size.patch_size), max(STORED_POINTS, size.points), rng)
    cloud = to_sphere(cloud, adapter.model.card.radius) if normalise else cloud
    return checked_cloud(to_y_up(cloud, up).astype("float32"), name)


def _save(adapter: "Adapter", method: str, path: Path) -> None:
    from pointshift.network.checkpoint import save

    if adapter.episodic or adapter.statistics() == "batch statistics":
        notice(
            f"Not all that {method} does is in the weights, so {path} alone will predict otherwise."
        )
    adapter.model.card.origin += f", adapted by {method}"
    save(adapter.model, path)
    say(f"Saved {path}")

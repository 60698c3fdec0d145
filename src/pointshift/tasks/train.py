"""Train a checkpoint."""

from pointshift.datasets.store import CloudSet
from pointshift.network.snapshots import Snapshots
from pointshift.network.weights.checkpoint import load_as, save
from pointshift.pipeline.orders import Train
from pointshift.tasks.context import JobContext
from pointshift.training.loop import train


def run(order: Train, place: JobContext) -> None:
    start = load_as(order.start.path, order.architecture) if order.start else None
    with Snapshots(place.state_file, place.snapshot_seconds).guard() as snapshots:
        model = train(
            CloudSet(order.clean.path, "train"),
            order.architecture,
            order.recipe,
            validation=CloudSet(order.clean.path, "validation"),
            start=start,
            device=place.device,
            snapshots=snapshots,
        )
        model.card.options = order.options
        save(model, place.target)

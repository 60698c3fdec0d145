"""Make a checkpoint of ours from released weights, adding what those do not store."""

from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError
from pointshift.evaluation.classes import check_classes
from pointshift.network.weights.checkpoint import load_as, save
from pointshift.pipeline.orders import Convert
from pointshift.tasks.context import JobContext
from pointshift.training.feed import Feed
from pointshift.training.loop import finish


def run(order: Convert, place: JobContext) -> None:
    given, weights = order.architecture, order.weights.path
    model = load_as(weights, given)
    clouds = CloudSet(order.clean.path, "train") if order.clean else None
    card, classes = model.card, clouds.classes if clouds else list(order.classes)
    if len(card.classes) != len(classes):
        raise PointshiftError(
            f"{weights}: has {len(card.classes)} classes, and its dataset has {len(classes)}. "
            "Check which file has which name."
        )
    check_classes(card.classes, classes, weights)
    card.classes, card.objective, card.options = classes, order.objective, order.options
    if clouds:
        finish(model, Feed(clouds, given.points))
    save(model, place.target)

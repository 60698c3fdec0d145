"""Turn a source into a clean set."""

from pointshift.datasets.prepare import prepare
from pointshift.pipeline.orders import Prepare
from pointshift.tasks.workplace import Workplace


def run(order: Prepare, place: Workplace) -> None:
    prepare(order.source.path if order.source else None, place.target, order.how)

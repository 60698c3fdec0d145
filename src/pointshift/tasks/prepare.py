"""Turn a source into a clean set."""

from pointshift.datasets.prepare import prepare
from pointshift.pipeline.orders import Prepare
from pointshift.tasks.context import JobContext


def run(order: Prepare, place: JobContext) -> None:
    prepare(order.source.path if order.source else None, place.target, order.how)

"""Take corrupted sets from the arrays that others made."""

from pointshift.datasets.arrays import import_arrays
from pointshift.datasets.store import CloudSet
from pointshift.pipeline.orders import ImportArrays
from pointshift.tasks.context import JobContext


def run(order: ImportArrays, place: JobContext) -> None:
    classes = CloudSet(order.clean.path, "test").classes if order.clean else list(order.classes)
    import_arrays(order.arrays.path, place.target, order.sets, classes)

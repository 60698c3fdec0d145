"""Take corrupted sets from arrays in the `modelnet40_c/` layout."""

from pointshift.datasets.arrays import import_arrays
from pointshift.datasets.store import CloudSet
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    classes = CloudSet(job.input("clean"), "train").classes
    import_arrays(job.input("arrays"), job.target, job.settings["sets"], classes)

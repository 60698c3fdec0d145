"""Turn a source into a clean set."""

from pointshift.datasets.prepare import Preparation, prepare
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    source = job.input("source") if job.inputs else None
    prepare(source, job.target, Preparation(**job.settings["how"]))

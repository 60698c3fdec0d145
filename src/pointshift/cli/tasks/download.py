"""Fetch a source into the cache."""

from pointshift.datasets.download import Mirror, download
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    download([Mirror(**each) for each in job.hints["mirrors"]], job.target)

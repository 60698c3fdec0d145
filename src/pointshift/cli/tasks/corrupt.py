"""Corrupt a split of a clean set."""

from pointshift.datasets.corrupted import Damage, write_corrupted
from pointshift.datasets.store import CloudSet
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    clean = CloudSet(job.input("clean"), job.settings["split"])
    write_corrupted(clean, job.target, job.settings["sets"], Damage(**job.settings["damage"]))

"""Corrupt a split of a clean set."""

import os

from pointshift.datasets.corrupted import Damage, write_corrupted
from pointshift.datasets.store import CloudSet
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    clean = CloudSet(job.input("clean"), job.settings["split"])
    workers = int(os.environ.get("OMP_NUM_THREADS", 1))  # Snakemake's grant of threads
    damage = Damage(**job.settings["damage"])
    write_corrupted(clean, job.target, job.settings["sets"], damage, workers)

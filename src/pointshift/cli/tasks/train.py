"""Train a checkpoint."""

from pointshift.datasets.store import CloudSet
from pointshift.network.checkpoint import load, save
from pointshift.network.config import Architecture
from pointshift.network.snapshots import Snapshots
from pointshift.pipeline.jobs import Job
from pointshift.training.loop import train
from pointshift.training.recipe import Recipe


def run(job: Job) -> None:
    size = Architecture(**job.settings["network"])
    with Snapshots(job.state_file, job.hints["snapshot_seconds"]).guard() as snapshots:
        model = train(
            CloudSet(job.input("clean"), "train"),
            size,
            Recipe(job.settings["objective"], **job.settings["recipe"]),
            validation=CloudSet(job.input("clean"), "validation"),
            start=load(job.input("start"), heads=size.heads) if "start" in job.inputs else None,
            device=job.hints["device"],
            snapshots=snapshots,
        )
        model.card.options = job.hints["options"]
        save(model, job.target)

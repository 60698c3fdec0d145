"""Make a checkpoint of ours from released weights, adding what those do not store."""

from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError
from pointshift.network.checkpoint import load, save
from pointshift.network.config import Architecture
from pointshift.network.devices import choose_device
from pointshift.pipeline.jobs import Job
from pointshift.training.feed import Feed
from pointshift.training.loop import finish


def run(job: Job) -> None:
    size, clouds = Architecture(**job.settings["network"]), CloudSet(job.input("clean"), "train")
    model = load(job.input("weights"), patches=size.patches, heads=size.heads)
    if model.architecture.classes != len(clouds.classes):
        raise PointshiftError(
            f"{job.input('weights')}: has {model.architecture.classes} classes, and its dataset "
            f"has {len(clouds.classes)}. Check which file has which name."
        )
    feed, card = Feed(clouds, model.architecture.points), model.card
    card.classes, card.radius = clouds.classes, feed.radius
    card.objective, card.options = job.settings["objective"], job.hints["options"]
    finish(model.to(choose_device(job.hints["device"])), feed)
    save(model, job.target)

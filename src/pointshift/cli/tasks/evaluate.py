"""Run one method over corrupted sets."""

import numpy as np

from pointshift.adapters.registry import adapter_class
from pointshift.datasets.store import CloudSet
from pointshift.evaluation.loop import describe, evaluate
from pointshift.evaluation.runs import write_run
from pointshift.evaluation.streams import Stream, showcase
from pointshift.network.checkpoint import load
from pointshift.network.snapshots import Snapshots
from pointshift.pipeline.jobs import Job


def run(job: Job) -> None:
    settings, stream = job.settings, Stream(**job.settings["stream"])
    options = settings["options"] | {"seed": stream.seed, "device": job.hints["device"]}
    adapter = adapter_class(job.hints["module"])(load(job.input("checkpoint")), options)
    sets = [CloudSet(job.input(name), name) for name in settings["sets"]]
    episodes = stream.episodes([each.labels for each in sets])
    if name := settings["showcase"]:
        episodes = [
            np.array([[i, showcase(s.labels, s.classes, name)]]) for i, s in enumerate(sets)
        ]
    about = describe(adapter, stream) | {"method": settings["method"]}
    about |= {"checkpoint": job.inputs["checkpoint"], "set_size": len(sets[0])}
    with Snapshots(job.state_file, job.hints["snapshot_seconds"]).guard() as snapshots:
        write_run(job.target, about, evaluate(adapter, sets, episodes, snapshots, job.name))

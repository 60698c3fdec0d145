"""Time the methods of one experiment against each other, and measure their memory."""

from typing import Any

import numpy as np
import torch

from pointshift.adapters.base import Adapter
from pointshift.adapters.registry import adapter_class
from pointshift.datasets.store import CloudSet
from pointshift.evaluation import timing
from pointshift.evaluation.loop import device_name
from pointshift.evaluation.runs import write_run
from pointshift.network.checkpoint import load
from pointshift.network.devices import choose_device
from pointshift.pipeline.jobs import Job
from pointshift.progress import track

ROUNDS = 5


def run(job: Job) -> None:
    settings, source = job.settings, CloudSet(job.input("clouds"), job.settings["set"])
    clouds = [source[i] for i in range(min(len(source), 128))]
    device = choose_device(job.hints["device"])

    def adapter_for(entry: dict[str, Any], module: str) -> Adapter:
        options = entry["options"] | {"seed": 0, "device": str(device)}
        return adapter_class(module)(load(job.input(entry["objective"])), options)

    # A CPU's speed drifts, so the methods take turns. On a GPU they would not all fit at once.
    entries = list(zip(settings["entries"], job.hints["modules"], strict=True))
    groups = [entries] if device.type == "cpu" else [[each] for each in entries]
    speeds: list[float] = []
    peaks: list[int] = []
    for group in track(groups, job.name, len(groups)):
        adapters = [adapter_for(*each) for each in group]
        fed = [timing.feeding(each, clouds, settings["single"]) for each in adapters]
        works = {number: work for number, (work, _) in enumerate(fed)}
        taken = timing.interleaved(works, device, ROUNDS, settings["seconds"] / ROUNDS)
        speeds += [count / taken[number] for number, (_, count) in enumerate(fed)]
        peaks += map(timing.footprint, adapters, works.values())
    about = {"device": device_name(device), "threads": torch.get_num_threads()}
    columns = {"clouds_per_second": np.array(speeds), "peak_bytes": np.array(peaks)}
    write_run(job.target, about, {"timings": columns})

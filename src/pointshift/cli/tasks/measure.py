"""Time the methods of one experiment against each other, and measure their memory."""

import numpy as np
import torch

from pointshift.adapters.registry import adapter_class
from pointshift.datasets.store import CloudSet
from pointshift.evaluation import timing
from pointshift.evaluation.loop import device_name
from pointshift.evaluation.runs import write_run
from pointshift.network.checkpoint import load
from pointshift.pipeline.jobs import Job
from pointshift.progress import track

ROUNDS = 3


def run(job: Job) -> None:
    settings, source = job.settings, CloudSet(job.input("clouds"), job.settings["set"])
    clouds = [source[i] for i in range(min(len(source), 128))]
    speeds, peaks = [], []
    # One adapter at a time: all of them together would not fit a GPU at full size.
    entries = list(zip(settings["entries"], job.hints["modules"], strict=True))
    for entry, module in track(entries, job.name, len(entries)):
        options = entry["options"] | {"seed": 0, "device": job.hints["device"]}
        adapter = adapter_class(module)(load(job.input(entry["objective"])), options)
        work, count = timing.feeding(adapter, clouds, settings["single"])
        taken = timing.interleaved({0: work}, adapter.device, ROUNDS, settings["seconds"] / ROUNDS)
        speeds.append(count / taken[0])
        peaks.append(timing.footprint(adapter, work))
    about = {"device": device_name(adapter.device), "threads": torch.get_num_threads()}
    columns = {"clouds_per_second": np.array(speeds), "peak_bytes": np.array(peaks)}
    write_run(job.target, about, {"timings": columns})

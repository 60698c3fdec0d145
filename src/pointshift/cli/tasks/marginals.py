"""Compute the densities that the `marginals` view draws."""

from itertools import product

import torch

from pointshift.datasets.store import CloudSet
from pointshift.evaluation import marginals
from pointshift.evaluation.runs import write_run
from pointshift.network.checkpoint import load
from pointshift.pipeline.jobs import Job
from pointshift.progress import track
from pointshift.seeds import generator_for

HELD = {"tokens": 256, "features": 768}  # while the other is swept, as in the supplement


def run(job: Job) -> None:
    grid = job.settings["grid"]
    cases = [
        *product(grid, grid),
        *product(grid, [HELD["features"]]),
        *product([HELD["tokens"]], grid),
    ]
    curves = {
        f"{b}x{d}": marginals.of_mix(b, d) for b, d in track(sorted(set(cases)), job.name, None)
    }
    source = CloudSet(job.input("clean"), job.settings["split"])
    rows = generator_for("marginals").permutation(len(source))[:64]
    layers = marginals.of_network(
        load(job.input("checkpoint")), [torch.tensor(source[i]) for i in rows]
    )
    curves |= {f"layer{number}": each for number, each in layers.items()}
    write_run(job.target, {"grid": grid, "held": HELD, "layers": list(layers)}, curves)

"""The half of against_pytorch3d.py that runs in pytorch3d's environment, on Python 3.9.

Results come through our back end's wrappers. Times are of pytorch3d's own calls, bare.
"""

import runpy
import statistics
import sys
import timeit

import numpy as np
import torch
from pytorch3d.loss import chamfer_distance
from pytorch3d.ops import knn_points, sample_farthest_points

wrappers, exchange = runpy.run_path(sys.argv[1]), sys.argv[2]
torch.set_num_threads(int(sys.argv[3]))
t = {name: torch.from_numpy(each) for name, each in np.load(exchange).items()}
moving = t["a"].clone().requires_grad_()

results = {
    "FPS 2048 to 1024": wrappers["farthest_points"](t["dense"], 1024),
    "FPS 1024 to 64": wrappers["farthest_points"](t["clouds"], 64),
    "FPS of duplicates": wrappers["farthest_points"](t["repeats"], 1024),
    "32 neighbours": wrappers["nearest"](t["clouds"], t["centres"], 32),
    "Chamfer": wrappers["chamfer"](t["a"], t["b"]),
    "Chamfer and gradient": torch.autograd.grad(wrappers["chamfer"](moving, t["b"]).sum(), moving)[
        0
    ],
}
torch.testing.assert_close(
    results["Chamfer"], chamfer_distance(t["a"], t["b"], batch_reduction=None)[0]
)

for name, work in {
    "FPS 2048 to 1024": lambda: sample_farthest_points(t["dense"], K=1024),
    "FPS 1024 to 64": lambda: sample_farthest_points(t["clouds"], K=64),
    "32 neighbours": lambda: knn_points(t["centres"], t["clouds"], K=32),
    "Chamfer": lambda: chamfer_distance(t["a"], t["b"]),
    "Chamfer and gradient": lambda: torch.autograd.grad(
        chamfer_distance(moving, t["b"])[0], moving
    ),
}.items():
    results[f"{name} seconds"] = statistics.median(timeit.repeat(work, number=1, repeat=9))
np.savez(exchange, **{name: np.asarray(each) for name, each in results.items()})

"""A user's program: each call that version 0.1's manual names. It prints what they give.

It has the two changes that CHANGELOG.md asks of such a program.
"""

import json
import sys

import numpy as np

import pointshift as ps
from pointshift.formats.write import write_cloud
from pointshift.network.norms import norm_parameters

model = ps.load(sys.argv[1], patches=None, heads=None)
write_cloud("scan.ply", np.random.default_rng(0).uniform(-0.5, 0.5, (300, 3)))
cloud = ps.read_cloud("scan.ply", count=2048, seed=0)
clouds = [ps.corrupt(cloud, "shear", severity=5, seed=0, count=200, index=i) for i in range(8)]
ps.register("flip", "examples/flip.py", options={"weight": 0.5})


@ps.register("scaled", options={"gain": 2.0})
class Scaled(ps.Adapter):
    def setup(self):
        for _, parameter in norm_parameters(self.model):
            parameter *= self.options.gain

    def classify(self, batch):
        return self.model(batch) / self.model.architecture.patches


found = {}
for method, options in {
    "flip": {},
    "scaled": {},
    "ln-tta": {"gain": "simple"},
    "dua": {"views": 4, "mask_ratio": 0.9, "stochastic": False},
    "svwa": {"views": 2},
    "restore": {},
}.items():
    adapter = ps.adapt(model, method, seed=0, device="cpu", **options)
    found[method] = adapter(clouds).tolist()
    adapter.reset()
ps.save(adapter.model, "saved.safetensors")
print(json.dumps(found))

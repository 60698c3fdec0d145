"""A method of one's own: batch statistics, and a vote with each cloud's mirror image.

Declare it in params.yaml, and it gets a row in each of those tables:

    methods:
      flip:
        module: examples/flip.py
        options: {weight: 0.5, batch_size: 32}
        needs: [batch]
        requires: patches
        experiments: [main, leaderboard]
"""

import torch

import pointshift as ps
from pointshift.geometry.patches import Patches
from pointshift.network.norms import use_batch_statistics


class Flip(ps.Adapter):
    def setup(self):
        # self.model is a frozen copy. This runs again, on a fresh copy, at every reset.
        use_batch_statistics(self.model)

    def classify(self, batch):
        # batch.points is (B, patches, 32, 3), each patch minus its centre in batch.centres.
        mirror = torch.tensor([-1.0, 1.0, 1.0], device=self.device)
        mirrored = Patches(batch.points * mirror, batch.centres * mirror)
        return torch.lerp(self.model(batch), self.model(mirrored), self.options.weight)

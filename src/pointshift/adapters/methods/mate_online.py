"""MATE-Online: a step on every `stride`-th cloud. The weights and the optimiser carry on."""

from itertools import pairwise

import torch
from torch import Tensor

from pointshift.adapters.methods.mate import MATE
from pointshift.geometry.patches import Patches


class MATEOnline(MATE):
    def classify(self, batch: Patches) -> Tensor:
        count, stride, logits = len(batch.points), self.options.stride, []
        stepping = range(-self.seen % stride, count, stride)
        # The weights hold still between steps, so the clouds in between go as one batch.
        for start, stop in pairwise(sorted({0, *stepping, count})):
            if start in stepping:
                with self.seeded(self.seen + start):
                    for _ in range(self.options.steps):
                        self.step(*batch.rows(start, start + 1), *self.masks())
            logits.append(self.predict(batch.rows(start, stop)))
        return torch.cat(logits)

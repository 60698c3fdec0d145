"""SVWA (Bahri et al., WACV 2025): a TENT step on each of several samplings, averaged."""

import torch
from torch import Tensor

from pointshift.adapters.tent import Tent
from pointshift.geometry.patches import Patches


class SamplingVariation(Tent):
    takes_any_module = False

    def prepare(self, clouds: list[Tensor]) -> list[Patches]:
        """The batch as it is, then its views. FPS starts at index 0, so a roll moves its start."""
        views = [
            [cloud.roll(-int(torch.randint(len(cloud), ())), 0) for cloud in clouds]
            for _ in range(self.options.views)
        ]
        return [Tent.prepare(self, each) for each in (clouds, *views)]

    def classify(self, batch: list[Patches]) -> Tensor:
        plain, *views = batch
        start, ends = [each.clone() for each in self.moving], []
        for view in views:
            torch._foreach_copy_(self.moving, start)
            for _ in range(self.options.steps):
                self.step(view)
            ends.append([each.clone() for each in self.moving])
        # The optimiser's moments are averaged with the weights, so that it can carry on.
        torch._foreach_copy_(self.moving, [torch.stack(e).mean(0) for e in zip(*ends, strict=True)])
        return self.finish(plain)

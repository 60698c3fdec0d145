"""SVWA (Bahri et al., WACV 2025): a TENT step on each of several samplings, averaged.

Where the order of the points makes no difference to the network, a view has half of them.
"""

import math
from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.methods.tent import Tent
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import resample


class SVWA(Tent):
    moves_points = keeps_size = True

    def prepare(self, clouds: list[Tensor]) -> list[Any]:
        """The batch as it is, then its views. FPS starts at index 0, so a roll moves its start."""
        views = [
            [cloud.roll(-int(torch.randint(len(cloud), ())), 0) for cloud in clouds]
            for _ in range(self.options.views)
        ]
        return [Tent.prepare(self, clouds), *map(self._grouped, views)]

    def _grouped(self, view: list[Tensor]) -> Any:
        network, count = self.backbone, self.options.view_points
        if 0 < count < network.fewest_points:
            raise PointshiftError(
                f"svwa's view_points of {count} are too few for this network. Give "
                f"{network.fewest_points} or more."
            )
        if not count and network.orderless:
            dense = min(max(map(len, view)), network.architecture.points or math.inf)
            count = max(int(dense) // 2, network.fewest_points)
        if not count:
            return Tent.prepare(self, view)
        return network.group([resample(c[None], count, "keep", network.geometry)[0] for c in view])

    def classify(self, batch: list[Any]) -> Tensor:
        plain, *views = batch
        start, ends = [each.clone() for each in self.moving], []
        for view in views:
            if not self.options.chained:
                torch._foreach_copy_(self.moving, start)
            for _ in range(self.options.steps):
                self.step(view)
            ends.append([each.clone() for each in self.moving])
        # The optimiser's moments are averaged with the weights, so that it can carry on.
        torch._foreach_copy_(self.moving, [torch.stack(e).mean(0) for e in zip(*ends, strict=True)])
        return self.finish(plain)

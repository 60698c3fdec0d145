"""SVWA (Bahri et al., WACV 2025): a TENT step on each of several samplings, averaged."""

import torch
from torch import Tensor

from pointshift.adapters.tent import Tent
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import Patches, resample


class SamplingVariation(Tent):
    takes_any_module = False

    def prepare(self, clouds: list[Tensor]) -> list[Patches]:
        """The batch as it is, then its views. FPS starts at index 0, so a roll moves its start."""
        views = [
            [cloud.roll(-int(torch.randint(len(cloud), ())), 0) for cloud in clouds]
            for _ in range(self.options.views)
        ]
        return [Tent.prepare(self, clouds), *map(self._grouped, views)]

    def rescales(self) -> bool:
        return self.options.clean

    def _grouped(self, view: list[Tensor]) -> Patches:
        if not (count := self.options.view_points):
            return Tent.prepare(self, view)
        if count < self.model.architecture.patch_size:
            raise PointshiftError(f"svwa's view_points of {count} cannot fill a patch. Raise it.")
        thinned = [resample(cloud[None], count, "keep", self.model.geometry)[0] for cloud in view]
        return self.model.group(thinned)

    def classify(self, batch: list[Patches]) -> Tensor:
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

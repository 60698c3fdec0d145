"""DUA (Mirza et al., CVPR 2022): let BatchNorm's stored statistics drift towards the stream's.

The k-th cloud passes as many views, at momentum  momentum × decay^k + floor. The views are whole,
and differ by dropout and stochastic depth, unless `mask_ratio` hides patches of them.
"""

import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.geometry.patches import Patches
from pointshift.network.model import draw_masks
from pointshift.network.norms import batch_norms


class Dua(Adapter):
    def setup(self) -> None:
        options = self.options
        # One view, or equal ones, give the classifier no spread to measure.
        varied = options.views > 1 and (options.mask_ratio or options.stochastic)
        self.norms = batch_norms(self.model if varied else self.model.embed)

    def classify(self, batch: Patches) -> Tensor:
        logits = []
        for i in range(len(batch.points)):
            cloud, k = batch.rows(i, i + 1), self.seen + i + 1
            with self.seeded(k), self.adapting():
                self._update(cloud, k)
            logits.append(self.model(cloud))
        return torch.cat(logits)

    def _update(self, cloud: Patches, k: int) -> None:
        model, options = self.model, self.options
        momentum = options.momentum * options.momentum_decay**k + options.momentum_floor
        for norm in self.norms:
            norm.training, norm.momentum = True, momentum
        for _ in range(options.steps):
            visible = self._visible()
            tokens = model.embed(cloud.points, copies=options.views)
            model.classifier(
                model.pool(model.encode(tokens, model.position(cloud.centres), visible))
            )
        for norm in self.norms:
            norm.training = False

    def _visible(self) -> Tensor:
        """The patches (views, V) that each view shows."""
        views, patches = self.options.views, self.model.architecture.patches
        if self.options.mask_ratio:
            return draw_masks(views, patches, self.options.mask_ratio, self.device)[0]
        return torch.arange(patches, device=self.device).repeat(views, 1)

    def statistics(self) -> str:
        return "running statistics" if self.norms else "stored statistics"

    def state(self) -> dict[str, Tensor]:
        return {}

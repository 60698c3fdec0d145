"""DUA (Mirza et al., CVPR 2022): let BatchNorm's stored statistics drift towards the stream's.

The k-th cloud passes as many views, at momentum  momentum × decay^k + floor. The views are whole,
and differ by dropout and stochastic depth, unless `mask_ratio` hides patches of them.
A network with no patches has nothing to vary: its cloud passes once, and moves the layers that
pool over its points.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.adapters.cautions import of_statistics
from pointshift.errors import PointshiftError
from pointshift.geometry.patches import Patches
from pointshift.network.model import draw_masks
from pointshift.network.norms import batch_norms, unless_single_row


class Dua(Adapter):
    def setup(self) -> None:
        options, self.patched = self.options, self.backbone.architecture.level == "tokens"
        if options.mask_ratio and not self.patched:
            raise PointshiftError("this network has no patches for dua to mask. Set mask_ratio=0.")
        # One view, or equal ones, give the classifier no spread to measure.
        varied = options.views > 1 and (options.mask_ratio or options.stochastic)
        self.norms = batch_norms(self.model.embed if self.patched and not varied else self.model)
        of_statistics(self.norms)

    def classify(self, batch: Any) -> Tensor:
        logits = []
        for k, cloud in enumerate(self.backbone.singles(batch), self.seen + 1):
            with self.seeded(k), self.adapting():
                self._update(cloud, k)
            logits.append(self.backbone(cloud))
        return torch.cat(logits)

    def _update(self, cloud: Any, k: int) -> None:
        options = self.options
        momentum = options.momentum * options.momentum_decay**k + options.momentum_floor
        with ExitStack() as hooks:
            for norm in self.norms:
                norm.training, norm.momentum = True, momentum
                hooks.enter_context(norm.register_forward_pre_hook(unless_single_row))
            for _ in range(options.steps):
                (self._pass_views if self.patched else self.backbone)(cloud)
        for norm in self.norms:
            norm.training = False

    def _pass_views(self, cloud: Patches) -> None:
        model, visible = self.model, self._visible()
        tokens = model.embed(cloud.points, copies=self.options.views)
        model.classifier(model.pool(model.encode(tokens, model.position(cloud.centres), visible)))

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

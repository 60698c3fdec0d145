"""DUA (Mirza et al., CVPR 2022): let BatchNorm's source statistics drift towards the stream's.

The k-th cloud passes as many views, at momentum  momentum × decay^k + floor. The views are whole,
and differ by dropout and stochastic depth, unless `mask_ratio` hides patches of them.
A network with no patches has nothing to vary: its cloud passes once, and moves the layers that
pool over its points.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.methods.learning import mention_no_batch_norm
from pointshift.adapters.protocol import MOVING, SOURCE
from pointshift.errors import PointshiftError
from pointshift.network.backbones.point_mae import draw_masks
from pointshift.network.norms import batch_norms, unless_single_row


class DUA(Adapter):
    def setup(self) -> None:
        self.patched = "tokens" in self.backbone.architecture.offers
        if self.options.mask_ratio and not self.patched:
            raise PointshiftError("this network has no patches for dua to mask. Set mask_ratio=0.")
        self.norms = batch_norms(self.model)
        mention_no_batch_norm(self.model)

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

    def _pass_views(self, cloud: Any) -> None:
        network, options = self.backbone, self.options
        tokens, positions = network.tokens(cloud, copies=options.views)
        if options.mask_ratio:
            visible = draw_masks(options.views, tokens.shape[1], options.mask_ratio, self.device)[0]
        else:
            visible = torch.arange(tokens.shape[1], device=self.device).repeat(options.views, 1)
        # One view, or equal ones, give the classifier no spread to measure.
        if options.views > 1 and (options.mask_ratio or options.stochastic):
            network.head(network.encode(tokens, positions, visible))

    def statistics(self) -> str:
        return MOVING if self.norms else SOURCE

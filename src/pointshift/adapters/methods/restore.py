"""Restore: undo the damage before the network sees it. No labels, gradients or retraining.

1. Clean each cloud (`geometry.cleaning`).
2. Cut it into patches in `views` ways, and average their logits, if the network has patches.
3. Normalise with a moving average of the stream's statistics. The source's count
   as `prior` clouds, and reach back about `memory` clouds. So one cloud at a time is enough.
"""

from typing import Any

import torch
from torch import Tensor

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.protocol import MOVING, SOURCE
from pointshift.geometry.cleaning import STEPS, clean
from pointshift.network.norms import followers


class Restore(Adapter):
    moves_points = True

    def setup(self) -> None:
        self.steps = [step for step in STEPS if getattr(self.options, step)]
        self.norms = followers(self.model) if self.options.statistics else []
        self.views = 1 if self.backbone.orderless else self.options.views

    def prepare(self, clouds: list[Tensor]) -> Any:
        """Each cloud's views, side by side. FPS starts at index 0, so a roll moves its start."""
        views, radius = self.views, self.backbone.card.radius
        count = self.backbone.architecture.points or None
        cleaned = (clean(each.cpu().numpy(), count, radius, self.steps) for each in clouds)
        clouds = [torch.from_numpy(each).to(self.device) for each in cleaned]
        return super().prepare(
            [c.roll(len(c) * v // views, 0) for c in clouds for v in range(views)]
        )

    def classify(self, batch: Any) -> Tensor:
        options = self.options
        count = len(self.backbone.singles(batch)) // self.views
        for norm in self.norms:
            norm.follow = count / (count + min(options.prior + self.seen, options.memory))
        return self.backbone(batch).unflatten(0, (count, -1)).mean(1)

    def rescales(self) -> bool:
        return self.options.rescale or self.options.clean

    def statistics(self) -> str:
        return MOVING if self.norms else SOURCE

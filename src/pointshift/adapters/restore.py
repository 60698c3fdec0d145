"""Restore: undo the damage before the network sees it. No labels, gradients or retraining.

1. Clean each cloud (`geometry.cleaning`).
2. Cut it into patches in `views` ways, and average their logits.
3. Normalise with running statistics of the stream. They start from the stored ones, which count
   as `prior` clouds, and reach back about `memory` clouds. So one cloud at a time is enough.
"""

import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.geometry.cleaning import STEPS, clean
from pointshift.geometry.patches import Patches
from pointshift.network.norms import batch_norms


class Restore(Adapter):
    def setup(self) -> None:
        self.steps = [step for step in STEPS if getattr(self.options, step)]
        self.norms = batch_norms(self.model) if self.options.statistics else []

    def prepare(self, clouds: list[Tensor]) -> Patches:
        """Each cloud's views, side by side. FPS starts at index 0, so a roll moves its start."""
        model, views = self.model, self.options.views
        cleaned = (
            clean(c.cpu().numpy(), model.architecture.points, model.card.radius, self.steps)
            for c in clouds
        )
        clouds = [torch.from_numpy(each).to(self.device) for each in cleaned]
        return super().prepare(
            [c.roll(len(c) * v // views, 0) for c in clouds for v in range(views)]
        )

    def classify(self, batch: Patches) -> Tensor:
        options = self.options
        count = len(batch.points) // options.views
        for norm in self.norms:
            norm.follow = count / (count + min(options.prior + self.seen, options.memory))
        return self.model(batch).unflatten(0, (count, -1)).mean(1)

    def rescales(self) -> bool:
        return self.options.rescale or self.options.clean

    def statistics(self) -> str:
        return "running statistics" if self.norms else "stored statistics"

    def state(self) -> dict[str, Tensor]:
        return {}

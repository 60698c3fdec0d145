"""The settings of a training. The defaults are MATE's for ModelNet40."""

import math
from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True)
class Recipe:
    objective: str = "source"
    _: KW_ONLY
    epochs: int = 300
    min_steps: int = 0  # A small dataset gets more epochs, to reach this many.
    warmup_epochs: float = 10
    lr: float = 1e-3
    weight_decay: float = 0.05
    batch_size: int = 250
    mask_ratio: float = 0.9
    reconstruction_weight: float = 1.0
    embed: str = "all"
    augment: bool = True
    angles: list[float] = field(default_factory=lambda: [0, 90, 180, 270])
    seed: int = 0
    precision: str = "tf32"
    geometry: str = "auto"

    def learning_rate(self, epoch: float) -> float:
        """A linear warm-up from 1e-6, and then a cosine down to it.

        As in MATE's code, the cosine starts under the warm-up, and moves once an epoch. The
        warm-up moves at every step, or one of a single epoch would be spent at 1e-6.
        """
        floor = min(1e-6, self.lr)
        warmup = min(self.warmup_epochs, self.epochs / 2)
        if epoch < warmup:
            return floor + (self.lr - floor) * epoch / warmup
        phase = math.pi * math.floor(epoch) / self.epochs
        return floor + (self.lr - floor) * (1 + math.cos(phase)) / 2

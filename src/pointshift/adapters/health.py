"""How an adapter is doing, by what it and the unadapted network make of the last clouds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

RECENT = 128  # clouds
FEWEST = 32  # With fewer, the counts of classes are noise.
EVERY = 512  # clouds between an adapter's own looks, once the first 128 have passed
NARROW, COLLAPSING = "narrow", "collapsing"


@dataclass(frozen=True)
class Health:
    """A count of classes is that of equally common ones with the same entropy."""

    seen: int  # clouds since the last reset
    recent: int  # the last ones, which the rest is about
    classes: float  # that its answers use
    unadapted_classes: float
    moved: float  # the share of its answers that differ from the unadapted ones
    warning: str | None  # NARROW or COLLAPSING


class Watch:
    """The unadapted answers cost a prediction each, so they wait until they are asked for."""

    def __init__(self) -> None:
        self.count, self.due = 0, False  # the clouds, and whether it is time for a look
        self.answers: list[int] = []
        self.unadapted: list[int] = []
        self.waiting: list[Tensor] = []

    def note(self, clouds: list[Tensor], logits: Tensor) -> None:
        before, self.count = self.count, self.count + len(clouds)
        self.answers = (self.answers + logits.argmax(1).tolist())[-RECENT:]
        self.waiting = (self.waiting + clouds)[-RECENT:]
        early = any(before < each <= self.count for each in (FEWEST, 2 * FEWEST, RECENT))
        self.due = early or before // EVERY < self.count // EVERY

    def health(self, seen: int, plain: Callable[[list[Tensor]], Tensor], leans: bool) -> Health:
        """`leans` is whether the method takes the stream for the training mix of classes."""
        if self.waiting:
            self.unadapted = (self.unadapted + plain(self.waiting).argmax(1).tolist())[-RECENT:]
            self.waiting = []
        now, before = np.array(self.answers, int), np.array(self.unadapted, int)
        classes, usual = classes_in(now), classes_in(before)
        moved, warning = float((now != before).sum() / max(len(now), 1)), None
        if len(now) >= FEWEST and moved > 1 / 3:
            if leans and classes > 1.5 * usual:
                warning = NARROW
            elif classes < usual / 2:
                warning = COLLAPSING
        return Health(seen, len(now), classes, usual, moved, warning)


def classes_in(answers: np.ndarray) -> float:
    shares = np.unique(answers, return_counts=True)[1] / max(len(answers), 1)
    return float(np.exp(-(shares * np.log(shares)).sum())) if len(answers) else 0.0

"""Testing on labelled clouds what had to be guessed: the frame, and the order of the classes.

A test only refuses. Choosing by it would tune on the clouds that are about to be scored.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import nn

from pointshift.adapters.registry import adapt
from pointshift.errors import Notice, PointshiftError
from pointshift.evaluation.scores import hits, right_answers
from pointshift.geometry.frames import AXES, from_y_up, to_y_up
from pointshift.network.weights.class_names import HOW_TO_NAME
from pointshift.seeds import generator_for

FOR_FRAME, FOR_ORDER = 96, 512  # clouds
CLEAR = 0.2  # of the clouds, which another frame must win. A real shift can favour one a little.
Change = Callable[[np.ndarray], np.ndarray]


class Evidence:
    def __init__(
        self,
        model: nn.Module,
        clouds: Any,
        labels: np.ndarray,
        data: object,
        device: str = "auto",
        matches: list[list[int]] | None = None,
    ) -> None:
        self.model, self.clouds, self.data = model, clouds, data
        self.device, self.matches = device, matches
        rows = generator_for("evidence").permutation(len(labels))
        self.rows = [row for row in rows if not matches or matches[labels[row]]][:FOR_ORDER]
        self.labels = labels[self.rows]

    def of_axis(self, up: str) -> None:
        def turned(axis: str, cloud: np.ndarray) -> np.ndarray:
            return to_y_up(from_y_up(cloud, up), axis)

        others = {f"with {axis} for up": partial(turned, axis) for axis in AXES if axis != up}
        self.of_frame(f"with {up} for up", others, "Give the right axis as --up, or `up`.")

    def of_frame(self, taken: str, others: Mapping[str, Change], cure: str) -> None:
        usual = self._usual
        if not len(usual) or usual.mean() > 1 - CLEAR:
            return
        found = {name: self._hits(change) for name, change in others.items()}
        best = max(found, key=lambda name: found[name].sum())
        if _beats(found[best], usual, CLEAR):
            raise PointshiftError(
                f"{self.data}: of {len(usual)} labelled clouds, the network gets {usual.sum()} "
                f"right {taken}, and {found[best].sum()} {best}. {cure}"
            )

    def of_order(self, cure: str = HOW_TO_NAME) -> None:
        from scipy.optimize import linear_sum_assignment  # It is slow to import.

        logits, labels = self._logits(np.asarray, FOR_ORDER), self.labels
        answers, count = logits.argmax(1), logits.shape[1]
        if labels.max() >= count:
            return
        table = 0.5 * np.eye(count)  # In a tie, the guess stands.
        np.add.at(table, (labels, answers), 1)
        renumbered = np.zeros(len(labels), bool)
        # Each cloud is judged by the order that suits the others best.
        for label, answer in set(zip(labels, answers, strict=True)):
            table[label, answer] -= 1
            best = linear_sum_assignment(table, maximize=True)[1]
            table[label, answer] += 1
            renumbered[(labels == label) & (answers == answer)] = best[label] == answer
        if _beats(renumbered, usual := answers == labels, 0.03):
            raise PointshiftError(
                f"{self.data}: of {len(usual)} labelled clouds, the network gets {usual.sum()} "
                f"right with the classes in the order that was assumed, and {renumbered.sum()} in "
                f"another. {cure} If that order is right, check the axis that points up."
            )

    @cached_property
    def _usual(self) -> np.ndarray:
        return self._hits(np.asarray) if self.rows else np.zeros(0)

    def _hits(self, change: Change) -> np.ndarray:
        logits, labels = self._logits(change, FOR_FRAME), self.labels[:FOR_FRAME]
        if not self.matches:
            return logits.argmax(1) == labels
        return hits(logits, labels, right_answers(self.matches, logits.shape[1]))

    def _logits(self, change: Change, most: int) -> np.ndarray:
        adapter, rng = adapt(self.model, device=self.device), generator_for("evidence", "points")
        adapter.guarded, count = False, adapter.backbone.architecture.points or 1024
        clouds = [change(rng.permutation(self.clouds[row])[:count]) for row in self.rows[:most]]
        with warnings.catch_warnings(action="ignore", category=Notice):
            return adapter(clouds).numpy()


def _beats(other: np.ndarray, usual: np.ndarray, share: float) -> bool:
    """By `share` of the clouds, and by three standard deviations of a sign test."""
    won, lost = int((other & ~usual).sum()), int((usual & ~other).sum())
    return won - lost > max(share * len(usual), 3 * (won + lost) ** 0.5)

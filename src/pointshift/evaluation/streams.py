"""The order in which an adapter meets the clouds, and when it is reset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointshift.errors import PointshiftError, require
from pointshift.seeds import generator_for

KINDS = ("standard", "continual", "mixed", "correlated")
STREAM_KEYS = ("stream", "strength", "classes_at_once")  # They stand among a method's options.
ACROSS_SETS = ("continual", "mixed")


@dataclass(frozen=True)
class Stream:
    """standard: each set shuffled, after a reset.  correlated: the same, in runs of one class.
    continual: one set after another, with no reset.  mixed: all the sets shuffled together.

    With `classes_at_once`, the classes come that many at a time, with a reset before each group.
    """

    stream: str = "standard"
    strength: float = 0.9  # of `correlated`: the chance that a cloud has the class of the last
    seed: int = 0
    clouds: int | None = None  # of each set; a smaller choice is always part of a larger one
    shard: int = 0
    shards: int = 1
    classes_at_once: int | None = None

    def __post_init__(self) -> None:
        require("stream", self.stream, KINDS)
        if not (isinstance(self.strength, int | float) and 0 <= self.strength <= 1):
            raise PointshiftError(f"a stream's strength is from 0 to 1, not {self.strength!r}.")
        count = self.classes_at_once
        if count is not None and not (type(count) is int and count > 0):
            raise PointshiftError(f"classes_at_once must be a count of classes, not {count!r}.")
        if count and self.stream in ACROSS_SETS:
            raise PointshiftError(f"a {self.stream} stream has no reset. Remove classes_at_once.")

    def episodes(self, labels: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Given each set's labels, the (set, cloud) rows from each reset to the next."""
        parts = []
        for number, each in enumerate(labels):
            rng = generator_for("order", self.seed, number if self.stream in ACROSS_SETS else 0)
            for chosen in self._groups(each):
                order = rng.permutation(chosen)
                if self.stream == "correlated":
                    order = _in_runs(order, each, self.strength, rng)
                order = np.array_split(order, self.shards)[self.shard]
                parts.append(np.column_stack([np.full(len(order), number), order]))
        if self.stream == "mixed":
            return [generator_for("mixed", self.seed).permutation(np.concatenate(parts))]
        return [np.concatenate(parts)] if self.stream == "continual" else parts

    def _groups(self, labels: np.ndarray) -> list[np.ndarray]:
        """The same objects for every seed and corruption, so that runs can be paired."""
        objects = generator_for("subset").permutation(len(labels))
        if not self.classes_at_once:
            return [objects[: self.clouds]]
        # Whole classes, since a stream of a few clouds would hide the harm.
        classes, which = np.unique(labels, return_inverse=True)
        group = generator_for("classes").permutation(len(classes))[which] // self.classes_at_once
        chosen = objects[group[objects].argsort(kind="stable")][: self.clouds]
        return [chosen[group[chosen] == each] for each in np.unique(group[chosen])]


def _in_runs(
    order: np.ndarray, labels: np.ndarray, strength: float, rng: np.random.Generator
) -> np.ndarray:
    left = [list(order[labels[order] == label]) for label in np.unique(labels[order])]
    result: list[int] = []
    current: list[int] = []
    while len(result) < len(order):
        if not current or rng.random() >= strength:
            sizes = np.array([len(each) for each in left])
            current = left[rng.choice(len(left), p=sizes / sizes.sum())]
        result.append(current.pop())
    return np.array(result)


def showcase(labels: np.ndarray, classes: list[str], name: str) -> int:
    """The first cloud of the class `name`, or the very first if there is none."""
    return int(np.argmax(labels == classes.index(name))) if name in classes else 0

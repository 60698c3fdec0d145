"""The order in which an adapter meets the clouds, and when it is reset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointshift.errors import PointshiftError, require
from pointshift.seeds import generator_for

KINDS = ("standard", "continual", "mixed", "correlated")
ACROSS_SETS = ("continual", "mixed")


@dataclass(frozen=True)
class Stream:
    """standard: each set shuffled, after a reset.  correlated: the same, in runs of one class.
    continual: one set after another, with no reset.  mixed: all the sets shuffled together.
    """

    stream: str = "standard"
    strength: float = 0.9  # of `correlated`: the chance that a cloud has the class of the last
    seed: int = 0
    clouds: int | None = None  # of each set; a smaller choice is always part of a larger one
    shard: int = 0
    shards: int = 1

    def __post_init__(self) -> None:
        require("stream", self.stream, KINDS)
        if not (isinstance(self.strength, int | float) and 0 <= self.strength <= 1):
            raise PointshiftError(f"a stream's strength is from 0 to 1, not {self.strength!r}.")

    def episodes(self, labels: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Given each set's labels, the (set, cloud) rows from each reset to the next."""
        parts = []
        for number, each in enumerate(labels):
            # The same objects for every seed and corruption, so that runs can be paired.
            chosen = generator_for("subset").permutation(len(each))[: self.clouds]
            rng = generator_for("order", self.seed, number if self.stream in ACROSS_SETS else 0)
            order = rng.permutation(chosen)
            if self.stream == "correlated":
                order = _in_runs(order, each, self.strength, rng)
            order = np.array_split(order, self.shards)[self.shard]
            parts.append(np.column_stack([np.full(len(order), number), order]))
        if self.stream == "mixed":
            return [generator_for("mixed", self.seed).permutation(np.concatenate(parts))]
        return [np.concatenate(parts)] if self.stream == "continual" else parts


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

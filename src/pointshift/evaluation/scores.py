"""Accuracy, calibration and their uncertainty. All are in percent."""

from typing import NamedTuple

import numpy as np

from pointshift.seeds import generator_for

RESAMPLES = 2000
BINS = 15


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def confidence(logits: np.ndarray) -> np.ndarray:
    """(n, classes) → the softmax probability (n,) of the predicted class, from 0 to 1."""
    return 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)


def calibration_error(confidences: np.ndarray, correct: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, confidences - correct)).sum() / len(correct))


def bootstrap(by_object: np.ndarray) -> Interval:
    """The mean of one value for each object, with a 95% percentile interval.

    An object appears under every corruption, so its clouds are not independent: average them
    first. For a paired interval, pass the differences between two methods.
    """
    rng = generator_for("bootstrap")
    means = [rng.choice(by_object, len(by_object)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return Interval(float(by_object.mean()), float(low), float(high))

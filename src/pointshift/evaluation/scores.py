"""Accuracy, calibration and their uncertainty. They are in percent, unless they say otherwise."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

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


def right_answers(matches: list[list[int]] | None, count: int) -> np.ndarray:
    """(the data's classes, the network's `count`): whether that answer is right for that class."""
    if matches is None:
        return np.eye(count, dtype=bool)
    return np.array([np.isin(np.arange(count), each) for each in matches])


def hits(logits: np.ndarray, labels: np.ndarray, right: np.ndarray, shared: bool = False) -> Any:
    """(n,). With `shared`, the network chooses only among the classes that the data has."""
    return right[labels, np.where(right.any(0) | (not shared), logits, -np.inf).argmax(1)]


def class_mean(correct: np.ndarray, labels: np.ndarray) -> float:
    """The mean of each class's accuracy, over the classes that occur."""
    return 100 * float(np.mean([correct[labels == each].mean() for each in np.unique(labels)]))


def corruption_errors(
    accuracies: Mapping[str, float], reference: Mapping[str, float], clean: str
) -> tuple[float, float]:
    """mCE and RmCE, as ratios, from accuracies from 0 to 1. It rounds as ModelNet-C's code."""
    ours = {name: round(each, 3) for name, each in accuracies.items()}
    names = [name for name in reference if name != clean]
    errors = [round((1 - ours[n]) / (1 - reference[n]), 3) for n in names]
    drops = [round((ours[clean] - ours[n]) / (reference[clean] - reference[n]), 3) for n in names]
    return round(float(np.mean(errors)), 3), round(float(np.mean(drops)), 3)


def calibration_error(confidences: np.ndarray, correct: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, confidences - correct)).sum() / len(correct))


def bootstrap(by_object: np.ndarray) -> Interval:
    """The mean of one value for each object, with a 95% percentile interval.

    An object appears under every corruption, so its clouds are not independent: average them
    first. For a paired interval, pass the differences between two methods.
    """
    low, high = np.quantile(by_object[_resamples(len(by_object))].mean(1), [0.025, 0.975])
    return Interval(float(by_object.mean()), float(low), float(high))


@functools.lru_cache(4)
def _resamples(count: int) -> np.ndarray:
    return generator_for("bootstrap").integers(count, size=(RESAMPLES, count))

"""How often `pointshift compare` picks well from a few labels, and how often a warning is right.

    python benchmarks/choosing.py SOURCE CHECKPOINT… [--scans SOURCE] [--split validation]

Each network meets streams of many, some and few classes, clean and corrupted, and the real scans.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import pointshift as ps
from pointshift.cli.process import keep_freed_memory
from pointshift.datasets.preparation import Preparation
from pointshift.datasets.sources import clean_set
from pointshift.datasets.store import CloudSet
from pointshift.deploy import comparison
from pointshift.deploy.comparison import SLIGHT, UNADAPTED, UNLABELLED, Outcome
from pointshift.errors import Notice
from pointshift.seeds import generator_for

CORRUPTIONS = ("clean", "gaussian", "background", "rotation", "lidar")
CLASSES = (40, 10, 4)
CLOUDS, LABELS, DRAWS = 160, 40, 200
Labelled = tuple[str, list[np.ndarray], np.ndarray]  # a stream's name, clouds and labels


def streams(source: str, split: str, scans: str | None) -> Iterator[Labelled]:
    with clean_set(source, Preparation(splits=(split,))) as (path, _):
        clouds = CloudSet(path, split)
        counts = np.bincount(clouds.labels)
        for corruption, classes in product(CORRUPTIONS, CLASSES):
            rng = generator_for("choosing", corruption, classes)
            # Only large classes can fill a narrow stream.
            large = np.argsort(-counts, kind="stable")[: max(classes, len(counts) // 3)]
            among = np.isin(clouds.labels, rng.permutation(large)[:classes])
            rows = rng.permutation(np.flatnonzero(among))[:CLOUDS].tolist()
            damaged = [ps.corrupt(clouds[row], corruption, index=row) for row in rows]
            yield f"{corruption}, {classes} classes", damaged, clouds.labels[rows]
        known = clouds.classes
    if scans:
        with clean_set(scans, Preparation(0, splits=("test",), trains=False)) as (path, _):
            clouds = CloudSet(path, "test")
            rows = generator_for("choosing").permutation(len(clouds))[:CLOUDS].tolist()
            labels = [known.index(clouds.classes[each]) for each in clouds.labels[rows]]
            yield "real scans", [clouds[row] for row in rows], np.array(labels)


def trials(checkpoints: list[str], every: list[Labelled]) -> Iterator[tuple]:
    """The network, the stream, its labels, and what each usual method made of it."""
    for checkpoint in checkpoints:
        model = ps.load(checkpoint)
        adapters = {name: ps.adapt(model, name) for name in comparison.usual_for(model)}
        for stream, clouds, labels in every:
            outcomes = [comparison.tried(*each, clouds) for each in adapters.items()]
            yield Path(checkpoint).stem, stream, labels, outcomes


def picks(outcomes: list[Outcome], labels: np.ndarray, scores: dict[str, float]) -> pd.DataFrame:
    """For each draw of labels: how far the pick is behind the best, and whether it was sure."""
    rng, rows = generator_for("labels"), []
    for _ in range(DRAWS):
        known = np.where(rng.permutation(len(labels)) < LABELS, labels, UNLABELLED)
        standings = comparison.ranked(outcomes, known)
        score = scores[comparison.pick(standings)]
        rows.append(
            (max(scores.values()) - score, standings[0].gain.low > 0, score - scores[UNADAPTED])
        )
    return pd.DataFrame(rows, columns=["behind", "sure", "gain"])


def report(found: list[tuple]) -> None:
    drawn, runs = [], []
    for network, stream, labels, outcomes in found:
        scores = {o.method: 100 * (o.logits.argmax(1) == labels).mean() for o in outcomes}
        drawn.append(picks(outcomes, labels, scores))
        best = max(scores.values())
        runs += [
            (
                network,
                stream,
                o.method,
                scores[o.method] - scores[UNADAPTED],
                best - scores[o.method],
                o.warning,
            )
            for o in outcomes
        ]
    draws = pd.concat(drawn)
    table = pd.DataFrame(runs, columns=["network", "stream", "method", "gain", "behind", "warning"])
    print(table.to_string(index=False, float_format="%.1f", na_rep=""))

    print(f"\n{len(found)} pairs of a stream and a network, {DRAWS} draws of {LABELS} labels each")
    behind = {"compare's pick": draws.behind} | dict(list(table.groupby("method").behind))
    for name, each in behind.items():
        close = (each <= SLIGHT).mean()
        print(f"{name:<16}within {SLIGHT:g} of the best: {close:4.0%}, mean gap {each.mean():.1f}")
    sure = draws[draws.sure]
    share, gained = len(sure) / len(draws), (sure.gain > 0).mean()
    print(f"It said 'Use' in {share:.0%} of the draws, and {gained:.1%} of those gained")

    adapted = table[table.method != UNADAPTED]
    effect = pd.cut(adapted.gain, [-100, -SLIGHT, SLIGHT, 100], labels=["harm", "neither", "help"])
    print(f"\n{pd.crosstab(adapted.warning.fillna('none'), effect.rename('effect'))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--scans", help="real scans, of some of the same classes")
    parser.add_argument("--split", default="test", choices=["test", "validation"])
    given = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore", Notice)
    report(list(trials(given.checkpoints, list(streams(given.source, given.split, given.scans)))))


if __name__ == "__main__":
    main()

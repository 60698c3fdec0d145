"""The report's files for programs: accuracy.csv, means.csv, metrics.json and checkpoints.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pointshift.corruptions.names import CLEAN
from pointshift.evaluation.runs import Columns
from pointshift.report.escape import as_csv
from pointshift.report.rows import Part

HEADER = (
    "experiment",
    "dataset",
    "method",
    "variant",
    "seed",
    "corruption",
    "severity",
    "samples",
    "accuracy",
)


def _accuracy(columns: Columns) -> tuple[int, float]:
    return len(columns["correct"]), round(100 * float(columns["correct"].mean()), 4)


def _accuracies(parts: list[Part]) -> Iterator[tuple[object, ...]]:
    yield HEADER
    for part in parts:
        for row in part.rows:
            who = (
                part.entry["name"],
                part.dataset["name"],
                row.entry["method"],
                row.entry["variant"],
            )
            yield from ((*who, *case, *_accuracy(columns)) for case, columns in row.cases.items())


def write_records(parts: list[Part], folder: Path) -> None:
    metrics: dict[str, Any] = {}
    checkpoints: dict[str, Any] = {}
    means: list[tuple[object, ...]] = [("run", "accuracy")]
    for part in parts:
        experiment, dataset = part.entry["name"], part.dataset["name"]
        for row in part.rows:
            scores = {"mean": round(row.accuracy(), 4)}
            scores |= {CLEAN: round(row.accuracy(CLEAN), 4)} if CLEAN in row.corruptions else {}
            metrics.setdefault(experiment, {}).setdefault(dataset, {})[row.label] = scores
            means.append((f"{experiment} / {dataset} / {row.label}", scores["mean"]))
            for about in row.abouts:
                seed = about["stream"]["seed"]
                name = row.entry["objective"] + (
                    f"-seed{seed}" if seed != next(iter(row.cases)).seed else ""
                )
                checkpoints.setdefault(dataset, {})[name] = about["checkpoint"]
    files = {
        "accuracy.csv": as_csv(_accuracies(parts)),
        "means.csv": as_csv(means),
        "metrics.json": json.dumps(metrics, indent=2) + "\n",
        "checkpoints.json": json.dumps(checkpoints, indent=2) + "\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")

"""The report's files for programs: accuracy.csv, means.csv, metrics.json and checkpoints.json."""

import json
from pathlib import Path

import pandas as pd

from pointshift.corruptions.names import CLEAN
from pointshift.report.escape import as_csv
from pointshift.report.rows import Part

WHO = ["experiment", "dataset", "method", "variant"]
CASE = ["seed", "corruption", "severity"]


def accuracies(parts: list[Part]) -> pd.DataFrame:
    rows = [
        (
            *(part.plan.experiment, part.plan.dataset.name, row.plan.method, row.plan.variant),
            *(*case, len(columns["correct"]), round(100 * float(columns["correct"].mean()), 4)),
        )
        for part in parts
        for row in part.rows
        for case, columns in row.cases.items()
    ]
    # A method with no batch size makes the same run under two streams that differ only in that.
    return pd.DataFrame(rows, columns=[*WHO, *CASE, "samples", "accuracy"]).drop_duplicates()


def write_records(parts: list[Part], folder: Path) -> None:
    metrics: dict[str, dict[str, dict[str, dict[str, float]]]] = {}
    checkpoints: dict[str, dict[str, str]] = {}
    means = {}
    for part in parts:
        experiment, dataset = part.plan.experiment, part.plan.dataset.name
        for row in part.rows:
            scores = {"mean": round(row.accuracy(), 4)}
            scores |= {CLEAN: round(row.accuracy(CLEAN), 4)} if CLEAN in row.corruptions else {}
            metrics.setdefault(experiment, {}).setdefault(dataset, {})[row.label] = scores
            means[f"{experiment} / {dataset} / {row.label}"] = (
                scores["mean"],
                part.plan.dataset.split,
            )
            for seed, path in row.plan.checkpoints.items():
                later = f"-seed{seed}" if seed != min(row.plan.checkpoints) else ""
                checkpoints.setdefault(dataset, {})[row.plan.network + later] = path
    lines = [(run, *each) for run, each in means.items()]
    files = {
        "accuracy.csv": as_csv(accuracies(parts)),
        "means.csv": as_csv(pd.DataFrame(lines, columns=["run", "accuracy", "split"])),
        "metrics.json": json.dumps(metrics, indent=2) + "\n",
        "checkpoints.json": json.dumps(checkpoints, indent=2) + "\n",
    }
    if gaps := [
        (part.plan.experiment, part.plan.dataset.name, gap.label, gap.cause)
        for part in parts
        for gap in part.plan.gaps
    ]:
        files["missing.csv"] = as_csv(pd.DataFrame(gaps, columns=[*WHO[:2], "row", "cause"]))
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")

"""Our accuracies beside the published ones."""

import csv
import functools
from collections import defaultdict
from pathlib import Path

from pointshift.corruptions.names import CLEAN, NAMES, PAIRS
from pointshift.report.rows import Part
from pointshift.report.tables import Cell, Table

SEVERITY = 5
MEAN = "mean"


@functools.cache
def _published() -> dict[tuple[str, ...], dict[str, dict[str, float]]]:
    """By (experiment, dataset, method, variant), then by source, then by corruption."""
    found: dict[tuple[str, ...], dict[str, dict[str, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            key = tuple(row[name] for name in ("experiment", "dataset", "method", "variant"))
            found[key][row["source"]][row["corruption"]] = float(row["accuracy"])
    return dict(found)


def comparison(part: Part) -> list[Table]:
    lines: list[tuple[str, dict[str, float], str]] = []  # label, figures, format
    for row in part.rows:
        key = (
            part.entry["compare"],
            part.dataset["name"],
            row.entry["method"],
            row.entry["variant"],
        )
        if key not in _published() or SEVERITY not in row.severities:
            continue
        ours = {each: row.accuracy(each, SEVERITY) for each in row.corruptions if each != CLEAN}
        if set(ours) in (set(NAMES), set(PAIRS)):  # A mean over fewer would not compare.
            ours[MEAN] = row.accuracy(None, SEVERITY)
        lines.append((f"{row.label}: ours", ours, ".1f"))
        for source, theirs in _published()[key].items():
            gaps = {name: ours[name] - value for name, value in theirs.items() if name in ours}
            lines += [(f"published ({source})", theirs, ".1f"), ("ours − published", gaps, "+.1f")]
    shown = {
        name for label, figures, _ in lines if label.startswith("published") for name in figures
    }
    columns = [name for name in (*NAMES, *PAIRS, MEAN) if name in shown]
    rows = [
        [Cell(label), *(Cell(format(figures[c], form) if c in figures else "") for c in columns)]
        for label, figures, form in lines
    ]
    notes = [
        "Published figures were not measured here. Those of the LN-TTA, SMART-PC and SVWA papers "
        "come from secondary transcriptions."
    ]
    if part.entry["compare"] != part.entry["name"]:
        notes.append("Each paper has a protocol of its own, which differs from this table's.")
    if part.dataset["regenerated"]:
        notes.append("Our corrupted sets were generated here, and are not the papers' own data.")
    title = f"{part.title}: ours beside the published accuracy (%)"
    return (
        [Table(part.file_name("published"), title, ["method", *columns], rows, notes)]
        if rows
        else []
    )

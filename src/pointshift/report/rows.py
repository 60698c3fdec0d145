"""Runs, gathered into the rows and parts that a report shows."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pointshift.corruptions.names import CLEAN, NAMES, PAIRS
from pointshift.evaluation.runs import Columns, read_run
from pointshift.evaluation.scores import confidence

ORDER = (*NAMES, *PAIRS, CLEAN)


class Case(NamedTuple):
    seed: int
    corruption: str
    severity: int  # 0 for `clean`


@functools.cache
def _scored(path: str) -> tuple[dict[str, Any], dict[str, Columns]]:
    """A run, with the logits reduced to what the report needs of them."""
    about, sets = read_run(Path(path))
    for columns in sets.values():
        logits = columns.pop("logits")
        columns["correct"] = logits.argmax(1) == columns["labels"]
        columns["confidence"] = confidence(logits)
        if "step_logits" in columns:
            columns["step_correct"] = (
                columns.pop("step_logits").argmax(2) == columns["labels"][:, None]
            )
    return about, sets


@dataclass
class Row:
    """One method with one choice of options, over its seeds, corruptions and severities."""

    entry: dict[str, Any]  # from the manifest
    abouts: list[dict[str, Any]]  # of its runs
    cases: dict[Case, Columns]
    label: str

    @staticmethod
    def load(entry: dict[str, Any]) -> "Row":
        abouts, shards = [], defaultdict(list)
        for seed, paths in entry["runs"].items():
            for about, sets in map(_scored, paths):
                abouts.append(about)
                for name, columns in sets.items():
                    corruption, _, severity = name.partition("-")
                    shards[Case(int(seed), corruption, int(severity or 0))].append(columns)
        cases = {
            case: {
                name: np.concatenate([each[name] for each in shards[case]])
                for name in shards[case][0]
            }
            for case in sorted(
                shards, key=lambda c: (c.seed, ORDER.index(c.corruption), c.severity)
            )
        }
        return Row(entry, abouts, cases, label_for(entry["method"], entry["variant"]))

    @property
    def corruptions(self) -> list[str]:
        return list(dict.fromkeys(case.corruption for case in self.cases))

    @property
    def severities(self) -> list[int]:
        return sorted({case.severity for case in self.cases} - {0})

    @property
    def objects(self) -> np.ndarray:
        return np.sort(next(iter(self.cases.values()))["index"])

    def select(
        self, corruption: str | None = None, severity: int | None = None
    ) -> dict[Case, Columns]:
        """By default every corruption but `clean`, at the highest severity."""
        level = 0 if corruption == CLEAN else severity or self.severities[-1]
        return {
            case: columns
            for case, columns in self.cases.items()
            if case.severity == level and corruption in (None, case.corruption)
        }

    def by_seed(self, corruption: str | None = None, severity: int | None = None) -> np.ndarray:
        """The accuracy of each seed, in percent."""
        found = defaultdict(list)
        for case, columns in self.select(corruption, severity).items():
            found[case.seed].append(100 * columns["correct"].mean())
        return np.array([np.mean(each) for each in found.values()])

    def accuracy(self, corruption: str | None = None, severity: int | None = None) -> float:
        return float(self.by_seed(corruption, severity).mean())

    def by_object(self) -> np.ndarray:
        """Each of `objects`' accuracy over the corruptions and the seeds, in percent."""
        cases = self.select().values()
        return 100 * np.mean([each["correct"][each["index"].argsort()] for each in cases], 0)

    def on(self, objects: np.ndarray, label: str = "") -> "Row":
        """This row, scored on some of its objects only."""
        cases = {
            case: {name: each[np.isin(columns["index"], objects)] for name, each in columns.items()}
            for case, columns in self.cases.items()
        }
        return replace(self, cases=cases, label=label or self.label)


@dataclass
class Part:
    """One experiment on one dataset."""

    entry: dict[str, Any]  # from the manifest
    dataset: dict[str, Any]
    rows: list[Row]

    @property
    def title(self) -> str:
        return self.dataset["title"] + (" (regenerated)" if self.dataset["regenerated"] else "")

    def file_name(self, suffix: str = "") -> str:
        parts = (self.entry["name"], re.sub(r"[^\w-]", "_", self.dataset["name"]), suffix)
        return "-".join(each for each in parts if each)

    def is_subset(self, row: Row) -> bool:
        return len(row.objects) < max(len(each.objects) for each in self.rows)

    def unadapted(self, row: Row) -> Row | None:
        """The row of the network that `row` starts from, with no adaptation."""
        plain = (each for each in self.rows if each.entry["plain"] and each is not row)
        same = [each for each in plain if each.entry["objective"] == row.entry["objective"]]
        return same[0] if same and not row.entry["plain"] else None

    def timings(self) -> tuple[dict[str, Any], Columns]:
        about, sets = read_run(Path(self.entry["timings"]))
        return about, sets["timings"]


def label_for(method: str, variant: str, without: Sequence[str] = ()) -> str:
    options = [
        each for each in variant.split(";") if each and each.partition("=")[0] not in without
    ]
    return f"{method} ({', '.join(options)})" if options else method

"""The jobs that belong to one dataset: its clean set, corrupted sets and checkpoints."""

import functools
from collections.abc import Sequence
from pathlib import Path

from pointshift.corruptions.names import CLEAN, NAMES, PAIRS, SCANS, set_name
from pointshift.errors import PointshiftError
from pointshift.network.config import Architecture
from pointshift.pipeline.graph import Graph
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.settings import GENERATED, Settings, training_for

Set = tuple[str, int]  # a corruption and its severity
PRETRAINING = "reconstruction"


def in_groups(corruptions: Sequence[str], size: int) -> list[list[str]]:
    return [list(corruptions[start : start + size]) for start in range(0, len(corruptions), size)]


def as_sets(corruptions: Sequence[str], severity: int) -> list[Set]:
    return [(each, 0 if each == CLEAN else severity) for each in corruptions]


class Dataset:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name, self.settings = graph, name, graph.settings
        self.entry: Settings = self.settings["datasets"][name]
        self.split: str = self.settings["split"]
        if self.split == "validation" and not self.entry["validation"]:
            raise PointshiftError(
                f"the dataset {name} holds out no validation split. Set its `validation` to 0.1."
            )
        # Published arrays are of the test split.
        self.arrays: str | None = self.entry["corrupted"] if self.split == "test" else None
        self.corrupted = functools.cache(self._corrupted)
        self.checkpoint = functools.cache(self._checkpoint)

    @functools.cached_property
    def clean(self) -> Job:
        keys = ("validation", "up", "normalise", "files", "classes", "per_class")
        return self._prepare("clean", self.entry["source"], {key: self.entry[key] for key in keys})

    def damage(self, seed: int) -> Settings:
        return {key: self.entry[key] for key in ("points", "surface", "scan_frame")} | {
            "seed": seed
        }

    def options(self, method: str) -> Settings:
        return self.settings["options"].get(method, {}) | self.entry["options"].get(method, {})

    def _prepare(self, stem: str, source: str, how: Settings) -> Job:
        inputs = {} if source == GENERATED else {"source": self.graph.source(source)}
        name = f"prepare/{self.name}/{stem}"
        return self.graph.add(
            "prepare", "prepare", name, stem, {"how": how}, inputs, dataset=self.name
        )

    def _corrupted(self, corruption: str, severity: int, seed: int) -> Job:
        """The job whose file holds this set."""
        # Scans are slow, and `clean` has no severity, so these do not share a job.
        shared = [each for each in NAMES if each not in SCANS]
        groups = in_groups(shared, self.settings["corruptions_per_job"])
        group = next((each for each in (*groups, PAIRS) if corruption in each), [corruption])
        if self.arrays and corruption not in PAIRS:  # Arrays may hold only some corruptions.
            group = [corruption]
        sets = as_sets(group, severity)
        stem, clean = set_name(*sets[0]), self.clean
        settings: Settings = {"sets": sets}
        if self.arrays and corruption not in PAIRS:
            task, inputs = "arrays", {"arrays": self.graph.source(self.arrays)}
        else:
            task, inputs = "corrupt", {}
            settings |= {"split": self.split, "damage": self.damage(seed)}
            if corruption in PAIRS and self.entry["pairs_source"] and self.split == "test":
                clean = self._prepare("pairs", self.entry["pairs_source"], {"splits": ["test"]})
        name = f"corrupt/{self.name}/{self.split}/{stem}/{seed}"
        inputs["clean"] = clean
        return self.graph.add("corrupt", task, name, stem, settings, inputs, dataset=self.name)

    def _checkpoint(self, objective: str, seed: int) -> Job:
        recipe = training_for(self.settings, self.entry, objective)
        network, start = recipe.pop("network"), recipe.pop("start")
        Architecture(**network)  # Refused now, and not after hours of preparation.
        inputs = {"clean": self.clean}
        settings: Settings = {"network": network, "objective": objective}
        if self.settings["released_weights"] and objective in self.entry["released"]:
            task, inputs["weights"] = "convert", self._released(objective)
        else:
            task = "train"
            settings["recipe"] = recipe | {"seed": seed}
            if start == PRETRAINING != objective:
                inputs["start"] = self.checkpoint(PRETRAINING, seed)
            elif start and start != PRETRAINING:
                inputs["start"] = self.graph.source(start)
        # The checkpoint offers these to `adapt`. Runs state their own, so they are not in its key.
        methods = {*self.settings["options"], *self.entry["options"]}
        options = {method: self.options(method) for method in sorted(methods)}
        name = f"train/{self.name}/{objective}/{seed}"
        return self.graph.add(
            "train", task, name, objective, settings, inputs, options=options, dataset=self.name
        )

    def _released(self, objective: str) -> Job:
        folder = Path(self.settings["released_weights"]).expanduser()
        spellings = [folder / name for name in self.entry["released"][objective]]
        for path in spellings:
            if path.is_file():
                return self.graph.local(path)
        raise PointshiftError(
            f"{spellings[0]}: is missing. Download MATE's weights by hand into that folder "
            "(docs/datasets.md says from where), or unset `released_weights`."
        )

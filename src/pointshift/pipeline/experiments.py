"""From an experiment's entry to its jobs, and to the rows that the report shows."""

import json
from dataclasses import dataclass
from itertools import product
from typing import Any

from pointshift.adapters.catalogue import find_method, resolve_options
from pointshift.adapters.declarations import PLAIN, Method
from pointshift.corruptions.names import CLEAN, NAMES, PAIRS, set_name
from pointshift.errors import PointshiftError, require
from pointshift.evaluation.streams import ACROSS_SETS, Stream
from pointshift.pipeline.code import CLEANING
from pointshift.pipeline.datasets import Dataset, as_sets, in_groups
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.settings import Settings

STREAM_KEYS = ("stream", "strength")


def variant_of(listed: Settings) -> str:
    """As in accuracy.csv: batch_size=8;episodic=true"""
    text = {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in listed.items()
    }
    return ";".join(f"{key}={text[key]}" for key in sorted(text))


@dataclass
class Entry:
    """One method with one choice of options and stream."""

    name: str
    method: Method
    listed: Settings  # what the experiment says of it
    options: Settings  # all of them, resolved, but for the seed and the device

    @property
    def stream(self) -> Settings:
        return {key: self.listed[key] for key in STREAM_KEYS if key in self.listed}

    @property
    def code(self) -> tuple[str, ...]:
        module = self.method.module.partition(":")[0]
        return (module, CLEANING) if self.options["clean"] else (module,)

    @property
    def settings(self) -> Settings:
        kind = self.method.module.partition(":")[2]
        return {"method": self.name, "class": kind, "options": self.options}


class Experiment:
    """One experiment on one dataset."""

    def __init__(self, name: str, dataset: Dataset, own: dict[str, Method]) -> None:
        self.name, self.dataset, self.own = name, dataset, own
        self.graph, self.settings = dataset.graph, dataset.settings
        self.entry: Settings = self.settings["experiments"][name]
        self.corruptions: list[str] = self.entry["corruptions"] or [*NAMES, CLEAN]
        for corruption in self.corruptions:
            require("corruption", corruption, (*NAMES, CLEAN, *PAIRS))
        if set(self.corruptions) == {CLEAN}:
            raise PointshiftError("it has no corruption but `clean`. Add one.")
        self.severities = sorted(self.entry.get("severities", self.settings["severities"]))
        self.jobs: list[Job] = []

    def plan(self) -> Settings:
        """Add the jobs to the graph. Returns this experiment's part of the report's manifest."""
        entries = self._entries()
        shown = ("title", "paper", "view", "timing")
        part = {key: self.entry[key] for key in shown} | {
            "name": self.name,
            "compare": self.entry["compare"] or self.name,
            "dataset": self.dataset.name,
            "swept": next(iter(self.entry["sweep"]), None),
            "streams": [variant_of(each) for each in self.entry["streams"]],
            "rows": [self._row(entry) for entry in entries],
        }
        if self.entry["timing"] and entries:
            part["timings"] = self._keep(self._timing(entries))
        if self.entry["view"] == "marginals":
            part["marginals"] = self._keep(self._marginals())
        return part

    def _entries(self) -> list[Entry]:
        listed = [{"method": e} if isinstance(e, str) else e for e in self.entry["methods"]]
        for name, declaration in self.settings["methods"].items():
            if self.name in declaration["experiments"] and all(e["method"] != name for e in listed):
                listed.append({"method": name})
        sweep = [{key: each} for key, values in self.entry["sweep"].items() for each in values]
        arithmetic = {key: self.settings[key] for key in ("precision", "geometry")}
        entries, accepted = [], set[str]()
        for given, swept, stream in product(listed, sweep or [{}], self.entry["streams"]):
            name = given["method"]
            method = find_method(name, self.own)
            takes = resolve_options(name, method)
            accepted |= takes.keys()
            # The protocol and the streams speak to every method, and each takes what it knows.
            protocol = {key: each for key, each in self.entry["protocol"].items() if key in takes}
            mine = {key: each for key, each in stream.items() if key in (*takes, *STREAM_KEYS)}
            said = {key: each for key, each in given.items() if key != "method"} | swept | mine
            chosen = {key: each for key, each in said.items() if key not in STREAM_KEYS}
            layers = arithmetic, self.dataset.options(name), protocol, chosen
            options = resolve_options(name, method, *layers)
            if any(key in layer for key in ("seed", "device") for layer in layers):
                raise PointshiftError("`seeds` and `device` are top-level settings. Move it there.")
            del options["seed"], options["device"]
            entries.append(Entry(name, method, said, options))
        for layer in (self.entry["protocol"], *self.entry["streams"]) if entries else ():
            for key in layer.keys() - STREAM_KEYS:
                require("option", key, sorted(accepted))
        return entries

    def _row(self, entry: Entry) -> Settings:
        seeds = self.settings["seeds"]
        return {
            "method": entry.name,
            "listed": entry.listed,
            "variant": variant_of(entry.listed),
            "objective": entry.method.objective,
            "plain": entry.method.module == PLAIN and not entry.options["clean"],
            "needs": list(entry.method.needs),
            "runs": {str(s): [self._keep(job) for job in self._runs(entry, s)] for s in seeds},
        }

    def _runs(self, entry: Entry, seed: int) -> list[Job]:
        dataset = self.dataset
        limits = [self.entry.get("clouds", self.settings["clouds"])]
        limits.append((self.settings["subsets"] | self.entry["subsets"]).get(entry.name))
        clouds = min((each for each in limits if each), default=None)
        stream = Stream(**entry.stream, seed=seed, clouds=clouds)
        showcase = dataset.entry["showcase"] if self.entry["showcase"] else None
        shards = dataset.entry["shards"] if entry.method.independent and not showcase else 1
        groups = in_groups(
            self.corruptions, 1 if shards > 1 else self.settings["corruptions_per_job"]
        )
        if stream.stream in ACROSS_SETS:
            groups = [[each for each in self.corruptions if each != CLEAN]]

        jobs = []
        for severity, group, shard in product(self.severities, groups, range(shards)):
            if severity != self.severities[-1]:
                group = [each for each in group if each != CLEAN]
            if not (sets := as_sets(group, severity)):
                continue
            names = [set_name(*each) for each in sets]
            inputs = {
                n: dataset.corrupted(*each, seed) for n, each in zip(names, sets, strict=True)
            }
            inputs["checkpoint"] = dataset.checkpoint(entry.method.objective, seed)
            settings = entry.settings | {"sets": names, "showcase": showcase}
            settings["stream"] = vars(stream) | {"shard": shard, "shards": shards}
            parts: list[Any] = ["evaluate", dataset.name, entry.name, variant_of(entry.listed)]
            parts += [self.name, names[0], seed, f"shard{shard}" if shards > 1 else ""]
            name = "/".join(str(part) for part in parts if part != "")
            hints = {"module": entry.method.module, "dataset": dataset.name}
            jobs.append(
                self.graph.add(
                    "evaluate", "evaluate", name, entry.name, settings, inputs, entry.code, **hints
                )
            )
        return jobs

    def _timing(self, entries: list[Entry]) -> Job:
        """All the entries take turns in one job, which has the device to itself."""
        seed, severity = self.settings["seeds"][0], self.severities[-1]
        sample = as_sets(self.corruptions, severity)[0]
        inputs = {"clouds": self.dataset.corrupted(*sample, seed)}
        for entry in entries:
            inputs[entry.method.objective] = self.dataset.checkpoint(entry.method.objective, seed)
        settings = self.settings["timing"] | {
            "set": set_name(*sample),
            "single": self.entry["timing"] == "single",
            "entries": [e.settings | {"objective": e.method.objective} for e in entries],
        }
        code = tuple(sorted({module for entry in entries for module in entry.code}))
        name, modules = (
            f"measure/{self.dataset.name}/{self.name}",
            [e.method.module for e in entries],
        )
        return self.graph.add(
            "measure", "measure", name, self.name, settings, inputs, code, modules=modules
        )

    def _marginals(self) -> Job:
        seed = self.settings["seeds"][0]
        inputs = {
            "checkpoint": self.dataset.checkpoint("source", seed),
            "clean": self.dataset.clean,
        }
        name = f"illustrate/{self.dataset.name}/{self.name}"
        settings = {"grid": self.entry["grid"], "split": self.dataset.split}
        return self.graph.add("illustrate", "marginals", name, "marginals", settings, inputs)

    def _keep(self, job: Job) -> str:
        self.jobs.append(job)
        return job.output

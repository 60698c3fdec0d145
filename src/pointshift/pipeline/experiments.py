"""The jobs of one experiment on one dataset."""

from dataclasses import replace
from itertools import product

from pointshift import machine
from pointshift.corruptions.names import CLEAN, NAMES, PAIRS, set_name
from pointshift.errors import PointshiftError, require
from pointshift.evaluation.streams import ACROSS_SETS, Stream
from pointshift.pipeline import orders
from pointshift.pipeline.contenders import Contender, Contenders
from pointshift.pipeline.data import DatasetJobs, as_sets, in_groups, sets_label
from pointshift.report.manifest import PartPlan, RowPlan, variant_of
from pointshift.report.names import slug
from pointshift.stored import Stored

SWEEPS = ("sweep", "speed")  # the views that draw the unadapted network as a line


class ExperimentJobs:
    def __init__(self, name: str, dataset: DatasetJobs) -> None:
        self.name, self.dataset = name, dataset
        self.graph, self.settings = dataset.graph, dataset.settings
        self.entry = self.settings.experiments[name]
        self.corruptions = self.entry.corruptions or (*NAMES, CLEAN)
        self.severities = sorted(self.entry.severities or self.settings.severities)
        with self.settings.at("experiments", name):
            self._check()
            self.part = self._plan()

    def _check(self) -> None:
        entry = self.entry
        for corruption in self.corruptions:
            require("corruption", corruption, (*NAMES, CLEAN, *PAIRS))
        if set(self.corruptions) == {CLEAN}:
            raise PointshiftError("it has no corruption but `clean`. Add one.")
        if len(set(self.corruptions)) < len(self.corruptions):
            raise PointshiftError("it lists a corruption twice. Remove one.")
        for view, setting, given in (
            ("sweep", "sweep", entry.sweep),
            ("speed", "timing", entry.timing),
            ("scale", "recipes", entry.recipes),
            ("scale", "differences", entry.differences),
        ):
            if entry.view == view and not given:
                raise PointshiftError(f"it has the view {view} but no `{setting}`. Add that.")
        for label, level in entry.recipes.items():
            with self.settings.at("experiments", self.name, "recipes", label):
                for objective in ("source", *level.training) if level.given("options") else ():
                    self.settings.setup(objective, 0, self.dataset.entry, last=level)

    def _plan(self) -> PartPlan:
        entry, field = self.entry, Contenders(self.name, self.dataset)
        contenders = field.listed()
        if not contenders and entry.view != "marginals":
            raise PointshiftError("it has no `methods`. Add one.")
        for name in (each for pair in entry.differences for each in pair):
            require("method in `differences`", name, {each.call.name for each in contenders})
        return PartPlan(
            self.name,
            self.dataset.shown,
            entry.title,
            entry.paper,
            entry.view,
            entry.compare or self.name,
            rows=tuple(map(self._row, contenders)),
            baselines=tuple(map(self._row, field.unadapted(contenders)))
            if entry.view in SWEEPS
            else (),
            swept=next(iter(entry.sweep), None),
            streams=tuple(variant_of(dict(each)) for each in entry.streams),
            differences=entry.differences,
            timing=entry.timing,
            timings=self._timing(contenders) if entry.timing and contenders else None,
            marginals=self._marginals() if entry.view == "marginals" else None,
        )

    def _checkpoint(self, who: Contender, seed: int) -> Stored:
        statistics = "source data" in who.method.needs
        return self.dataset.checkpoint(who.method.objective, seed, who.recipe, statistics)

    def _row(self, who: Contender) -> RowPlan:
        checkpoints = {seed: self._checkpoint(who, seed) for seed in self.settings.seeds}
        return RowPlan(
            who.call.name,
            who.listed,
            who.method.objective,
            who.recipe[0] if who.recipe else "",
            who.plain,
            who.method.needs,
            {seed: str(each.path) for seed, each in checkpoints.items()},
            {seed: self._runs(who, seed, each) for seed, each in checkpoints.items()},
        )

    def _runs(self, who: Contender, seed: int, checkpoint: Stored) -> tuple[Stored, ...]:
        settings, entry, dataset, method = self.settings, self.entry, self.dataset, who.call.name
        limits = [entry.clouds if "clouds" in entry.model_fields_set else settings.clouds]
        limits.append(entry.subsets.get(method, settings.subsets.get(method)))
        clouds = min((each for each in limits if each), default=None)
        stream = Stream(**who.stream, seed=seed, clouds=clouds)
        showcase = dataset.entry.showcase if entry.showcase else None
        shards = dataset.entry.shards if who.method.independent and not showcase else 1
        groups = in_groups(self.corruptions, 1 if shards > 1 else settings.corruptions_per_job)
        if stream.stream in ACROSS_SETS:
            groups = [[each for each in self.corruptions if each != CLEAN]]

        runs, variant = [], variant_of(who.listed)
        for severity, group, shard in product(self.severities, groups, range(shards)):
            if severity != self.severities[-1]:
                group = [each for each in group if each != CLEAN]
            if not (sets := as_sets(group, severity)):
                continue
            order = orders.Evaluate(
                checkpoint,
                tuple(dataset.corrupted(*each, seed) for each in sets),
                tuple(set_name(*each) for each in sets),
                who.call,
                replace(stream, shard=shard, shards=shards),
                showcase,
                dataset.split,
            )
            part = f"shard{shard}" if shards > 1 else ""
            name = (
                "evaluate",
                dataset.name,
                method,
                variant,
                self.name,
                order.sets[0],
                str(seed),
                part,
            )
            run = "-".join(
                filter(None, (slug(variant)[:60] if variant else "", sets_label(sets), part))
            )
            place = f"{dataset.folder}/{slug(method)}/{dataset.split}/{run}"
            runs.append(
                self.graph.add("/".join(filter(None, name)), order, place, dataset.name, who.code)
            )
        return tuple(runs)

    def _timing(self, contenders: list[Contender]) -> Stored:
        """All of them take turns in one job, which has the device to itself."""
        settings, seed = self.settings, self.settings.seeds[0]
        sample = as_sets(self.corruptions, self.severities[-1])[0]
        order = orders.Measure(
            tuple(self._checkpoint(each, seed) for each in contenders),
            tuple(each.call for each in contenders),
            self.dataset.corrupted(*sample, seed),
            set_name(*sample),
            self.entry.timing == "single",
            settings.timing.seconds,
            settings.timing.device or machine.device_name(settings.device),
        )
        code = tuple(sorted({module for each in contenders for module in each.code}))
        name, place = (
            f"measure/{self.dataset.name}/{self.name}",
            f"{self.dataset.folder}/{self.name}",
        )
        return self.graph.add(name, order, place, self.dataset.name, code)

    def _marginals(self) -> Stored:
        dataset = self.dataset
        checkpoint = dataset.checkpoint("source", self.settings.seeds[0])
        order = orders.Marginals(checkpoint, dataset.clean, dataset.split, self.entry.grid)
        name = f"illustrate/{dataset.name}/{self.name}"
        return self.graph.add(name, order, f"{dataset.folder}/marginals", dataset.name)

"""From settings to the plan: every job that the preset's report needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from pointshift import machine
from pointshift.adapters.catalogue import declare, find_method, resolve_options
from pointshift.adapters.declarations import Method
from pointshift.corruptions.names import CLEAN, NAMES, set_name
from pointshift.errors import PointshiftError, require
from pointshift.pipeline.datasets import Dataset, as_sets
from pointshift.pipeline.experiments import Experiment
from pointshift.pipeline.graph import Graph
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.settings import Settings


@dataclass
class Plan:
    settings: Settings
    graph: Graph
    report: Job
    preview: Job  # a report of the first experiment alone, which comes early

    def needed(self, *targets: Job, only_pending: bool = False) -> list[Job]:
        """The jobs that `targets` rest on, inputs first. Nothing finished needs its inputs."""
        found: dict[str, Job] = {}

        def visit(job: Job) -> None:
            if job.rule and job.output not in found and not (only_pending and job.done):
                for path in job.inputs.values():
                    visit(self.graph.jobs[path])
                found[job.output] = job

        for target in targets or (self.report,):
            visit(target)
        return list(found.values())

    def pending(self) -> list[Job]:
        return self.needed(only_pending=True)


def own_methods(settings: Settings) -> dict[str, Method]:
    own = {}
    for name, entry in settings["methods"].items():
        for experiment in entry["experiments"]:
            require(f"experiment for the method {name}", experiment, settings["experiments"])
        own[name] = declare(name, **{k: v for k, v in entry.items() if k != "experiments"})
    return own


def make_plan(settings: Settings) -> Plan:
    if not settings["timing"]["device"]:
        gpu = next(iter(machine.gpus().values()), None) if settings["device"] != "cpu" else None
        settings = settings | {
            "timing": settings["timing"] | {"device": gpu or machine.processor_name()}
        }
    graph, own = Graph(settings), own_methods(settings)
    _check_names(settings, own)
    datasets = {name: Dataset(graph, name) for name in settings["datasets"]}

    planned: list[tuple[Experiment, Settings]] = []
    for name in _chosen_experiments(settings):
        try:
            for dataset in settings["experiments"][name]["datasets"] or datasets:
                require("dataset", dataset, datasets)
                experiment = Experiment(name, datasets[dataset], own)
                planned.append((experiment, experiment.plan()))
        except PointshiftError as error:
            raise PointshiftError(f"the experiment {name}: {error}") from None

    first = [pair for pair in planned if pair[0].name == planned[0][0].name]
    report = _report(graph, planned, preview=False)
    preview = _report(graph, first, preview=True) if len(first) < len(planned) else report
    graph.check_references()
    return Plan(settings, graph, report, preview)


def _chosen_experiments(settings: Settings) -> Iterable[str]:
    names = [*settings["run"], *settings["add"]]
    for name in names:
        require("experiment", name, [*settings["experiments"], "all"])
    if not names:
        raise PointshiftError("`run` names no experiment. Add one, such as main.")
    everything = settings["experiments"] if "all" in names else ()
    return dict.fromkeys([*(name for name in names if name != "all"), *everything])


def _check_names(settings: Settings, own: dict[str, Method]) -> None:
    """A misspelt name is an error even where today's experiments would not reach it."""
    for holder in (settings, *settings["datasets"].values()):
        for name, options in holder["options"].items():
            resolve_options(name, find_method(name, own), options)
    for holder in (settings, *settings["experiments"].values()):
        for name in holder["subsets"]:
            find_method(name, own)
    for name in settings["accept_terms"]:
        require("source in accept_terms", name, settings["sources"])


def _gallery(dataset: Dataset, corruptions: list[str], severity: int) -> Job:
    seed = dataset.settings["seeds"][0]
    sets = as_sets([CLEAN, *corruptions], severity)
    inputs = {set_name(*each): dataset.corrupted(*each, seed) for each in sets}
    settings = {"sets": sets, "showcase": dataset.entry["showcase"], "split": dataset.split}
    if not dataset.arrays:
        inputs["prepared"], settings["damage"] = dataset.clean, dataset.damage(seed)
    name = f"illustrate/{dataset.name}/gallery"
    return dataset.graph.add("illustrate", "gallery", name, "gallery", settings, inputs)


def _report(graph: Graph, planned: list[tuple[Experiment, Settings]], preview: bool) -> Job:
    settings = graph.settings
    jobs = [job for experiment, _ in planned for job in experiment.jobs]
    datasets = []
    for dataset in dict.fromkeys(experiment.dataset for experiment, _ in planned):
        mine = [experiment for experiment, _ in planned if experiment.dataset is dataset]
        used = [name for name in NAMES if any(name in each.corruptions for each in mine)]
        jobs.append(_gallery(dataset, used, max(each.severities[-1] for each in mine)))
        about = {"name": dataset.name, "title": dataset.entry["title"] or dataset.name}
        about |= {"regenerated": dataset.entry["regenerated"] and not dataset.arrays}
        about |= {
            "damage": "given arrays" if dataset.arrays else dataset.damage(0) | {"seed": None}
        }
        datasets.append(about | {"gallery": jobs[-1].output})
    shown = ("preset", "about", "split", "seeds", "published")
    manifest = {key: settings[key] for key in shown} | {
        "datasets": datasets,
        "parts": [part for _, part in planned],
        "pins": graph.pinned,
        "preview": preview,
    }
    name = f"report/{settings['preset']}{'/preview' if preview else ''}"
    inputs = {job.output: job for job in jobs}
    # The data is in the key through the runs; these checksums are only shown.
    return graph.add(
        "report", "report", name, settings["preset"], manifest, inputs, checksums=graph.checksums
    )

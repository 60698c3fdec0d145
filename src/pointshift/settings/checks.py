"""A misspelt name is an error even where today's experiments would not reach it."""

from pointshift.adapters.catalogue import find_method, resolve_options
from pointshift.errors import PointshiftError, require
from pointshift.report.names import slug
from pointshift.settings.experiments import STREAM_KEYS
from pointshift.settings.model import Settings
from pointshift.settings.networks import Level


def check_names(settings: Settings) -> None:
    own = settings.own_methods()
    levels: dict[tuple[str, ...], Level] = {(): settings}
    levels |= {("datasets", name): each for name, each in settings.datasets.items()}
    for name, experiment in settings.experiments.items():
        levels |= {("experiments", name, "recipes", r): e for r, e in experiment.recipes.items()}
        with settings.at("experiments", name):
            for method in experiment.subsets:
                find_method(method, own)
        for method, given in experiment.options.items():
            with settings.at("experiments", name, "options", method):
                options = {key: each for key, each in given.items() if key not in STREAM_KEYS}
                resolve_options(method, find_method(method, own), options)
    with settings.at("subsets"):
        for method in settings.subsets:
            find_method(method, own)
    for path, level in levels.items():
        for name, given in level.options.items():
            with settings.at(*path, "options", name):
                resolve_options(name, find_method(name, own), given)
    for name, entry in settings.methods.items():
        with settings.at("methods", name, "experiments"):
            for each in entry.experiments:
                require("experiment", each, settings.experiments)
    for key, chosen in (("run", settings.run), ("add", settings.add)):
        with settings.at(key):
            for name in chosen:
                require("experiment", name, [*settings.experiments, "all"])
    with settings.at("accept_terms"):
        for name in settings.accept_terms:
            require("source", name, settings.sources)
    _check_datasets(settings)


def _check_datasets(settings: Settings) -> None:
    if not settings.datasets:
        with settings.at("datasets"):
            raise PointshiftError("names no dataset. Add one, or give a `source`.")
    taken: dict[str, str] = {}
    for name in settings.datasets:
        # Some file systems do not tell letter cases apart.
        if (other := taken.setdefault(slug(name).casefold(), name)) != name:
            with settings.at("datasets", name):
                raise PointshiftError(
                    f"its files would be named {slug(name)}, like those of the dataset "
                    f"'{other}'. Rename one; `title` can keep the name that is shown."
                )

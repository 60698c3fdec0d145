"""From an experiment's entry to its contenders: each method at each of its settings."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from pointshift.adapters.catalogue import find_method, resolve_options
from pointshift.adapters.declarations import PLAIN, Method
from pointshift.errors import PointshiftError, require
from pointshift.pipeline.code import CLEANING
from pointshift.pipeline.data import DatasetJobs
from pointshift.pipeline.orders import Call, Options
from pointshift.settings.experiments import STREAM_KEYS, Choice
from pointshift.settings.networks import Level


@dataclass(frozen=True)
class Contender:
    """One method with one choice of options, stream and recipe."""

    call: Call
    method: Method
    listed: Options  # what the experiment lists for it, which is its variant
    stream: Options
    recipe: tuple[str, Level] | None  # None for the preset's own network

    @property
    def code(self) -> tuple[str, ...]:
        return (self.call.module, CLEANING) if self.call.options["clean"] else (self.call.module,)

    @property
    def plain(self) -> bool:
        return self.method.module == PLAIN and not self.call.options["clean"]


class Contenders:
    def __init__(self, experiment: str, dataset: DatasetJobs) -> None:
        self.experiment, self.dataset, self.settings = experiment, dataset, dataset.settings
        self.entry, self.own = self.settings.experiments[experiment], self.settings.own_methods()

    def listed(self) -> list[Contender]:
        entry, chosen = self.entry, list(self.entry.methods)
        for name, own in self.settings.methods.items():
            if self.experiment in own.experiments and all(c.method != name for c in chosen):
                chosen.append(Choice(method=name))
        sweep = [{key: each} for key, values in entry.sweep.items() for each in values]
        cases = product(entry.recipes or [""], chosen, sweep or [{}], entry.streams)
        found = [
            self._one(choice.method, choice.options | swept, dict(stream), recipe)
            for recipe, choice, swept, stream in cases
        ]
        accepted = {option for each in found for option in each.call.options}
        for layer in (entry.protocol, *entry.streams) if found else ():
            for key in layer.keys() - STREAM_KEYS:
                require("option", key, sorted(accepted))
        return found

    def unadapted(self, contenders: list[Contender]) -> list[Contender]:
        """The networks that `contenders` start from, as they were trained."""
        starts = {(c.method.objective, c.listed.get("recipe", "")): None for c in contenders}
        recipes = self.entry.recipes
        return [self._one(plain, {}, {}, recipe if recipes else "") for plain, recipe in starts]

    def _one(self, name: str, given: Options, stream: Options, recipe: str) -> Contender:
        settings, entry, method = self.settings, self.entry, find_method(name, self.own)
        takes = (*resolve_options(name, method), *STREAM_KEYS)
        level = entry.recipes.get(recipe, Level())
        # The protocol and the streams speak to every method, and each takes what it knows.
        protocol = {key: each for key, each in entry.protocol.items() if key in takes}
        listed = given | {k: each for k, each in stream.items() if k in takes}
        said: dict[str, Any] = {"precision": settings.precision, "geometry": settings.geometry}
        said |= self.dataset.options(name, level) | protocol
        said |= dict(entry.options.get(name, {})) | listed
        if "seed" in said or "device" in said:
            raise PointshiftError("`seeds` and `device` are top-level settings. Move it there.")
        order = {key: said.pop(key) for key in STREAM_KEYS if key in said}
        options = resolve_options(name, method, said)
        del options["seed"], options["device"]
        module, _, kind = method.module.partition(":")
        return Contender(
            Call(name, options, method.objective, kind, module),
            method,
            listed | ({"recipe": recipe} if recipe else {}),
            order,
            (recipe, level) if level.network.given() or level.training else None,
        )

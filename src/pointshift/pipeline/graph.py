"""The jobs of one plan, each made once, with the user's pins and reruns applied."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pointshift import machine
from pointshift.errors import PointshiftError, unknown
from pointshift.pipeline import folders
from pointshift.pipeline.code import code_hashes
from pointshift.pipeline.contents import content_hash
from pointshift.pipeline.jobs import Job, key_of
from pointshift.pipeline.settings import Settings

PINNABLE = ("train", "corrupt")
LOCAL = "local"
_RESOURCES = {"threads": 1, "mem_mb": 4000, "runtime": 240, "gpu_percent": 0}


class Graph:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs: dict[str, Job] = {}  # by output
        self.pinned: dict[str, str] = {}
        self.checksums: dict[str, str] = {}  # of the data that came from outside
        self._names: dict[str, str] = {}

    def add(
        self,
        rule: str,
        task: str,
        name: str,
        stem: str,
        settings: Settings,
        inputs: dict[str, Job],
        entries: tuple[str, ...] = (),
        **hints: Any,
    ) -> Job:
        """`stem` starts the output's name. `entries` is code that the task loads by name."""
        self._names[name] = rule
        if rule in PINNABLE and name in self.settings["pins"]:
            return self._pin(name, Path(self.settings["pins"][name]))
        reruns = [n for pattern, n in self.settings["rerun"].items() if _matches(name, pattern)]
        entries = (f"pointshift.cli.tasks.{task}", *entries)
        job = Job(rule, name, "", "", task, settings, code_hashes(entries), entries=list(entries))
        job.settings = settings | ({"rerun": reruns} if reruns else {})
        job.input_keys = {role: each.key for role, each in inputs.items()}
        job.inputs = {role: each.output for role, each in inputs.items()}
        job.local = [role for role, each in inputs.items() if each.name == LOCAL]
        job.hints = hints | {key: self.settings[key] for key in ("device", "snapshot_seconds")}
        job.key = key_of(job.ingredients())
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", stem)
        job.output = str(folders.output_for(rule, f"{stem}-{job.key}"))
        return self._keep(job)

    def source(self, reference: str) -> Job:
        """One of `sources`, or else a local path."""
        sources = self.settings["sources"]
        if reference not in sources:
            path = Path(reference).expanduser()
            if not path.exists() and reference.isidentifier():
                hint = unknown("source", reference, sources)
                raise PointshiftError(f"{reference}: no such file or folder, and an {hint}")
            return self.local(path)
        source = sources[reference]
        if source["path"]:
            return self.local(Path(source["path"]).expanduser())
        shared = {"checksum": source["checksum"], "bytes": source["bytes"]}
        mirrors = [shared | mirror for mirror in source["mirrors"]]
        # Mirrors come and go, and the data stays the same.
        checksums = sorted({each["checksum"] for each in mirrors or [shared] if each["checksum"]})
        self.checksums[source["file"]] = " or ".join(checksums) or "none is published"
        key = key_of(checksums or source["file"])
        output = folders.cache(self.settings["cache"]) / key / source["file"]
        job = Job("download", f"download/{reference}", str(output), key, "download")
        job.hints = source | {"mirrors": mirrors, "source": reference}
        return self._keep(job)

    def local(self, path: Path) -> Job:
        if not path.exists():
            raise PointshiftError(
                f"{path}: no such file or folder. Correct the path in the settings."
            )
        if str(path) not in self.jobs:
            self.jobs[str(path)] = Job("", LOCAL, str(path), content_hash(path))
            self.checksums[path.name] = f"sha256:{self.jobs[str(path)].key}"
        return self.jobs[str(path)]

    def check_references(self) -> None:
        """A pin or a rerun for this preset's datasets must name one of its jobs."""
        known = {"pins": [name for name, rule in self._names.items() if rule in PINNABLE]}
        known["rerun"] = list(self._names)
        presets_apart = set(self.settings["all_datasets"]) - set(self.settings["datasets"])
        for setting, names in known.items():
            for pattern in self.settings[setting]:
                elsewhere = presets_apart & set(pattern.split("/"))
                exact = setting == "pins"
                found = pattern in names if exact else any(_matches(n, pattern) for n in names)
                if not found and not elsewhere:
                    hint = str(unknown("job", pattern, names)).partition(" Choose from")[0]
                    raise PointshiftError(
                        f"`{setting}` has an {hint} See `pointshift plan --jobs`."
                    )

    def _pin(self, name: str, path: Path) -> Job:
        if not path.is_file():
            raise PointshiftError(
                f"{path}: is pinned for {name} but missing. Pull it, or unpin it."
            )
        self.pinned[name] = path.name
        # One of the store's keeps its key, so that the runs made from it stay fresh.
        keyed = re.search(r"-([0-9a-f]{16})\.\w+$", path.name)
        if keyed and path.resolve().is_relative_to(folders.STORE.resolve()):
            return self.jobs.setdefault(str(path), Job("", name, str(path), keyed[1]))
        return self.local(path)

    def _keep(self, job: Job) -> Job:
        job.resources = _RESOURCES | self.settings["resources"].get(job.rule, {})
        if self.settings["device"] == "cpu":
            job.resources["gpu_percent"] = 0
        # A cluster's submitting host has no GPU to tell by, so the settings have a say.
        likely = self.settings["device"] == "cuda" or self.settings["needs_gpu"] or machine.gpus()
        job.hints["cuda"] = bool(job.resources["gpu_percent"] and likely)
        return self.jobs.setdefault(job.output, job)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)

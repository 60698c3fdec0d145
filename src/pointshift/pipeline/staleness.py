"""Why a job has to run, and which outputs no plan needs any more."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pointshift.pipeline import folders
from pointshift.pipeline.jobs import Job, record_for
from pointshift.pipeline.plan import Plan

NEW = "it has not run yet"


def reasons(jobs: Iterable[Job]) -> dict[str, str]:
    """By output: how each job differs from the most similar one of its name that has run."""
    earlier = defaultdict(list)
    for path in sorted(folders.RECORDS.glob("*.json")):
        record = json.loads(path.read_text())
        earlier[record["name"]].append(record)
    result = {}
    for job in jobs:
        now = json.loads(json.dumps(job.ingredients()))
        changes = [(_changes(job, then, now), then["output"]) for then in earlier[job.name]]
        if not changes:
            result[job.output] = NEW
            continue
        found, output = min(changes, key=lambda each: len(each[0]))
        more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
        was = f" (was {output})" if job.rule in ("train", "corrupt") else ""
        result[job.output] = "; ".join(found[:3]) + more + was if found else "its output is missing"
    return result


def _changes(job: Job, then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    code = [f"the code of {name} changed" for name, _, _ in _differences(then["code"], now["code"])]
    inputs = [role for role, _, _ in _differences(then["inputs"], now["inputs"])]
    if job.rule == "report":
        return code + ["its runs or its layout changed"] * (then["settings"] != now["settings"])
    settings = [
        f"{name} changed" if isinstance(new, list) else f"{name}: {old} → {new}"
        for name, old, new in _differences(then["settings"], now["settings"])
    ]
    return settings + code + [f"its input {role} changed" for role in inputs]


def _differences(old: Any, new: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield path, old, new


def unplanned(plans: Iterable[Plan]) -> list[Path]:
    """The outputs, records, saved states and leftovers that none of `plans` has a use for."""
    jobs = [job for plan in plans for job in plan.graph.jobs.values()]
    kept = {
        p.resolve() for job in jobs for p in (job.target, record_for(job.target), job.state_file)
    }
    places = [folders.STORE / folder for folder, _ in folders.OUTPUTS.values()]
    places += [folders.RECORDS, folders.WORK / "state"]
    return sorted(
        path for place in places for path in place.glob("*") if path.resolve() not in kept
    )

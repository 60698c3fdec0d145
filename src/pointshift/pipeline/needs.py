"""What a plan needs before it starts: downloads, disk, compute, terms and tools."""

import shutil
import sys
from collections import Counter
from pathlib import Path

from pointshift import machine
from pointshift.corruptions.names import PAIRS, SCANS
from pointshift.network.config import Architecture
from pointshift.pipeline import folders
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.plan import Plan

GB = 1e9
GENERATED_CLASSES = 20


def cloud_count(plan: Plan, job: Job, split: str) -> int | None:
    """The size of a split of the job's dataset, where the settings tell it."""
    entry = plan.settings["datasets"][job.hints["dataset"]]
    sizes = entry["sizes"] or {}
    if entry["per_class"]:
        classes = len(entry["classes"] or range(GENERATED_CLASSES))
        sizes = {name: count * classes for name, count in entry["per_class"].items()}
    if not sizes.keys() >= {"train", "test"}:
        return None
    held = round(sizes["train"] * entry["validation"])
    return {"train": sizes["train"] - held, "validation": held, "test": sizes["test"]}[split]


def workload(plan: Plan, job: Job) -> int | None:
    """The clouds that a job passes through a network or corrupts. None where that is not known."""
    if job.task == "train":
        count = cloud_count(plan, job, "train")
        recipe = {"epochs": 300, "min_steps": 0, "batch_size": 250} | job.settings["recipe"]
        return count and max(count * recipe["epochs"], recipe["min_steps"] * recipe["batch_size"])
    if job.task not in ("evaluate", "corrupt", "arrays"):
        return 0
    stream = job.settings.get("stream", {})
    limits = (cloud_count(plan, job, plan.settings["split"]), stream.get("clouds"))
    count = 1 if job.settings.get("showcase") else min((n for n in limits if n), default=None)
    return count and count * len(job.settings["sets"]) // stream.get("shards", 1)


def gradient_steps(job: Job, clouds: int) -> int:
    options = job.settings["options"]
    per_step = options.get("stride", 1) * options.get("batch_size", 1)
    return clouds * options.get("steps", 1) // per_step if "lr" in options else 0


def download_bytes(job: Job) -> float:
    return job.hints["bytes"] or job.hints["about_gb"] * GB


def disk_bytes(plan: Plan) -> Counter[Path]:
    """A rough count of the bytes still to be written, for the cache and for the store."""
    sizes: Counter[Path] = Counter()
    for job in plan.pending():
        clouds, size = workload(plan, job) or 0, 0.0
        if job.rule == "download":
            sizes[folders.cache(plan.settings["cache"])] += int(download_bytes(job))
            size = job.hints["unpacked_gb"] * GB
        elif job.rule == "prepare":
            size = sum(cloud_count(plan, job, s) or 0 for s in ("train", "test")) * 2048 * 12
        elif job.rule == "corrupt":
            size = clouds * plan.settings["datasets"][job.hints["dataset"]]["points"] * 12
        elif job.rule == "train":
            net = Architecture(**job.settings["network"])
            size = 4 * 13 * net.width**2 * (net.depth + net.decoder_depth)
        elif job.rule == "evaluate":
            size = clouds * 250 * (21 if job.settings["options"].get("record") == "steps" else 1)
        # DVC's cache holds a second copy.
        sizes[folders.STORE] += int(size) * (2 if Path(".dvc").is_dir() else 1)
    return sizes


def missing(plan: Plan, on_cluster: bool = False) -> list[str]:
    """All that stands in the way of the plan, each with its cure."""
    settings, pending, problems = plan.settings, plan.pending(), []
    wants_gpu = settings["device"] == "cuda" or (
        settings["needs_gpu"] and settings["device"] == "auto"
    )
    computes = any(job.resources["gpu_percent"] for job in pending)
    if wants_gpu and computes and not on_cluster and not machine.gpus():
        problems.append(
            "A GPU: none was found. Submit to a cluster with `--profile workflow/profiles/slurm`, "
            "or set `device: cpu` and expect a very long wait."
        )
    for job in pending:
        source = job.hints.get("source")
        if job.hints.get("terms") and source not in settings["accept_terms"]:
            problems.append(
                f"The terms of {source}: read {job.hints['terms']}, then add {source} to "
                "`accept_terms`."
            )
    if any(map(_builds_meshes, pending)) and not _imports("open3d"):
        problems.append(
            "Open3D, for `surface: poisson`: install the `poisson` extra and the system libraries "
            "that `import open3d` asks for, or set the datasets' `surface` to points."
        )
    by_disk: dict[int, tuple[Path, int]] = {}
    for path, size in disk_bytes(plan).items():
        folder = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
        disk = folder.stat().st_dev
        by_disk[disk] = folder, size + by_disk.get(disk, (folder, 0))[1]
    for folder, size in by_disk.values():
        if size > (free := shutil.disk_usage(folder).free):
            problems.append(
                f"Disk: about {size / GB:.1f} GB are needed at {folder}, and {free / GB:.1f} GB "
                "are free. Make room, or point `cache` at another disk."
            )
    return problems


def _builds_meshes(job: Job) -> bool:
    poisson = job.settings.get("damage", {}).get("surface") == "poisson"
    return poisson and any(name in (*SCANS, *PAIRS) for name, _ in job.settings["sets"])


def _imports(module: str) -> bool:
    # In a process of its own: it may be installed and still lack a system library.
    return bool(machine.output_of(sys.executable, "-c", f"import {module}; print('yes')"))

"""Running an issued job: once at a time, on the code and the data that its key stands for."""

import time
from glob import escape
from importlib import import_module
from pathlib import Path

from pointshift import seals
from pointshift.errors import PointshiftError
from pointshift.files import atomic, checksum, remove
from pointshift.pipeline import locks, orders
from pointshift.pipeline.contents import content_hash, stamps
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.revisions import keyed_code, revised
from pointshift.progress import duration, say
from pointshift.tasks.workplace import Workplace


def run_job(job: Job, gpu_percent: int) -> None:
    began = time.monotonic()
    if keyed_code(job.entries, job.order.by_source) | revised([f"task {job.task}"]) != job.code:
        raise _changed(job, "its code")
    with locks.held(job.key, f"{job.name}: an earlier run is still at this job; waiting for it."):
        if job.done:
            return
        if isinstance(job.order, orders.Download):  # It resumes, so it looks after its own file.
            _work(job, job.output)
        else:
            _checked(job, gpu_percent)
    say(f"{job.name}: done in {duration(time.monotonic() - began)}")


def _checked(job: Job, gpu_percent: int) -> None:
    for file in job.inputs:
        wanted = [each.lower().partition(":") for each in file.checksums]
        if wanted and not any(checksum(file.path, kind) == digest for kind, _, digest in wanted):
            raise seals.Damaged(file.path)
    before = {file.path: _times(file.path) for file in job.inputs if file.local}
    _check_untouched(job, before)
    for leftover in job.output.parent.glob(f"{escape(job.output.name)}.*.partial"):
        remove(leftover)
    locks.claim_gpu(gpu_percent)
    with atomic(job.output) as partial:
        try:
            _work(job, partial)
        except PointshiftError:  # A file that is being written looks damaged.
            _check_untouched(job, before)
            raise
        _check_untouched(job, before)
        job.record()


def _work(job: Job, target: Path) -> None:
    place = Workplace(
        target, job.output, job.name, job.device, job.state_file, job.snapshot_seconds, job.streams
    )
    import_module(f"pointshift.tasks.{job.task}").run(job.order, place)


def _times(path: Path) -> list[int]:
    return [modified for _, modified, _ in stamps(path).values()]


def _check_untouched(job: Job, before: dict[Path, list[int]]) -> None:
    """By their times too, which tell of an edit that was taken back while the job read."""
    for file in (each for each in job.inputs if each.local):
        if content_hash(file.path) != file.key or _times(file.path) != before[file.path]:
            raise _changed(job, str(file.path))


def _changed(job: Job, what: str) -> PointshiftError:
    return PointshiftError(
        f"{job.name}: {what} changed after it was planned, so {job.output} is no longer its key. "
        "Nothing was stored. Start `snakemake` again."
    )

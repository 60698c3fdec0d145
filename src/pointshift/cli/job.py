"""The two commands that the workflow's rules call."""

import io
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import TextIO

from pointshift.errors import PointshiftError
from pointshift.files import remove
from pointshift.progress import duration, say


class _Tee(io.TextIOBase):
    def __init__(self, *streams: TextIO) -> None:
        self.streams = streams

    def write(self, text: str) -> int:
        for stream in self.streams:
            # A closed terminal or a full disk must not hide the job's own error.
            try:
                stream.write(text)
                stream.flush()
            except OSError:
                continue
        return len(text)


def job(output: Path, log: Path, gpu_percent: int) -> None:
    """Run the job that the workflow issued for OUTPUT."""
    from pointshift.pipeline import locks
    from pointshift.pipeline.code import code_hashes
    from pointshift.pipeline.contents import content_hash
    from pointshift.pipeline.jobs import Job

    sys.stderr = _Tee(sys.stderr, log.open("a", encoding="utf-8"))
    began, issued = time.monotonic(), Job.issued(output)
    edited = code_hashes(issued.entries) != issued.code
    if edited or any(content_hash(issued.input(r)) != issued.input_keys[r] for r in issued.local):
        raise PointshiftError(
            f"{issued.name}: its code or data changed after it was planned, so {output} is no "
            "longer its key. Start `snakemake` again."
        )
    for leftover in (
        output.parent.glob(f"{output.name}.*.partial") if issued.rule != "download" else ()
    ):
        remove(leftover)
    locks.claim_gpu(gpu_percent)
    if issued.rule != "download":
        issued.record()
    import_module(f"pointshift.cli.tasks.{issued.task}").run(issued)
    say(f"{issued.name}: done in {duration(time.monotonic() - began)}")


def publish(report: Path, results: Path) -> None:
    """Copy a keyed report to its readable place."""
    from pointshift.pipeline import results as copy

    copy.publish(report, results)

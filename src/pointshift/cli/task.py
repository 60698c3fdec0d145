"""The commands that the workflow's rules call."""

import io
import sys
from pathlib import Path
from typing import Annotated, TextIO

import typer

from pointshift.cli.process import end_with_parent
from pointshift.errors import PointshiftError
from pointshift.settings.folders import spare_home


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


def task(
    name: str,
    inputs: Annotated[list[Path] | None, typer.Argument()] = None,
    output: Path = Path(),
    log: Path | None = None,
    gpu_percent: int = 0,
) -> None:
    """Carry out the task NAME on INPUTS, with the settings that were issued for --output."""
    from pointshift.cli.in_turn import run_in_turn
    from pointshift.pipeline.jobs import Job, key_at
    from pointshift.tasks.running import run_job

    end_with_parent()
    spare_home()
    if log:
        sys.stderr = _Tee(sys.stderr, log.open("a", encoding="utf-8", errors="backslashreplace"))
    issued = Job.issued(key_at(output))
    if name != issued.task:
        raise PointshiftError(f"{output}: is made by the task {issued.task}, and not by {name}.")
    if strangers := sorted(set(inputs or ()) - {each.path for each in issued.inputs}):
        raise PointshiftError(f"{output}: is not made from {strangers[0]}. Change the settings.")
    if not issued.shared:
        run_job(issued, gpu_percent, log)
    elif not run_in_turn([*map(Job.issued, issued.shared), issued], gpu_percent, log):
        raise typer.Exit(2)


def publish(report: Path, results: Path, only: Path | None = None) -> None:
    """Copy a keyed report, or only one file of it, to its readable place."""
    from pointshift.pipeline import results as copy

    copy.publish(report, results, only.relative_to(results).as_posix() if only else None)

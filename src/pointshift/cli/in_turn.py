"""Running several evaluations after one start-up."""

import gc
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from pointshift.cli.process import end_with_parent, errors_in_one_line
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.keys.code import code_hashes
from pointshift.pipeline.orders import Evaluate
from pointshift.tasks.running import run_job

TASK = "pointshift.tasks.evaluate"


def run_in_turn(jobs: list[Job], gpu_percent: int, log: Path | None) -> bool:
    """Each in a copy of this process, so that no crash or leftover state reaches the next.

    Returns whether all succeeded.
    """

    def run(job: Job) -> None:
        end_with_parent()
        with errors_in_one_line():
            run_job(job, gpu_percent, log)

    _start_up(jobs)
    copies = [get_context("fork").Process(target=run, args=(job,)) for job in jobs]
    for copy in copies:
        copy.start()
        try:
            copy.join()
        finally:  # If this process is told to stop, the copy saves its state first.
            copy.terminate()
            copy.join()
    return not any(each.exitcode for each in copies)


def _start_up(jobs: list[Job]) -> None:
    """What each would do first. A copy would lack any thread or GPU that this opened."""
    from pointshift.geometry.kernels import load_kernels

    code_hashes([TASK])
    import_module(TASK)
    if any(isinstance(job.order, Evaluate) and "lr" in job.order.method.options for job in jobs):
        import_module("torch._dynamo")  # A first optimiser imports it.
    load_kernels()
    gc.freeze()  # A collection would make each copy write to all the pages that it shares.

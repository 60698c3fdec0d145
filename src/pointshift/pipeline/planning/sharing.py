"""Which evaluations share a start-up. For a short one, importing torch is most of the work."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pointshift.pipeline.jobs import Job
from pointshift.pipeline.orders import Evaluate
from pointshift.pipeline.planning.needs import workload
from pointshift.pipeline.planning.plan import Plan
from pointshift.stored import Stored

SHORT = 10_000  # passes through a network, which a start-up may always have
BACKWARD = 3  # passes that a gradient costs


class StartUps:
    """Snakemake knows a start-up by its last job, whose process runs the others first.

    The jobs of one share a checkpoint and wait for the same jobs, so a failed input holds up no
    other row. Together they cost no more than the dearest evaluation, so they fit its time limit.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self._of = plan, dict[str, list[Job]]()

    def __len__(self) -> int:
        return len({jobs[-1].key for jobs in self._of.values()})

    def add(self, goal: Job) -> None:
        """Place what `goal` still needs. The jobs of an earlier goal never wait for these."""
        pending = {job.key: job for job in self.plan.pending(goal)}
        alike: dict[object, list[Job]] = defaultdict(list)
        for job in (each for each in pending.values() if each.key not in self._of):
            waits = frozenset(job.follows & pending.keys())
            shares = (job.order.checkpoint, waits) if isinstance(job.order, Evaluate) else job.key
            alike[shares].append(job)
        most = max(SHORT, *map(self._cost, pending.values()), 0)
        for jobs in (packed for each in alike.values() for packed in self._packed(each, most)):
            self._of |= {job.key: jobs for job in jobs}

    def stands_for(self, file: Stored) -> Path:
        """The output by which Snakemake knows that `file` has been made."""
        shared = len(self._of.get(file.key, ())) > 1
        return self._of[file.key][-1].output if shared else file.path

    def run_by(self, job: Job) -> list[Job]:
        """The jobs that run when Snakemake starts `job`, as they are to be issued."""
        *first, last = self._of.get(job.key, [job])
        shared = tuple(each.key for each in first)
        return [*first, replace(job, shared=shared)] if job.key == last.key else [job]

    def _packed(self, jobs: list[Job], most: float) -> Iterator[list[Job]]:
        while jobs := sorted(jobs, key=self._cost, reverse=True):
            taken, left, room = list[Job](), list[Job](), most
            for job in jobs:
                fits = self._cost(job) <= room
                (taken if fits else left).append(job)
                room -= fits * self._cost(job)
            yield taken
            jobs = left

    def _cost(self, job: Job) -> float:
        """In passes through the network, roughly. A user's options may mean anything."""
        if not isinstance(job.order, Evaluate):
            return 0
        options = job.order.method.options.items()
        sizes = {name: each for name, each in options if type(each) in (int, float) and each > 0}
        views = sizes.get("views", BACKWARD if "lr" in sizes else 0)
        passes = 1 + views * sizes.get("steps", 1) / sizes.get("stride", 1)
        return float(passes * (workload(self.plan.settings, job) or SHORT))

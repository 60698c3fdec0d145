"""The plan, as the Snakefile uses it."""

import os
import shlex
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from pointshift import machine
from pointshift.errors import PointshiftError
from pointshift.pipeline import folders, locks, needs, yaml_text
from pointshift.pipeline.jobs import Job
from pointshift.pipeline.plan import make_plan
from pointshift.pipeline.results import is_current
from pointshift.pipeline.settings import PARAMS, load_settings
from pointshift.progress import say

DVC_STAGE = "pointshift"


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except PointshiftError as error:
        say(f"error: {error}")
        os._exit(2)  # Snakemake would wrap any exception, SystemExit too, in a traceback.


class Flow:
    """Only the main process plans. A cluster job reads the Snakefile again, perhaps hours later,
    and takes its job as it was issued, so the settings may be edited while it waits."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.main = workflow, workflow.is_main_process
        self._jobs: dict[str, Job] = {}
        self._early: set[str] = set()
        self._token = str(folders.WORK / "published" / uuid.uuid4().hex)
        self.report = self.results = self.cache = ""
        if not self.main:
            return
        with _plainly():
            self.plan = plan = make_plan(load_settings(PARAMS, yaml_text.typed(config)))
        self._jobs = plan.graph.jobs
        self._early = {job.output for job in plan.needed(plan.preview)}
        self.report, self.results = (
            plan.report.output,
            str(folders.RESULTS / plan.settings["preset"]),
        )
        self.cache = str(folders.cache(plan.settings["cache"]))
        say(f"pointshift, preset {plan.settings['preset']}: {plan.settings['about']}")
        if machine.gpus() and "gpu_percent" not in workflow.global_resources:
            workflow.register_resource("gpu_percent", 100 * len(machine.gpus()))

    def output(self, rule: str) -> str:
        if rule == "download":
            return str(Path(self.cache or folders.WORK, "{job}"))
        return str(folders.output_for(rule, "{job}"))

    def job(self, rule: str, wildcards: Any) -> Job:
        output = self.output(rule).replace("{job}", wildcards.job)
        with _plainly():
            return self._jobs.get(output) or Job.issued(Path(output))

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        def of(wildcards: Any) -> list[str]:
            job = self.job(rule, wildcards)
            paths = {path for role, path in job.inputs.items() if role not in job.local}
            # Making a lost input again must not make the finished jobs after it run again.
            return [ancient(p) for p in sorted(paths) if not job.done or Path(p).exists()]

        return of

    def resource(self, rule: str, name: str) -> Callable[[Any], int]:
        return lambda wildcards: self.job(rule, wildcards).resources[name]

    def priority(self, rule: str) -> Callable[[Any], int]:
        """The first table comes first, and within that the long trainings start early."""
        rank = {"prepare": 3, "train": 2, "report": 4}.get(rule, 1)
        return lambda wildcards: rank + 10 * (self.job(rule, wildcards).output in self._early)

    def command(self, wildcards: Any) -> str:
        """How a job calls the command line."""
        methods = self.workflow.deployment_settings.deployment_method
        if not any(method.name == "CONDA" for method in methods):
            return f"exec {shlex.quote(sys.executable)} -P -m pointshift"
        # The environment gets the very code that was keyed, and nothing else from ours.
        return f"PYTHONPATH={folders.WORK / 'code'} exec python -P -m pointshift"

    def environment(self, rule: str) -> Callable[[Any], str]:
        def of(wildcards: Any) -> str:
            name = "cuda" if self.job(rule, wildcards).hints["cuda"] else "cpu"
            return str(Path(self.workflow.basedir, "envs", f"{name}.yaml"))

        return of

    def targets(self, wildcards: Any) -> list[str]:
        if not self.main:
            return []
        plan = self.plan
        if self.workflow.dryrun:
            for problem in needs.missing(plan, self._on_cluster()):
                say(f"warning: a real run would need this. {problem}")
        if is_current(plan.report.target, Path(self.results)):
            say(f"The results are up to date: {Path(self.results, 'report.html')}")
            return [self.report]
        # A new name each time, so that the copy is made whenever the bytes differ.
        early = [] if plan.report.done else [plan.preview.output]
        return [*early, self.report, self._token]

    def start(self) -> None:
        with _plainly():
            locks.claim_folder()
            if problems := needs.missing(self.plan, self._on_cluster()):
                listed = "".join(f"\n  - {problem}" for problem in problems)
                raise PointshiftError(f"nothing has started, because this is missing:{listed}")
            for job in self.workflow.dag.needrun_jobs():
                for output in job.output:
                    if planned := self._jobs.get(str(output)):
                        planned.issue()
        link = folders.WORK / "code" / "pointshift"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        with suppress(OSError):  # Only conda needs it, and not every file system has links.
            link.symlink_to(folders.PACKAGE.resolve())

    def finish(self, succeeded: bool) -> None:
        self._record()
        results = Path(self.results)
        if is_current(self.plan.report.target, results):
            say("")
            print((results / "summary.txt").read_text(encoding="utf-8"))
            print(f"Report: {results / 'report.html'}", flush=True)
        elif results.exists():
            say(f"{results} is from an earlier run, and does not reflect today's settings or code.")
        if not succeeded:
            say("Finished jobs are kept. Mend the error above, and start again.")

    def _on_cluster(self) -> bool:
        plugin = self.workflow.executor_plugin
        return bool(plugin and plugin.common_settings.non_local_exec)

    def _record(self) -> None:
        """Outputs that DVC has not recorded are not pushed, and `dvc exp run` deletes them."""
        if os.environ.get("DVC_STAGE") or not Path(".dvc").is_dir():
            return
        if not (shutil.which("git") and machine.output_of("git", "rev-parse", "--git-dir")):
            return
        folders.STORE.mkdir(exist_ok=True)
        folders.RESULTS.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "dvc", "commit", "--force", "--quiet", DVC_STAGE]
        if subprocess.run(command, check=False).returncode:
            say(f"warning: DVC has not recorded this run. Run `dvc commit -f {DVC_STAGE}`.")

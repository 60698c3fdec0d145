"""What the Snakefile and the rules of version 0.1 call, so that its folders keep working.

Those have one rule for each stage, whose one wildcard, `job`, is the rest of the output's path.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pointshift.pipeline.jobs import key_at
from pointshift.pipeline.orders import STORES
from pointshift.pipeline.snakefile import Pipeline, Wildcards
from pointshift.settings import folders


class _OneWildcard(Pipeline):
    def _key(self, wildcards: Wildcards) -> str:
        return key_at(Path(wildcards.job))


class Flow:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._pipeline = pipeline = _OneWildcard(workflow, config)
        self.targets, self.command = pipeline.everything, pipeline.command
        self.start, self.finish = pipeline.start, pipeline.finish
        self.results, self.report = pipeline.results, [*pipeline.whole_report(None)]

    def output(self, rule: str) -> str:
        if rule == "download":
            return str(Path(self._pipeline.cache, "{job}"))
        folder, suffix = STORES[rule]
        return str(folders.STORE / folder / f"{{job}}{suffix}")

    def inputs(self, rule: str) -> Callable[[Wildcards], list[str]]:
        return self._pipeline.input()

    def resource(self, rule: str, name: str) -> Callable[[Wildcards], int]:
        return self._pipeline.threads if name == "threads" else self._pipeline.resources[name]

    def priority(self, rule: str) -> Callable[[Wildcards], int]:
        return self._pipeline.priority

    def environment(self, rule: str) -> Callable[[Wildcards], str]:
        return self._pipeline.environment

"""A job: everything that one step of the workflow needs, and the key that names its output."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pointshift.errors import PointshiftError
from pointshift.files import write_text
from pointshift.pipeline.folders import RECORDS, WORK

RECORD_VERSION = 1


@dataclass
class Job:
    rule: str  # Snakemake's; "" for a file that is simply there
    name: str  # for people, and for `pins` and `rerun`
    output: str
    key: str
    task: str = ""  # the module of pointshift.cli.tasks that does the work
    settings: dict[str, Any] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    input_keys: dict[str, str] = field(default_factory=dict)
    # The rest does not count towards the key.
    inputs: dict[str, str] = field(default_factory=dict)
    local: list[str] = field(default_factory=list)  # the inputs that count by content
    entries: list[str] = field(default_factory=list)  # where `code` starts
    hints: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, int] = field(default_factory=dict)

    @property
    def target(self) -> Path:
        return Path(self.output)

    @property
    def done(self) -> bool:
        return self.target.exists()

    @property
    def state_file(self) -> Path:
        return WORK / "state" / f"{self.key}.safetensors"

    def input(self, role: str) -> Path:
        return Path(self.inputs[role])

    def ingredients(self) -> dict[str, Any]:
        return {"settings": self.settings, "code": self.code, "inputs": self.input_keys}

    def record(self) -> None:
        """Keep what the key was made from, so that `pointshift plan` can say what changed."""
        record = {"version": RECORD_VERSION, "name": self.name, "output": self.output}
        write_text(record_for(self.target), json.dumps(record | self.ingredients()))

    def issue(self) -> None:
        """Leave this job where the process that runs it will look."""
        write_text(_order_for(self.target), json.dumps(vars(self)))

    @staticmethod
    def issued(output: Path) -> "Job":
        if not _order_for(output).exists():
            raise PointshiftError(f"{output}: is not in the plan. Start `snakemake` again.")
        return Job(**json.loads(_order_for(output).read_text()))


def key_of(ingredients: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(ingredients)).encode()).hexdigest()[:16]


def _canonical(value: Any) -> Any:
    """Neither the order of a mapping nor 20 against 20.0 makes a different job."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_canonical(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def record_for(output: Path) -> Path:
    return RECORDS / f"{output.name}.json"


def _order_for(output: Path) -> Path:
    return WORK / "jobs" / f"{output.name}.json"

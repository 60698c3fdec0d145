"""Telling DVC of a run that it did not start."""

import os
import subprocess
import sys
from pathlib import Path

from pointshift import machine
from pointshift.progress import say
from pointshift.settings import folders

STAGE = "pointshift"


def record_with_dvc() -> None:
    """Outputs that DVC has not recorded are not pushed, and `dvc exp run` deletes them."""
    if os.environ.get("DVC_STAGE") or not Path(".dvc").is_dir():
        return
    if not machine.output_of("git", "rev-parse", "--git-dir"):
        return
    folders.STORE.mkdir(exist_ok=True)
    folders.RESULTS.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "dvc", "commit", "--force", "--quiet", STAGE]
    if subprocess.run(command, check=False).returncode:
        say(f"warning: DVC has not recorded this run. Run `dvc commit -f {STAGE}`.")

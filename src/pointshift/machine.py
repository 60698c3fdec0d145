"""What this machine has, found without torch."""

import functools
import os
import platform
import re
import subprocess
import sys
from pathlib import Path


def output_of(*command: str) -> str:
    """What a command prints; nothing if it fails or is not installed."""
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=60, check=True
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


@functools.cache
def gpus() -> dict[str, str]:
    """The name of each GPU that this process may use, by its id in CUDA_VISIBLE_DEVICES."""
    listing = output_of("nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader")
    names = dict(re.findall(r"^(\d+), (.+)$", listing, re.MULTILINE))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None or not names:
        return names
    ids = [each for each in visible.split(",") if each and not each.startswith("-")]
    return {each: names.get(each, next(iter(names.values()))) for each in ids}


@functools.cache
def gpu_fault() -> str | None:
    """Why torch cannot compute on the GPUs that the driver lists, if it cannot."""
    # In a process of its own, so that planning holds neither torch nor a CUDA context.
    code = "import torch; print(torch.ones(1, device='cuda').add(1).item())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    errors = re.findall(r"^\w*Error: (.+)$", done.stderr, re.MULTILINE)
    return (errors or ["torch crashed"])[-1].rstrip(". ") if done.returncode else None


def device_name(setting: str) -> str:
    """The device that `device: setting` really computes on."""
    if setting != "cpu" and gpus() and not gpu_fault():
        return next(iter(gpus().values()))
    return processor_name()


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1].strip() if found else platform.processor() or platform.machine()

"""Sharing out a host's GPUs among its jobs."""

import os
import socket
import time
from pathlib import Path

from filelock import SoftFileLease

from pointshift import machine
from pointshift.files import locks
from pointshift.settings.folders import LOCKS

_shares: list[SoftFileLease] = []  # held until this process ends


def claim_gpu(percent: int) -> str | None:
    """Wait for `percent` of one GPU, and hide the others from this process. Returns its id."""
    if not (percent and machine.gpus()):
        return None
    # Slurm numbers the GPUs of each allocation from 0.
    scope = LOCKS / f"{socket.gethostname()}-{os.environ.get('SLURM_JOB_ID', '')}"
    folders = {gpu: scope / gpu.replace("/", "-") for gpu in machine.gpus()}
    while True:
        with locks.held(scope / "choosing"):
            taken = {gpu: _taken(folder) for gpu, folder in folders.items()}
            gpu = min(taken, key=taken.__getitem__)  # Jobs spread out before they share.
            mine = folders[gpu] / f"{os.getpid()}.{percent}"
            if taken[gpu] + percent <= 100 and (share := locks.attempt(mine)):
                _shares.append(share)
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                return gpu
        time.sleep(1)


def _taken(folder: Path) -> int:
    """The percent that living jobs hold."""
    total = 0
    for share in folder.glob("*.*"):
        if abandoned := locks.attempt(share):
            abandoned.release()
        else:
            total += int(share.suffix[1:])
    return total

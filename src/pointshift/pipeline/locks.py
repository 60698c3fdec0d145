"""Locks that the system releases when their process dies, so a kill leaves nothing to unlock."""

import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pointshift import machine
from pointshift.errors import PointshiftError
from pointshift.progress import say
from pointshift.settings.folders import WORK

_held: list[IO[str]] = []


def _try(name: str, start: int = 0, length: int = 0) -> bool:
    (WORK / "locks").mkdir(parents=True, exist_ok=True)
    file = (WORK / "locks" / name).open("a")
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            file.close()
            return False
        # This file system has no locks, which is no reason to stop.
    _held.append(file)
    return True


def claim_folder() -> None:
    if not _try("folder"):
        raise PointshiftError("another run is working in this folder. Wait for it, or stop it.")


@contextmanager
def held(name: str, waiting: str = "") -> Iterator[None]:
    """Wait until no other process has the lock `name`, and say `waiting` if one does."""
    if not _try(name):
        if waiting:
            say(waiting)
        while not _try(name):
            time.sleep(0.1)
    mine = _held.pop()
    with mine:
        yield


def claim_gpu(percent: int) -> str | None:
    """Wait for `percent` of one GPU, and hide the others from this process. Returns its id."""
    if not (percent and machine.gpus()):
        return None
    # Slurm numbers the GPUs of each allocation from 0.
    scope = f"{socket.gethostname()}-{os.environ.get('SLURM_JOB_ID', '')}"
    while True:
        # A GPU is 100 bytes of a file. Jobs spread over the GPUs before they share one.
        for start in range(0, 101 - percent, percent):
            for gpu in machine.gpus():
                if _try(f"{scope}-{gpu.replace('/', '-')}", start, percent):
                    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                    return gpu
        time.sleep(1)

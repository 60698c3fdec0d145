"""Locks that need no `flock`, which many cluster file systems lack.

A holder renews its lease while it lives, so a kill leaves nothing to unlock: on the same host the
lock is free at once, and elsewhere after a minute.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from pointshift.progress import say

LEASE = 60  # seconds


def attempt(path: Path) -> SoftFileLease | None:
    """The lock, held until it is released or dropped; None if another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # An empty one names no holder and would never expire. Version 0.2 and a full disk leave such.
    with suppress(FileNotFoundError):
        if not (status := path.stat()).st_size and time.time() - status.st_mtime > LEASE:
            path.unlink()
    lease = SoftFileLease(path.absolute(), lease_duration=LEASE, thread_local=False)
    try:
        lease.acquire(blocking=False)
    except Timeout:
        return None
    return lease


@contextmanager
def held(path: Path, waiting: str = "") -> Iterator[None]:
    """Wait until no other process has the lock, and say `waiting` if one does."""
    if not (lease := attempt(path)) and waiting:
        say(waiting)
    while not (lease := lease or attempt(path)):
        time.sleep(0.1)
    try:
        yield
    finally:
        lease.release()

"""Locks that need no `flock`, which many cluster file systems lack.

A holder renews its lease while it lives, so a kill leaves nothing to unlock: on the same host the
lock is free at once, and elsewhere after a minute.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from pointshift.progress import say


def attempt(path: Path) -> SoftFileLease | None:
    """The lock, held until it is released or dropped; None if another process has it."""
    lease = _lease(path)
    try:
        lease.acquire(blocking=False)
    except Timeout:
        return None
    return lease


@contextmanager
def held(path: Path, waiting: str = "") -> Iterator[None]:
    """Wait until no other process has the lock, and say `waiting` if one does."""
    if not (lease := attempt(path)):
        if waiting:
            say(waiting)
        (lease := _lease(path)).acquire()
    try:
        yield
    finally:
        lease.release()


def _lease(path: Path) -> SoftFileLease:
    path.parent.mkdir(parents=True, exist_ok=True)
    return SoftFileLease(path.absolute(), lease_duration=60, thread_local=False)

"""Settings of the process, which the command line may change and the library must not."""

import atexit
import ctypes
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pointshift.errors import PointshiftError
from pointshift.machine import core_limit
from pointshift.progress import say

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4
_SET_PDEATHSIG = 1


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Mapping them afresh costs a step a tenth of its time."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def keep_to_quota() -> None:
    """torch would start a thread for each of the host's cores, and a container would stall them."""
    if (cores := core_limit()) and cores < len(os.sched_getaffinity(0)):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))


def collect_rarely() -> None:
    """Importing torch makes many objects that stay. Looking them over, again and again and
    once more at the exit, takes a quarter of a short job's time."""
    gc.set_threshold(50_000, 10, 10)
    # Triton reports whatever is left at the exit as a leak.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


def end_with_parent() -> None:
    """Get SIGTERM when Snakemake dies, even of SIGKILL, so that no job is left running alone."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PDEATHSIG, int(signal.SIGTERM))


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except PointshiftError as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"error: {error.filename or 'a file'}: {error.strerror or error}. Mend that and retry.")
        sys.exit(2)

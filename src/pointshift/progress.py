"""Progress on standard error, as lines that read well in a terminal and in a log alike."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
INTERVAL = 10.0  # seconds between lines; quick work prints nothing


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    latest: "Progress | None" = None  # of this process, for `pointshift status`

    def __init__(self, title: str, total: int | None, done: int = 0) -> None:
        self.title, self.total, self.done = title, total, done
        self.first = done
        self._started = self._shown = time.monotonic()
        Progress.latest = self

    def skip(self, count: int) -> None:
        """Work that was done before does not count towards the pace."""
        self.done, self.first = self.done + count, self.first + count

    def pace(self) -> float | None:
        """Seconds for each item so far."""
        count = self.done - self.first
        return (time.monotonic() - self._started) / count if count else None

    def advance(self, count: int = 1, note: Callable[[], str] = str) -> None:
        self.done += count
        now = time.monotonic()
        if now - self._shown < INTERVAL:
            return
        self._shown = now
        from tqdm import tqdm  # Only now: adapters import this module, and need only torch.

        # A line each time, since jobs share a terminal and a bar that redraws would hide the rest.
        meter = {
            "prefix": self.title,
            "postfix": note(),
            "initial": self.first,
            "unit_scale": True,
        }
        say(tqdm.format_meter(self.done, self.total, now - self._started, **meter))


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    progress = Progress(title, total)
    for item in items:
        yield item
        progress.advance()

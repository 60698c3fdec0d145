"""Progress on standard error, as lines that read well in a terminal and in a log alike."""

import sys
import time
from collections.abc import Iterable, Iterator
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
    def __init__(self, title: str, total: int | None, done: int = 0) -> None:
        self.title, self.total, self.done = title, total, done
        self._first = done
        self._started = self._shown = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self.done += count
        now = time.monotonic()
        if now - self._shown < INTERVAL:
            return
        self._shown = now
        if self.total:
            left = (
                (now - self._started) * (self.total - self.done) / max(self.done - self._first, 1)
            )
            state = f"{self.done / self.total:.0%}, {duration(left)} left"
        else:
            state = f"{self.done:,}"
        say(f"{self.title}: {state}  {note}".rstrip())


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    progress = Progress(title, total)
    for item in items:
        yield item
        progress.advance()

"""The state of unfinished work, saved every few minutes and when the job is told to stop."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import Tensor

from pointshift.errors import notice
from pointshift.files import remove
from pointshift.files.checksums import Damaged
from pointshift.network.weights.tensor_files import read_tensors, write_tensors
from pointshift.progress import say

State = dict[str, Tensor]


class Snapshots:
    """With no `path`, nothing is kept."""

    def __init__(self, path: Path | None = None, seconds: float = 180.0) -> None:
        self.path, self.seconds = path, seconds
        self._saved, self._stopping = time.monotonic(), False

    def load(self) -> State | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            state = read_tensors(self.path)[0]
        except Damaged:
            notice(f"{self.path}: the saved state is damaged, so this job starts afresh.")
            return None
        say(f"Carrying on from {self.path}")
        return state

    def offer(self, state: Callable[[], State]) -> None:
        """Call this wherever the work could carry on from `state()`."""
        if self.path and (self._stopping or time.monotonic() - self._saved >= self.seconds):
            write_tensors(self.path, state(), {})
            self._saved = time.monotonic()
        if self._stopping:
            raise SystemExit(128 + signal.SIGTERM)

    @contextmanager
    def guard(self) -> Iterator["Snapshots"]:
        """Hold SIGTERM until the next offer, and drop the state once the block has succeeded."""
        before = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_stopping", True))
        try:
            yield self
        finally:
            signal.signal(signal.SIGTERM, before)
        if self.path:
            remove(self.path)


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": tensor for name, tensor in state.items()}


def unprefixed(prefix: str, state: State) -> State:
    start = f"{prefix}."
    return {name[len(start) :]: each for name, each in state.items() if name.startswith(start)}

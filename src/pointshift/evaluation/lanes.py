"""Several episodes side by side in one process, for methods that leave a GPU idle.

Each lane has an adapter, a CUDA stream and random numbers of its own. The lanes are given a cloud
each before any is waited for, so the device works on all of them at once.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pointshift.adapters.base import Adapter
from pointshift.datasets.store import CloudSet
from pointshift.errors import notice
from pointshift.evaluation import loop
from pointshift.evaluation.runs import Columns
from pointshift.evaluation.sheet import Sheet
from pointshift.network.snapshots import Snapshots
from pointshift.progress import Progress

TRIAL = 3  # clouds in each lane, on which they must agree with one adapter alone
TOLERANCE = 0.02


class Lane:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter, adapter.guarded, device = adapter, False, adapter.device
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        if self.stream:
            torch.cuda.synchronize(device)
            self.generator = torch.cuda.default_generators[device.index]
            # A graph reads its seed from its generator's state, so lanes cannot share one.
            self.random = self.generator.clone_state()

    @contextmanager
    def entered(self) -> Iterator[Adapter]:
        if not self.stream:
            yield self.adapter
            return
        shared = self.generator.graphsafe_get_state()
        self.generator.graphsafe_set_state(self.random)
        try:
            with torch.cuda.stream(self.stream):
                yield self.adapter
        finally:
            self.generator.graphsafe_set_state(shared)


def evaluate(
    make: Callable[[], Adapter],
    count: int,
    sets: Sequence[CloudSet],
    episodes: Sequence[np.ndarray],
    snapshots: Snapshots,
    title: str,
) -> dict[str, Columns]:
    """As `loop.evaluate`, with `count` adapters. A stopped run starts their episodes again."""
    lanes, sheet = [Lane(make()) for _ in range(count)], Sheet(sets, episodes)
    ends = np.cumsum([len(each) for each in episodes]).tolist()
    spans = [range(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]
    if not _agree(lanes, Sheet(sets, episodes), [each[:TRIAL] for each in spans[:count]]):
        return loop.evaluate(make(), sets, episodes, snapshots, title)
    done = sheet.take_up(snapshots.load() or {})
    left = [each for each in spans if each.stop > done]
    progress = Progress(title, ends[-1], done)
    for first in range(0, len(left), count):
        for clouds in _side_by_side(lanes, sheet, left[first : first + count]):
            progress.advance(clouds)
            snapshots.offer(partial(sheet.state, left[first].start))
    return sheet.by_set()


def _side_by_side(lanes: list[Lane], sheet: Sheet, spans: list[range]) -> Iterator[int]:
    """Yields the count of clouds after each round."""
    for lane in lanes[: len(spans)]:
        with lane.entered() as adapter:
            adapter.reset()
    for turn in range(max(map(len, spans))):
        began, running = time.perf_counter(), list[tuple[Lane, int, Callable[[], Tensor]]]()
        for lane, span in zip(lanes, spans, strict=False):
            for row in span[turn : turn + 1]:
                with lane.entered() as adapter:
                    running.append((lane, row, adapter._begin_call(sheet.clouds(row, row + 1))))
        found = []
        for lane, row, finish in running:
            with lane.entered() as adapter:
                found.append((row, finish(), adapter.records))
        for each in found:
            sheet.write(*each, (time.perf_counter() - began) / len(found))
        yield len(found)


def _agree(lanes: list[Lane], sheet: Sheet, spans: list[range]) -> bool:
    try:
        for span in spans:
            list(_side_by_side(lanes[:1], sheet, [span]))
        alone = sheet.columns.pop("logits")
        list(_side_by_side(lanes, sheet, spans))
        if (sheet.columns["logits"] - alone).norm() <= TOLERANCE * alone.norm():
            return True
        reason = "disagree with one alone"
    except RuntimeError as error:
        reason = f"failed ({error})"
    notice(f"Streams side by side {reason}. Running one at a time, which is slower.")
    return False

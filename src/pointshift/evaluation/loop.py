"""The one evaluation loop."""

import platform
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

import pointshift
from pointshift.adapters.base import Adapter
from pointshift.datasets.store import CloudSet
from pointshift.errors import PointshiftError
from pointshift.evaluation.runs import About, Columns
from pointshift.evaluation.streams import ACROSS_SETS, Stream
from pointshift.machine import processor_name
from pointshift.network.config import Card
from pointshift.network.snapshots import Snapshots, State, prefixed
from pointshift.progress import Progress


def evaluate(
    adapter: Adapter,
    sets: Sequence[CloudSet],
    episodes: Sequence[np.ndarray],
    snapshots: Snapshots | None = None,
    title: str = "evaluating",
) -> dict[str, Columns]:
    """Feed `adapter` each episode's (set, cloud) rows. It never sees a label."""
    for each in sets:
        check_classes(adapter.model.card, each.classes, each.path)
    adapter.guarded = False
    snapshots, rows = snapshots or Snapshots(), np.concatenate(episodes)
    saved = snapshots.load() or {}
    done = int(saved.get("done", 0))
    columns = {k.removeprefix("column."): v for k, v in saved.items() if k.startswith("column.")}
    progress, start = Progress(title, len(rows), done), 0

    def state() -> State:
        # An adapter that does not list its state starts its episode again.
        carried = _carried(adapter)
        return (
            carried
            | prefixed("column", columns)
            | {"done": torch.tensor(done if carried else start), "seen": torch.tensor(adapter.seen)}
        )

    for episode in episodes:
        stop = start + len(episode)
        adapter.reset()
        if start < done < stop:
            adapter.seen = int(saved["seen"])
            for name, tensor in _carried(adapter).items():
                tensor.copy_(saved[name])
        while done < stop:
            batch = rows[done : min(done + adapter.batch_size, stop)]
            clouds = [sets[number][index] for number, index in batch]
            began = time.perf_counter()
            values = {"logits": adapter(clouds)}
            values["seconds"] = torch.full(
                (len(batch),), (time.perf_counter() - began) / len(batch)
            )
            values |= {name: torch.stack(each) for name, each in adapter.records.items()}
            for name, value in values.items():
                if len(value) != len(batch):
                    raise PointshiftError(
                        f"{sets[batch[0, 0]].path}: has clouds that were not adapted to, and so "
                        f"have no {name}. Scale them as in training, or leave out `record`."
                    )
                if name not in columns:
                    columns[name] = value.new_zeros(len(rows), *value.shape[1:])
                columns[name][done : done + len(batch)] = value
            done += len(batch)
            progress.advance(len(batch))
            snapshots.offer(state)
        start = stop

    result = {}
    for number, each in enumerate(sets):
        mine = rows[:, 0] == number
        if mine.any():
            result[each.name] = {name: column.numpy()[mine] for name, column in columns.items()}
            result[each.name] |= {"index": rows[mine, 1], "labels": each.labels[rows[mine, 1]]}
    return result


def check_classes(card: Card, classes: list[str], data: object) -> None:
    """Labels are positions in `classes`, so the checkpoint must have the very same list."""
    known = card.classes
    unnamed = known == [str(i) for i in range(len(classes))]  # as in released files
    if known != classes and not unnamed:
        pairs = zip_longest(classes, known, fillvalue="nothing")
        theirs, ours = next(pair for pair in pairs if pair[0] != pair[1])
        raise PointshiftError(
            f"{data}: its {len(classes)} classes are not the {len(known)} that the checkpoint was "
            f"trained on: it has '{theirs}' where the checkpoint has '{ours}'. Use, or pin, a "
            "checkpoint of this dataset; `pointshift predict` takes other data."
        )


def _carried(adapter: Adapter) -> State:
    own = adapter.state()
    if own is None:
        return {}
    return prefixed("model", adapter.model.state_dict()) | prefixed("adapter", own)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else processor_name()


def describe(
    adapter: Adapter, stream: Stream, method: str, checkpoint: Path, split: str, set_size: int
) -> About:
    """Call this before the run."""
    reset = "never" if stream.stream in ACROSS_SETS else "at each corruption"
    each = "batch" if hasattr(adapter.options, "batch_size") else "cloud"
    return {
        "method": method,
        "checkpoint": str(checkpoint),
        "split": split,
        "set_size": set_size,
        "stream": asdict(stream),
        "reset": f"after each {each}" if adapter.episodic else reset,
        "statistics": adapter.statistics(),
        "facts": adapter.facts,
        "options": vars(adapter.options),
        "card": asdict(adapter.model.card),
        "size": asdict(adapter.model.architecture),
        "device": device_name(adapter.device),
        "precision": adapter.options.precision if adapter.device.type == "cuda" else "fp32",
        "versions": {
            "pointshift": pointshift.__version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    }

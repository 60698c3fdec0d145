"""From a clean set to corrupted ones."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import tee
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from typing import Any

from pointshift.corruptions.apply import corrupt, pair_for
from pointshift.corruptions.names import PAIRS, SCANS, set_name
from pointshift.corruptions.own import registered
from pointshift.datasets import hdf5
from pointshift.datasets.damage import Damage, Set
from pointshift.datasets.store import PIECE, CloudSet, Item, write_set
from pointshift.errors import PointshiftError
from pointshift.progress import track


def corrupt_item(item: Item, index: int, corruption: str, severity: int, damage: Damage) -> Item:
    points = corrupt(
        item.points,
        corruption,
        severity or 1,
        damage.seed,
        count=min(damage.points, len(item.points)),
        index=index,
        mesh=item.mesh,
        surface=damage.surface,
        scan_frame=damage.scan_frame,
        name=item.name,
    )
    note = "+".join(pair_for(corruption, damage.seed, index)) if corruption in PAIRS else ""
    return Item(points, item.label, item.name, note=note)


def write_corrupted(
    clean: CloudSet, target: Path, sets: Sequence[Set], damage: Damage, workers: int = 1
) -> None:
    """The bytes do not depend on `workers`."""
    if not len(clean):
        raise PointshiftError(f"{clean.path}: its {clean.name} split is empty. Set `validation`.")
    with ExitStack() as stack:
        each: Any = map
        # A new process would not know a user's own function.
        if workers > 1 and not any(name in registered for name, _ in sets):
            each = stack.enter_context(ProcessPoolExecutor(workers, get_context("spawn"))).map

        def items(group: Sequence[Set]) -> Iterator[list[Item]]:
            work = partial(_under_each, group, damage)
            for start in range(0, len(clean), PIECE):
                rows = range(len(clean))[start : start + PIECE]
                yield from each(work, map(clean.item, rows), rows)

        # The scans of one object are made one after another, so that they share its surface.
        scans = [pair for pair in sets if pair[0] in SCANS]
        groups = [[pair] for pair in sets if pair not in scans] + [scans] * bool(scans)
        with hdf5.create(target, "clouds", {"classes": clean.classes, "split": clean.name}) as file:
            for group in groups:
                made = track(items(group), " and ".join(name for name, _ in group), len(clean))
                for place, copy in enumerate(tee(made, len(group))):
                    write_set(file, set_name(*group[place]), map(itemgetter(place), copy))


def _under_each(sets: Sequence[Set], damage: Damage, item: Item, index: int) -> list[Item]:
    return [corrupt_item(item, index, *each, damage) for each in sets]

"""From a clean set to corrupted ones."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from pointshift.corruptions.apply import corrupt, pair_for
from pointshift.corruptions.names import PAIRS, set_name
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

        def items(corruption: str, severity: int) -> Iterator[Item]:
            work = partial(corrupt_item, corruption=corruption, severity=severity, damage=damage)
            for start in range(0, len(clean), PIECE):
                rows = range(len(clean))[start : start + PIECE]
                yield from each(work, map(clean.item, rows), rows)

        with hdf5.create(target, "clouds", {"classes": clean.classes, "split": clean.name}) as file:
            for name, severity in sets:
                write_set(
                    file, set_name(name, severity), track(items(name, severity), name, len(clean))
                )

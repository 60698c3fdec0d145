"""From a clean set to corrupted ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pointshift.corruptions.apply import corrupt, pair_for
from pointshift.corruptions.names import PAIRS, set_name
from pointshift.datasets import hdf5
from pointshift.datasets.store import CloudSet, Item, write_set
from pointshift.errors import PointshiftError
from pointshift.progress import track


@dataclass(frozen=True)
class Damage:
    """What all the corruptions of a dataset share."""

    points: int = 1024  # the base count N
    seed: int = 0
    surface: str = "points"
    scan_frame: str = "upright"

    def to(self, item: Item, index: int, corruption: str, severity: int) -> Item:
        points = corrupt(
            item.points,
            corruption,
            severity or 1,
            self.seed,
            count=min(self.points, len(item.points)),
            index=index,
            mesh=item.mesh,
            surface=self.surface,
            scan_frame=self.scan_frame,
            name=item.name,
        )
        note = "+".join(pair_for(corruption, self.seed, index)) if corruption in PAIRS else ""
        return Item(points, item.label, item.name, note=note)


def corrupted(clean: CloudSet, corruption: str, severity: int, damage: Damage) -> Iterator[Item]:
    for index in track(range(len(clean)), corruption, len(clean)):
        yield damage.to(clean.item(index), index, corruption, severity)


def write_corrupted(
    clean: CloudSet, target: Path, sets: Sequence[tuple[str, int]], damage: Damage
) -> None:
    """`sets` are (corruption, severity) pairs."""
    if not len(clean):
        raise PointshiftError(f"{clean.path}: its {clean.name} split is empty. Set `validation`.")
    with hdf5.create(target, "clouds", {"classes": clean.classes}) as file:
        for each in sets:
            write_set(file, set_name(*each), corrupted(clean, *each, damage))

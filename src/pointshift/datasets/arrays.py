"""The `modelnet40_c/` layout, in which groups pass corrupted sets around.

It has data_<corruption>_<severity>.npy (clouds, points, 3), data_original.npy and label.npy.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointshift.corruptions.names import CLEAN, set_name
from pointshift.datasets import hdf5
from pointshift.datasets.archive import Archive, open_archive
from pointshift.datasets.store import CloudSet, Item, write_set
from pointshift.errors import PointshiftError
from pointshift.files import atomic
from pointshift.geometry.shapes import checked_cloud


def array_name(corruption: str, severity: int) -> str:
    return "data_original.npy" if corruption == CLEAN else f"data_{corruption}_{severity}.npy"


def import_arrays(
    source: Path, target: Path, sets: Sequence[tuple[str, int]], classes: list[str]
) -> None:
    """Copy the (corruption, severity) sets of `source` into a file of ours, as they are."""
    with (
        hdf5.create(target, "clouds", {"classes": classes}) as file,
        open_archive(source, target.parent) as archive,
    ):
        labels = np.ravel(_array(archive, "label.npy"))
        if not np.isin(labels, np.arange(len(classes))).all():
            raise PointshiftError(
                f"{source}: label.npy has labels outside the dataset's {len(classes)} classes. "
                "Check that these arrays belong to it."
            )
        for each in sets:
            write_set(file, set_name(*each), _items(archive, array_name(*each), labels))


def _items(archive: Archive, name: str, labels: np.ndarray) -> Iterator[Item]:
    clouds = _array(archive, name)
    if clouds.ndim != 3 or len(clouds) != len(labels):
        raise PointshiftError(
            f"{archive.path}: {name} has shape {clouds.shape}, not ({len(labels)}, points, 3). "
            "Use arrays that match label.npy."
        )
    for row, label in enumerate(labels):
        cloud = checked_cloud(clouds[row], f"{archive.path}/{name}[{row}]")
        yield Item(cloud, int(label), f"row {row}")


def _array(archive: Archive, name: str) -> np.ndarray:
    found = archive.named(name)
    if len(found) != 1:
        raise PointshiftError(
            f"{archive.path}: has {len(found)} files named {name}, and one is needed. "
            "Add it, or leave that corruption out."
        )
    path = archive.file(found[0])
    try:
        # Mapped, so that a header's claim takes no memory. Pickles and archives are refused.
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError):
        raise PointshiftError(
            f"{archive.path}: {name} is truncated, or not a plain array. Get it again."
        ) from None


def export_arrays(clouds: CloudSet, corruption: str, severity: int, folder: Path) -> None:
    """The layout has one size for all clouds, so shorter ones repeat their points."""
    shape = (len(clouds), int(clouds.sizes.max()), 3)
    with atomic(folder / array_name(corruption, severity)) as partial, partial.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for row in range(len(clouds)):
            file.write(np.resize(clouds[row], shape[1:]).astype("<f4").tobytes())
    with atomic(folder / "label.npy") as partial, partial.open("wb") as file:
        np.save(file, clouds.labels.astype(np.min_scalar_type(len(clouds.classes) - 1))[:, None])

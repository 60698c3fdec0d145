"""The layouts that datasets come in. Each is listed as entries that load on demand."""

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from pointshift import formats
from pointshift.datasets.archive import Archive
from pointshift.datasets.hdf5 import open_any
from pointshift.errors import PointshiftError
from pointshift.geometry.shapes import Shape

SPLITS = ("train", "test")
BLOCK = 256  # rows of a shard read at once


class Listed(NamedTuple):
    name: str
    label: int
    split: str | None  # None where the source has no split
    load: Callable[[], Shape]


class Listing(NamedTuple):
    classes: list[str]
    entries: list[Listed]
    up: str  # the layout's usual frame
    normalise: bool


def recognise(archive: Archive, files: dict[str, str] | None, classes: list[str] | None) -> Listing:
    if archive.named("*.h5") or archive.named("*.hdf5"):
        return _shards(archive, files, classes)
    if archive.named("*_shape_names.txt"):
        return _listed(archive)
    return _folders(archive)


def _natural(name: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _parse(archive: Archive, name: str) -> Shape:
    return formats.parse(archive.read(name), f"{archive.path}/{name}")


def _folders(archive: Archive) -> Listing:
    """<class>/<file>, <class>/<split>/<file> or <split>/<class>/<file>."""
    paths = [PurePosixPath(name) for name in archive.names]
    paths = [path for path in paths if path.suffix.lower() in formats.SUFFIXES]
    # Files above the classes' folders are read-me files and lists.
    depth = max((len(path.parts) for path in paths), default=0)
    above = [path for path in paths if len(path.parts) < depth]
    if stray := [path for path in above if path.suffix.lower() not in (".txt", ".csv")]:
        raise PointshiftError(
            f"{archive.path}: {stray[0]} is not as deep in folders as the other shapes. "
            "Put each shape in its class's folder."
        )
    found = []
    for path in (path for path in paths if len(path.parts) == depth > 1):
        folders = list(path.parts[-3:-1])
        split = next((each for each in folders if each.lower() in (*SPLITS, "val")), None)
        kinds = [each for each in folders if each != split]
        if kinds and (split or "").lower() != "val":
            found.append((str(path), kinds[-1], split and split.lower()))
    classes = sorted({kind for _, kind, _ in found})
    if len(classes) < 2:
        raise PointshiftError(
            f"{archive.path}: holds no layout that pointshift knows. Give a folder for each of two "
            "or more classes, or HDF5 shards with `train` and `test` in their names."
        )
    archive.expect(name for name, _, _ in found)
    entries = [
        Listed(name, classes.index(kind), split, functools.partial(_parse, archive, name))
        for name, kind, split in found
    ]
    return Listing(classes, entries, "z", normalise=True)


def _listed(archive: Archive) -> Listing:
    """<class>/<id>.txt, with lists of the classes and of each split's ids."""
    names = archive.named("*_shape_names.txt")[-1]  # ModelNet40's archive also lists ModelNet10.
    lists = {split: names.replace("shape_names", split) for split in SPLITS}
    archive.expect([names, *lists.values()])
    classes, entries = archive.lines(names), []
    for split in SPLITS:
        for id_ in archive.lines(lists[split]):
            kind = id_.rpartition("_")[0]
            if kind not in classes:
                raise PointshiftError(f"{archive.path}: {id_} is of no class in {names}. Add it.")
            name = str(PurePosixPath(names).parent / kind / f"{id_}.txt")
            load = functools.partial(_parse, archive, name)
            entries.append(Listed(name, classes.index(kind), split, load))
    archive.expect(entry.name for entry in entries)
    return Listing(classes, entries, "y", normalise=True)


def _shards(archive: Archive, files: dict[str, str] | None, classes: list[str] | None) -> Listing:
    """HDF5 files with `data` (n, points, 3) and `label`: the PointNet layout."""
    entries, named = [], dict[int, str]()
    for split in SPLITS:
        pattern = (files or {}).get(split, f"*{split}*.h*5")
        shards = sorted(archive.named(pattern), key=_natural)
        if len({PurePosixPath(shard).parent for shard in shards}) != 1:
            found = "are in several folders" if shards else "are missing"
            raise PointshiftError(
                f"{archive.path}: its {split} shards ({pattern}) {found}. Name them in `files`."
            )
        for shard in shards:
            data, labels = open_shard(Path(archive.path, shard), archive.file(shard))
            for row, label in enumerate(labels):
                load = functools.partial(_row, data, row)
                entries.append(Listed(f"{shard}[{row}]", int(label), split, load))
            if (sidecar := f"{shard.rpartition('.')[0]}_id2name.json") in archive.names:
                named.update(zip(labels.tolist(), json.loads(archive.read(sidecar)), strict=False))
    count = 1 + max(entry.label for entry in entries)
    if not classes and archive.named("shape_names.txt"):
        classes = archive.lines(archive.named("shape_names.txt")[0])
    classes = classes or [named.get(label, str(label)) for label in range(count)]
    if count > len(classes):
        raise PointshiftError(
            f"{archive.path}: has label {count - 1} but {len(classes)} class names. Name them all."
        )
    return Listing(classes, entries, "y", normalise=False)


def open_shard(name: Path, path: Path) -> tuple[Any, np.ndarray]:
    """The clouds, still on disk, and the labels (n,) of the shard `name`, which lies at `path`."""
    file = open_any(path, name)
    data, labels = file.get("data"), np.ravel(file.get("label", []))
    if getattr(data, "ndim", 0) != 3 or data.shape[2] < 3 or not 0 < len(labels) == len(data):
        raise PointshiftError(f"{name}: needs `data` (n, points, 3) and `label` (n,). Add them.")
    if labels.dtype.kind not in "iuf" or not ((labels >= 0) & (labels % 1 == 0)).all():
        raise PointshiftError(f"{name}: its labels are not whole numbers from 0. Renumber them.")
    return data, labels.astype(np.int64)


@functools.lru_cache(1)
def _block(data: Any, number: int) -> np.ndarray:
    try:
        return data[number * BLOCK : (number + 1) * BLOCK, :, :3]
    except OSError:
        raise PointshiftError(f"{data.file.filename}: is damaged. Get it again.") from None


def _row(data: Any, row: int) -> Shape:
    return Shape(_block(data, row // BLOCK)[row % BLOCK])

"""One .npz with `points` (clouds, n, 3) and `labels`, and perhaps `classes`, `counts` and `files`.

Where `counts` is there, only that many of a cloud's first rows are its own.
"""

from functools import partial

import numpy as np

from pointshift.datasets.archive import Archive
from pointshift.datasets.arrays import mapped
from pointshift.datasets.listing import Listed, Listing
from pointshift.errors import PointshiftError
from pointshift.geometry.shapes import Shape


def is_bundle(archive: Archive) -> bool:
    return {"points.npy", "labels.npy"} <= set(archive.names)


def bundle(archive: Archive, classes: list[str] | None) -> Listing:
    def column(name: str, default: object) -> np.ndarray:
        there = f"{name}.npy" in archive.names
        return np.ravel(mapped(archive, f"{name}.npy") if there else np.array(default))

    def check(holds: object, wanted: str) -> None:
        if not holds:
            raise PointshiftError(f"{archive.path}: needs {wanted}. Save it again so.")

    points, labels = mapped(archive, "points.npy"), column("labels", [])
    shaped = points.ndim == 3 and points.size and points.shape[2] >= 3
    check(shaped and points.dtype.kind in "iuf", "`points` of numbers, (clouds, n, 3)")
    counts = column("counts", [points.shape[1]] * len(points))
    files = column("files", [f"points[{row}]" for row in range(len(points))]).astype(str)
    check(len(labels) == len(counts) == len(files) == len(points), "one entry for each cloud")
    check(labels.dtype.kind in "iu" and counts.dtype.kind in "iu", "whole `labels` and `counts`")
    check(((counts > 0) & (counts <= points.shape[1])).all(), "`counts` from 1 to n")
    classes = classes or column("classes", np.arange(len(np.unique(labels)))).astype(str).tolist()
    check(0 <= labels.min() <= labels.max() < len(classes), f"`labels` below {len(classes)}")
    entries = [
        Listed(str(name), int(label), None, partial(Shape, cloud[:count, :3]))
        for name, label, cloud, count in zip(files, labels, points, counts, strict=True)
    ]
    return Listing(classes, entries, "y", normalise=False)

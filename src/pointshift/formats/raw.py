"""Rows of little-endian float32 with no header: the .bin of KITTI, nuScenes and ScanObjectNN."""

import numpy as np

from pointshift.formats import checks, surplus
from pointshift.formats.checks import Unreadable
from pointshift.geometry.shapes import Shape

_KITTI, _NUSCENES, _SCANOBJECTNN = 4, 5, 11  # Floats a point, with x, y and z first.
_EVIDENCE = 8  # Rows on which a column of whole numbers is no accident.
_CURE = "Copy it again; or, if it is in another layout, save its points as .npy or .ply."


def read(data: bytes, name: str) -> Shape:
    values = np.frombuffer(data, "<f4", len(data) // 4)
    if name.lower().endswith(".pcd.bin"):
        points = _sweep(data, _NUSCENES, "nuScenes")
    elif count := _count(values, len(data)):
        end = 4 + 4 * _SCANOBJECTNN * count
        if end > len(data):
            raise checks.cut_short(count, "points")
        points = _rows(values[1:], _SCANOBJECTNN)[:count, :3]
        surplus.bytes_left(data[end:], name)
    elif len(data) % (4 * _NUSCENES) == 0 and _end_in_labels(_rows(values, _NUSCENES), 1):
        raise Unreadable(
            "seems to have five values a point, where a KITTI sweep has four. If it is from "
            "nuScenes, end its name with .pcd.bin."
        )
    else:
        points = _sweep(data, _KITTI, "KITTI")
    if checks.are_garbled(points):
        raise Unreadable(f"does not hold coordinates as little-endian float32. {_CURE}")
    return Shape(points)


def _sweep(data: bytes, width: int, maker: str) -> np.ndarray:
    if len(data) % (4 * width):
        raise Unreadable(
            f"is not a whole {maker} sweep: its {len(data):,} bytes are not rows of {width} "
            f"float32. {_CURE}"
        )
    return np.frombuffer(data, "<f4").reshape(-1, width)[:, :3]


def _count(values: np.ndarray, size: int) -> int:
    """The count that a ScanObjectNN object starts with, or 0 if this is not one."""
    if not len(values) or not (values[0] >= 1 and values[0] % 1 == 0):
        return 0
    count = int(values[0])
    # A sweep's first x may be whole too. Where the size disagrees, the labels decide.
    rows = _rows(values[1:], _SCANOBJECTNN)[:count]
    return count if size == 4 + 4 * _SCANOBJECTNN * count or _end_in_labels(rows, 2) else 0


def _rows(values: np.ndarray, width: int) -> np.ndarray:
    return values[: len(values) - len(values) % width].reshape(-1, width)


def _end_in_labels(rows: np.ndarray, columns: int) -> bool:
    """Whether the last columns hold whole numbers, and the coordinates do not."""
    whole = rows % 1 == 0
    return bool(len(rows) >= _EVIDENCE and whole[:, -columns:].all() and not whole[:, :3].all())

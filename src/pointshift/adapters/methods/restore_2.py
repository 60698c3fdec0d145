"""Restore-2: no one repair suits all damage, so each cloud is seen under several."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointshift.adapters.methods.weighing import Weighing
from pointshift.errors import PointshiftError, require
from pointshift.geometry.frames import to_sphere
from pointshift.geometry.tidying import completed, tidy

FLIP_X, FLIP_Z = np.array([[-1, 1, 1], [1, 1, -1]], np.float32)


class Scan(NamedTuple):
    raw: np.ndarray
    tidied: np.ndarray
    points: int  # as many as the network was trained on
    radius: float | None


RAW = ("raw", "stored")  # The first view is both, and stays unless both are left out.
# FPS starts at index 0, so a reversed or rolled cloud is cut into other patches.
REPAIRS: tuple[tuple[str, Callable[[Scan], np.ndarray]], ...] = (
    ("tidied", lambda scan: scan.tidied),
    ("completed", lambda scan: completed(scan.raw, FLIP_X, scan.points)),
    ("completed", lambda scan: completed(scan.raw, FLIP_Z, scan.points)),
    ("mirrored", lambda scan: scan.tidied[::-1] * FLIP_X),
    ("resized", lambda scan: to_sphere(np.roll(scan.raw, len(scan.raw) // 7, 0), scan.radius)),
)


class Restore2(Weighing):
    keeps_size = True

    def setup(self) -> None:
        without = self.options.without
        for kind in without:
            require("view of restore-2", kind, [*RAW, *dict(REPAIRS)])
        self.repairs = [repair for kind, repair in REPAIRS if kind not in without]
        anchored = not set(RAW) <= set(without)
        if not (self.repairs or anchored):
            raise PointshiftError("restore-2's `without` leaves no view. Take one off that list.")
        tidied = [kind in ("tidied", "mirrored") for kind, _ in REPAIRS if kind not in without]
        self.begin([False, *tidied], bool(self.repairs), self.options.sharpness, anchored)

    def prepare(self, clouds: list[Tensor]) -> Any:
        radius, points = self.backbone.card.radius, self.backbone.architecture.points
        raws = (each.cpu().numpy() for each in clouds)
        scans = [Scan(each, tidy(each, radius), points or len(each), radius) for each in raws]
        views = [clouds]
        for repair in self.repairs:
            seen = [repair(each).astype(np.float32) for each in scans]
            if not points:  # A bare module may take only the count that it is given.
                seen = [np.resize(a, b.raw.shape) for a, b in zip(seen, scans, strict=True)]
            views.append(list(map(torch.from_numpy, seen)))
        return self.batches(views)

    def classify(self, batch: Any) -> Tensor:
        logits = super().classify(batch)
        self.lean(0.0)  # No one view's statistics are the model's.
        return logits

"""Restore-2: classify several views of each cloud, and trust the most confident so far.

No one repair suits all damage, and the stream's statistics do harm under label shift. So the
raw cloud and the source's statistics stay among the views. Each view has statistics of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointshift.adapters.adapter import Adapter
from pointshift.adapters.protocol import MOVING, SOURCE
from pointshift.errors import PointshiftError, require
from pointshift.geometry.frames import to_sphere
from pointshift.geometry.tidying import completed, tidy
from pointshift.network.norms import followers

FLIP_X, FLIP_Z = np.array([[-1, 1, 1], [1, 1, -1]], np.float32)


class Scan(NamedTuple):
    raw: np.ndarray
    tidied: np.ndarray
    points: int  # as many as the network was trained on
    radius: float | None


class View(NamedTuple):
    kind: str
    cloud: Callable[[Scan], np.ndarray]
    follows: bool = True  # the stream's statistics, or else it keeps the source's


def _rolled(cloud: np.ndarray, sevenths: int) -> np.ndarray:
    """FPS starts at index 0, so this cuts other patches."""
    return np.roll(cloud, len(cloud) * sevenths // 7, 0)


VIEWS = (
    View("raw", lambda scan: scan.raw),
    View("tidied", lambda scan: scan.tidied),
    View("completed", lambda scan: completed(scan.raw, FLIP_X, scan.points)),
    View("completed", lambda scan: completed(scan.raw, FLIP_Z, scan.points)),
    View("mirrored", lambda scan: scan.tidied[::-1] * FLIP_X),
    View("mirrored", lambda scan: _rolled(scan.tidied, 3) * FLIP_Z),
    View("resized", lambda scan: to_sphere(_rolled(scan.raw, 1), scan.radius)),
    View("resized", lambda scan: 0.85 * _rolled(scan.tidied, 2)),
    View("stored", lambda scan: scan.raw, follows=False),
    View("stored", lambda scan: scan.tidied, follows=False),
)


class Restore2(Adapter):
    moves_points = keeps_size = True

    def setup(self) -> None:
        for kind in self.options.without:
            require("view of restore-2", kind, dict.fromkeys(each.kind for each in VIEWS))
        self.views = [i for i, each in enumerate(VIEWS) if each.kind not in self.options.without]
        if not self.views:
            raise PointshiftError("restore-2's `without` leaves no view. Take one off that list.")
        self.norms = followers(self.model)
        self.moments = [each.expand(len(self.views), -1).clone() for each in self._buffers()]
        self.entropies = torch.zeros(len(self.views), device=self.device)

    def prepare(self, clouds: list[Tensor]) -> Any:
        """A batch for each view."""
        radius, points = self.backbone.card.radius, self.backbone.architecture.points
        raws = (each.cpu().numpy() for each in clouds)
        scans = [Scan(each, tidy(each, radius), points or len(each), radius) for each in raws]
        batches = []
        for view in self.views:
            seen = [VIEWS[view].cloud(each).astype(np.float32) for each in scans]
            if not points:  # A bare module may take only the count that it is given.
                seen = [np.resize(a, b.raw.shape) for a, b in zip(seen, scans, strict=True)]
            batches.append(super().prepare([torch.from_numpy(c).to(self.device) for c in seen]))
        return batches

    def classify(self, batch: Any) -> Tensor:
        options, count = self.options, len(self.backbone.singles(batch[0]))
        share = count / (count + min(options.prior + self.seen, options.memory))
        logs = torch.stack([self._view(i, each, share) for i, each in enumerate(batch)])
        entropies = -(logs.exp() * logs).sum(2).mean(1)
        self.entropies.lerp_(entropies, count / (count + min(self.seen, options.memory)))
        trust = (-options.sharpness * self.entropies.clamp(min=1e-6).log()).softmax(0)
        return (trust[:, None, None] * logs).sum(0)

    def statistics(self) -> str:
        follows = self.norms and any(VIEWS[each].follows for each in self.views)
        return MOVING if follows else SOURCE

    def state(self) -> dict[str, Tensor]:
        moments = {f"moments.{i}": each for i, each in enumerate(self.moments)}
        return moments | {"entropies": self.entropies}

    def _view(self, place: int, batch: Any, share: float) -> Tensor:
        """Log probabilities (B, classes). The model's own statistics stay the source's."""
        stored = self._buffers()
        self._use([each[place] for each in self.moments], share * VIEWS[self.views[place]].follows)
        try:
            return self.backbone(batch).float().log_softmax(1)
        finally:
            self._use(stored, 0.0)

    def _buffers(self) -> list[Tensor]:
        return [each for norm in self.norms for each in (norm.running_mean, norm.running_var)]

    def _use(self, buffers: list[Tensor], follow: float) -> None:
        for norm, mean, variance in zip(self.norms, buffers[::2], buffers[1::2], strict=True):
            norm.running_mean, norm.running_var, norm.follow = mean, variance, follow

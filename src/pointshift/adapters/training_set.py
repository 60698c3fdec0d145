"""The clean, labelled clouds that a few methods study once before a stream."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointshift.errors import PointshiftError
from pointshift.geometry.shapes import checked_cloud
from pointshift.seeds import generator_for


class TrainingSet(NamedTuple):
    clouds: Any  # (N, n, 3), or anything that gives an (n, 3) cloud for an index
    labels: Any  # (N,)

    def batches(
        self, size: int, most: int, points: int, device: torch.device
    ) -> Iterator[tuple[list[Tensor], np.ndarray]]:
        """Up to `most` clouds in a seeded order, each of up to `points` points. 0 is no limit."""
        labels, rng = np.ravel(self.labels), generator_for("training set")
        if not len(labels) or len(labels) != len(self.clouds):
            raise PointshiftError(
                f"the training set has {len(self.clouds)} clouds and {len(labels)} labels. Give "
                "some clouds, and a label for each."
            )
        order = rng.permutation(len(labels))[: most or None]
        for rows in np.split(order, range(size, len(order), size)):
            clouds = (checked_cloud(self.clouds[i], f"training cloud {i}") for i in rows)
            drawn = (rng.permutation(c)[:points] if 0 < points < len(c) else c for c in clouds)
            yield [torch.tensor(c, dtype=torch.float32, device=device) for c in drawn], labels[rows]

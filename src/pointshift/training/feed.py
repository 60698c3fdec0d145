"""The training clouds, ready to be drawn in batches."""

import tempfile

import numpy as np
import torch
from torch import Tensor

from pointshift.datasets.store import CloudSet
from pointshift.geometry.frames import sphere_of
from pointshift.geometry.kernels import thin
from pointshift.progress import track
from pointshift.seeds import generator_for

SURPLUS = 1200 / 1024  # Each step draws its points out of this many times more.


class Feed:
    def __init__(self, clouds: CloudSet, points: int) -> None:
        self.points, self.labels = points, clouds.labels
        self.up: str | None = clouds.about.get("up")
        pool = min(round(points * SURPLUS), int(clouds.sizes.max()))
        self.sizes = np.minimum(clouds.sizes, pool)
        # On disk, so that a set larger than memory still trains.
        with tempfile.TemporaryFile() as scratch:
            self.pools = np.memmap(scratch, np.float32, "w+", shape=(len(clouds), pool, 3))
        radii, self.reach = np.empty(len(clouds)), 0.0
        for i in track(range(len(clouds)), "sampling", len(clouds)):
            cloud = clouds[i]
            self.pools[i] = np.resize(thin(cloud, pool, generator_for("pool", i)), (pool, 3))
            radii[i] = sphere_of(cloud)[1]
            self.reach = max(self.reach, round(float(np.linalg.norm(cloud, axis=1).max()), 3))
        # Where the clouds differ in size, size is a feature, and predictions must keep it.
        self.radius = (
            round(float(np.median(radii)), 3) if radii.std() < 0.05 * radii.mean() else None
        )

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, rows: np.ndarray, rng: np.random.Generator, augment: bool = False) -> Tensor:
        """(B, n, 3), each cloud's points in a new order. A short cloud repeats its points."""
        count = min(self.points, self.pools.shape[1])
        clouds = np.stack(
            [self.pools[row][np.resize(rng.permutation(self.sizes[row]), count)] for row in rows]
        )
        if augment:
            clouds *= rng.uniform(2 / 3, 3 / 2, (len(rows), 1, 3))
            clouds += rng.uniform(-0.2, 0.2, (len(rows), 1, 3))
        return torch.from_numpy(clouds)


class DeviceFeed:
    """A feed's clouds on a device, which then draws the batches by torch's random numbers."""

    def __init__(self, feed: Feed, device: torch.device) -> None:
        self.pools, self.sizes = (torch.tensor(x).to(device) for x in (feed.pools, feed.sizes))
        self.count = min(feed.points, feed.pools.shape[1])

    @staticmethod
    def suits(feed: Feed, device: torch.device) -> bool:
        if device.type == "cuda":
            return feed.pools.nbytes < torch.cuda.mem_get_info(device)[0] / 4
        return device.type != "cpu"

    def batch(self, rows: Tensor, augment: bool = False) -> Tensor:
        """As `Feed.batch`."""
        pools, sizes, device = self.pools[rows], self.sizes[rows][:, None], rows.device
        places = torch.arange(pools.shape[1], device=device)
        order = (torch.rand(pools.shape[:2], device=device) + 2 * (places >= sizes)).argsort(1)
        clouds = pools.take_along_dim(order.gather(1, places[: self.count] % sizes)[..., None], 1)
        if augment:
            clouds *= clouds.new_empty(len(rows), 1, 3).uniform_(2 / 3, 3 / 2)
            clouds += clouds.new_empty(len(rows), 1, 3).uniform_(-0.2, 0.2)
        return clouds

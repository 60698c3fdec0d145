"""Finding the floor or table that an object stands on. Clouds have y up."""

import numpy as np

from pointshift.seeds import generator_for

SAMPLE = 4096  # points that the plane is sought among
TRIES = 512
LEVEL = np.cos(np.radians(25))  # A hand-held scanner is seldom upright.
THIN, THICK = 0.01, 0.03  # a floor's least thickness and its most, as shares of a width
SHARE = 0.1  # of the points, at least, are the floor's
BESIDE = 0.2  # of those, at least, lie beside the object: its own base does not
AROUND = 0.5  # of the directions from the object, at least, have floor: wings lie in a few
ISOLATED = 4.0  # times the usual distance to the neighbours


def above_floor(cloud: np.ndarray) -> np.ndarray | None:
    """Which points (n,) stand above the floor, or None if there is no floor."""
    rng = generator_for("floor")
    middle = np.median(cloud, axis=0)
    cloud = cloud - middle
    sample = cloud[rng.permutation(len(cloud))[:SAMPLE]]
    width = _width(sample)
    for origin, normal in _level_planes(sample, THIN * width, rng):
        origin, normal, noise = _refined(sample, origin, normal, THIN * width)
        heights = (cloud - origin) @ normal
        standing = cloud[heights > noise]
        if noise > THICK * width or len(standing) < 32:  # A flat object's body passes for noise.
            continue
        # By the object's own width: on a wide floor, a share of the floor's would cut into it.
        standing = standing[rng.permutation(len(standing))[:SAMPLE]]
        standing = standing[~_isolated(standing)]
        thickness = max(noise, THIN * _width(standing))
        on, above = np.abs(heights) <= thickness, heights > thickness
        # A chair has its legs under the seat, but a scan holds little from under a floor.
        below = heights < -thickness
        # An airplane has its belly just under its wings.
        belly = below & (heights > -np.quantile((standing - origin) @ normal, 0.9))
        bare = below.sum() < 0.15 * on.sum() and belly.sum() < 0.1 * above.sum()
        if above.sum() >= 32 and bare and _surrounds(cloud[on], standing):
            above[above] = ~_isolated(cloud[above])
            return above
    return None


def _width(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.subtract(*np.quantile(points, [0.98, 0.02], axis=0))))


def _isolated(points: np.ndarray) -> np.ndarray:
    """The floor's noise leaves a few far points, which would set the object's scale."""
    from scipy.spatial import KDTree  # It is slow to import.

    tree = KDTree(points[generator_for("floor").permutation(len(points))[:SAMPLE]])
    gaps = tree.query(points, [8])[0][:, 0]
    return gaps > ISOLATED * np.median(gaps)


def _level_planes(
    sample: np.ndarray, thickness: float, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A point and the upward normal of a few planes that hold many points, the fullest first."""
    lowest = sample[np.argsort(sample[:, 1])[: len(sample) // 5 + 1]]
    a, b, c = np.concatenate([rng.choice(each, (3, TRIES)) for each in (sample, lowest)], 1)
    normals = np.cross(b - a, c - a)
    normals *= np.sign(normals[:, 1:2]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    origins, normals = (each[normals[:, 1] > LEVEL] for each in (a, normals))
    members = np.abs(normals @ sample.T - (origins * normals).sum(1, keepdims=True)) < thickness
    found = []
    while len(members) and members.sum(1).max() >= SHARE * len(sample):
        best = members.sum(1).argmax()
        found.append((origins[best], normals[best]))
        members &= ~members[best]
    return found


def _refined(
    sample: np.ndarray, origin: np.ndarray, normal: np.ndarray, thickness: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The plane fitted to its own points, and how far their noise reaches."""
    least = thickness / 100
    for _ in range(6):
        near = sample[np.abs((sample - origin) @ normal) <= 1.5 * thickness]
        origin = near.mean(0)
        normal = np.linalg.eigh((near - origin).T @ (near - origin))[1][:, 0]
        normal *= np.sign(normal[1])
        # Three and a half deviations, by a median that the object's feet cannot move.
        thickness = max(least, 5 * float(np.median(np.abs((near - origin) @ normal))))
    return origin, normal, thickness


def _surrounds(floor: np.ndarray, standing: np.ndarray) -> bool:
    """Whether the plane lies outside the outline of what stands on it, and on most sides."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.stack([np.cos(angles), 0 * angles, np.sin(angles)])
    floor = floor[:: len(floor) // SAMPLE + 1]
    outline = np.quantile(standing @ directions, 0.99, axis=0)
    margin = 0.05 * (outline + np.roll(outline, 8))
    beside = (floor @ directions > outline + margin).any(1)
    sides = ((floor[beside] - np.median(standing, 0)) @ directions).argmax(1)
    filled = np.bincount(sides, minlength=16) > 0.01 * len(sides)
    return bool(beside.mean() >= BESIDE and filled.mean() >= AROUND)

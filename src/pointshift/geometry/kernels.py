"""The CPU kernels, in numba. Their inner loops run along one coordinate, so they vectorise.

Each takes float32 arrays with the batch first and writes into its last arguments. Squared
distances are never negative, so their bits order as integers, whose minima vectorise too.
"""

import functools
from collections.abc import Callable
from contextlib import suppress

import numba
import numpy as np

Array = np.ndarray


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # There is nowhere to write, so each process compiles.
        compiled.enable_caching()
    return compiled


@numba.njit(inline="always")
def _squares(columns: Array, x: float, y: float, z: float, out: Array) -> None:
    for i in range(len(out)):
        dx, dy, dz = columns[0, i] - x, columns[1, i] - y, columns[2, i] - z
        out[i] = dx * dx + dy * dy + dz * dz


@numba.njit(inline="always")
def _transpose(points: Array, columns: Array) -> None:
    for i in range(len(points)):
        columns[0, i], columns[1, i], columns[2, i] = points[i, 0], points[i, 1], points[i, 2]


@numba.njit(inline="always")
def _first(bits: Array, value: np.int32) -> int:
    found = np.int32(len(bits) - 1)
    for i in range(len(bits)):
        found = min(found, np.int32(i) if bits[i] == value else np.int32(2**31 - 1))
    return int(found)


@kernel
def farthest(points: Array, chosen: Array) -> None:
    """(B, n, 3) → chosen (B, m), from index 0, the lowest index winning a tie."""
    n = points.shape[1]
    columns, gaps = np.empty((3, n), np.float32), np.empty(n, np.int32)
    xs, ys, zs = columns[0], columns[1], columns[2]
    for b in range(len(points)):
        _transpose(points[b], columns)
        gaps[:] = 2**31 - 1
        last = 0
        for step in range(chosen.shape[1]):
            chosen[b, step] = last
            x, y, z, widest = xs[last], ys[last], zs[last], np.int32(0)
            for i in range(n):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                gap = min(gaps[i], np.float32(dx * dx + dy * dy + dz * dz).view(np.int32))
                gaps[i], widest = gap, max(widest, gap)
            last = _first(gaps, widest)


@kernel
def nearest(points: Array, queries: Array, found: Array) -> None:
    """(B, n, 3), (B, m, 3) → found (B, m, k), nearest first, the lowest index winning a tie."""
    n, k = points.shape[1], found.shape[2]
    lanes = min(n, max(2 * k, 16))
    columns, squares = np.empty((3, n), np.float32), np.empty(n, np.float32)
    bits, minima = squares.view(np.int32), np.empty(lanes, np.int32)
    near, keys = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    for b in range(len(points)):
        _transpose(points[b], columns)
        for q in range(queries.shape[1]):
            _squares(columns, queries[b, q, 0], queries[b, q, 1], queries[b, q, 2], squares)
            # At least k points lie within the k-th smallest of the lanes' minima, and few more.
            minima[:] = 2**31 - 1
            for start in range(0, n - lanes + 1, lanes):
                row = bits[start : start + lanes]
                for i in range(lanes):
                    minima[i] = min(minima[i], row[i])
            bound = np.int32(0)
            for i in range(lanes):
                below = np.int32(0)
                for j in range(lanes):
                    below = np.int32(below + (minima[j] < minima[i]))
                bound = max(bound, minima[i] if below < k else np.int32(0))
            count = 0
            for i in range(n):
                near[np.uint64(count)] = i
                count += bits[i] <= bound
            # Counting ranks has no branch to mispredict, which beats sorting at this size.
            for i in range(count):
                keys[i] = (np.int64(bits[near[i]]) << 32) | near[i]
            for i in range(count):
                rank = 0
                for j in range(count):
                    rank += keys[j] < keys[i]
                if rank < k:
                    found[b, q, rank] = near[i]


@numba.njit(inline="always")
def _one_way(a: Array, b: Array, pull_a: Array, pull_b: Array, work: Array, at: Array) -> float:
    """The mean squared distance from a to b. Its gradients are added to the pulls."""
    n = len(a)
    _transpose(a, work)
    x, y, z, best = work[0], work[1], work[2], work[3]
    best[:], at[:] = np.inf, 0
    for j in range(len(b)):
        bx, by, bz = b[j, 0], b[j, 1], b[j, 2]
        for i in range(n):
            dx, dy, dz = x[i] - bx, y[i] - by, z[i] - bz
            square, old, index = dx * dx + dy * dy + dz * dz, best[i], at[i]
            at[i] = np.int32(j) if square < old else index
            best[i] = square if square < old else old
    total, scale = np.float32(0), np.float32(2 / n)
    for i in range(n):
        total += best[i]
        for d in range(3):
            pull = (a[i, d] - b[at[i], d]) * scale
            pull_a[i, d] += pull
            pull_b[at[i], d] -= pull
    return float(total) / n


@kernel
def chamfer(a: Array, b: Array, distances: Array, pull_a: Array, pull_b: Array) -> None:
    """(B, n, 3), (B, m, 3) → distances (B,), and their gradients, added to the pulls."""
    size = max(a.shape[1], b.shape[1])
    work, at = np.empty((4, size), np.float32), np.empty(size, np.int32)
    for p in range(len(a)):
        there = _one_way(a[p], b[p], pull_a[p], pull_b[p], work, at)
        distances[p] = there + _one_way(b[p], a[p], pull_b[p], pull_a[p], work, at)


@functools.cache
def load_kernels() -> None:
    """numba gets ready at a first call, which would take as long as ten predictions."""
    points = np.eye(3, dtype=np.float32)[None]
    farthest(points, np.empty((1, 1), np.int64))
    nearest(points, points, np.empty((1, 3, 1), np.int64))


def thin(points: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` points of one (n, 3) cloud, evenly spread."""
    if len(points) <= count:
        return points
    if len(points) > 8 * count:  # FPS on all of a dense scan is slow, and seeks out its outliers.
        points = points[rng.choice(len(points), 8 * count, replace=False)]
    chosen = np.empty((1, count), np.int64)
    farthest((points - points[0]).astype(np.float32)[None], chosen)
    return points[chosen[0]]

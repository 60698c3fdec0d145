"""Random numbers that depend on what they are for, never on what ran before."""

import hashlib

import numpy as np


def seed_for(*parts: str | int | bytes) -> int:
    """A 63-bit seed that is the same on every machine for the same parts."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else str(part).encode())
        digest.update(b"\0")
    return int.from_bytes(digest.digest()[:8], "little") >> 1


def generator_for(*parts: str | int | bytes) -> np.random.Generator:
    return np.random.default_rng(seed_for(*parts))

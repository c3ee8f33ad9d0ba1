"""Random streams that depend on what they are for, never on the order of the work."""

import hashlib
import secrets

import numpy as np

from dynobs.checks import whole_number


def resolve_seed(seed: int | None) -> int:
    """The given seed, or a fresh one that the result can record."""
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0, 2**63 - 1)


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "simulate", subject)`."""
    digest = hashlib.sha256(repr([str(part) for part in purpose]).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])

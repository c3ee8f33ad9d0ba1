"""How much the ideal observer knows: the four models of Charlton et al.'s Figure 2C."""

from typing import NamedTuple

import numpy as np


class Variant(NamedTuple):
    """Without `knows_cue` the belief stays flat, and without `knows_hazard` each trial starts
    flat. Without `knows_contrast` the observer assumes one level of noise throughout."""

    knows_cue: bool
    knows_contrast: bool
    knows_hazard: bool


VARIANTS = {
    1: Variant(False, False, False),
    2: Variant(True, False, False),
    3: Variant(True, True, False),
    4: Variant(True, True, True),
}


def pooled_sigma(sigma: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The overall SD of the noise, in the shape of `sigma` (conditions, ...)."""
    return np.broadcast_to(np.sqrt(counts @ sigma**2 / counts.sum()), sigma.shape)

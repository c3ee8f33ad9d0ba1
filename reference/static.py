"""Static causal inference by brute force: a million evenly spread pairs of measurements."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from reference.beierholm import by_strategy, causal_inference, histogram


@cache
def _noise(points=832_040, generator=514_229):
    """A Fibonacci lattice, as pairs of z-scores."""
    steps = np.arange(points)
    return ndtri((steps + 0.5) / points)[None], ndtri((steps * generator % points + 0.5) / points)[
        None
    ]


def infer(own, other, sd_own, sd_other, sd_prior, p_common):
    first, second = _noise()
    measured = own + sd_own * first, other + sd_other * second
    return causal_inference(*measured, sd_own**2, sd_other**2, sd_prior**2, p_common)


def buttons(found, strategy, places):
    return by_strategy(found, strategy, lambda s, w: histogram(s, w, np.array(places, float)))[0]


def density(found, strategy, report, sd_motor):
    def score(estimates, weights):
        return np.mean(weights * np.exp(-0.5 * ((report - estimates) / sd_motor) ** 2))

    return by_strategy(found, strategy, score) / (sd_motor * np.sqrt(2 * np.pi))


def same(found, strategy):
    return np.mean(found.common if strategy == "matching" else found.common > 0.5)

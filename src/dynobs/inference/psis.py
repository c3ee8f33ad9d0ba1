"""Leave-one-out by Pareto-smoothed importance sampling (Vehtari et al. 2024), unit by unit.

The tests hold it to ArviZ's, which takes ten times as long as the fit that it judges.
"""

import math

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded, parameter
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import broadcast, store
from dynobs.numerics.special import log


def leave_one_out(terms: np.ndarray, efficiency: float) -> np.ndarray:
    """Each unit's predictive log-density when left out and when left in, and its Pareto k.

    `terms` are log-likelihoods (units, draws), and `efficiency` is the ESS over the draws.
    """
    n = terms.shape[1]
    size = int(3 * math.sqrt(n / efficiency) if n * efficiency > 225 else n / 5)
    terms = np.sort(terms, axis=1)[:, ::-1]
    lowest = terms[:, -1]
    ratios = np.exp(np.maximum(lowest[:, None] - terms, -700))  # ascending, up to 1
    tail, pareto_k = _smoothed(ratios[:, -size:], ratios[:, -size - 1, None])
    mass = ratios[:, :-size].sum(axis=1) + tail.sum(axis=1)
    # Outside the tail, a ratio times its likelihood is the same for every draw.
    left_out = lowest + np.log((n - size + (tail / ratios[:, -size:]).sum(axis=1)) / mass)
    within = terms[:, 0] + np.log(np.exp(terms - terms[:, :1]).mean(axis=1))
    varies = terms[:, 0] - lowest > 1e-9  # a constant has no tail to fit
    return np.array([np.where(varies, left_out, within), within, np.where(varies, pareto_k, 0)])


def _smoothed(tail: np.ndarray, cutoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fitted distribution's quantiles in place of the tail. k is infinite if none fits."""
    size = tail.shape[1]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        shape = (size * shape + 5) / (size + 10)  # a weak prior round ½
        levels = np.log1p(-(np.arange(size) + 0.5) / size)
        quantiles = cutoff + scale * np.expm1(-shape * levels) / shape
    fitted = np.isfinite(quantiles).all(axis=1, keepdims=True)
    return np.where(fitted, np.minimum(quantiles, 1), tail), np.where(fitted, shape, np.inf)[:, 0]


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zhang and Stephens's (2009) shape and scale, each (units, 1), for ascending rows."""
    size = excess.shape[1]
    count, quartile = 30 + math.isqrt(size), excess[:, int(size / 4 + 0.5) - 1, None]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = _mean_logs(padded(grid), excess)[:, :count]
    log_weights = size * (np.log(-grid / shapes) - shapes)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    best = (grid * weights).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    shape = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    return shape, -shape / best


@kernel
def _mean_logs(grid: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The mean of log(1 − θ·excess), for each unit's θ in `grid` (units, 1, padded count)."""
    result = np.empty((len(grid), grid.shape[2]))
    for unit in range(len(grid)):
        for first in range(0, grid.shape[2], WIDTH):
            theta, summed = parameter(grid, unit, 0, first), broadcast(0.0)
            for value in excess[unit]:
                summed += log(1.0 - theta * value)
            store(result, unit * grid.shape[2] + first, summed * (1 / excess.shape[1]))
    return result

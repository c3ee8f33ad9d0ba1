"""The mixture's loops over points, which are `columns` (dimensions, 1, padded points)."""

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter, store_at
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import broadcast, load, maximum, store, total
from dynobs.numerics.special import exp, log

_NEGLIGIBLE = -100.0  # the log of a share; smaller ones would lead to slow subnormal numbers


@kernel
def log_parts(
    columns: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    at_means: np.ndarray,
    freedom: int,
) -> np.ndarray:
    """The log-density of each Student's t, and in a last row of their sum.

    `whiteners` are lower triangles, and `at_means` the log-densities at the means.
    """
    (count, size), n = means.shape, columns.shape[2]
    parts, apart = np.empty((count + 1, n)), np.empty((size, WIDTH))
    for first in range(0, n, WIDTH):
        peak, mass = broadcast(-1e300), broadcast(0.0)
        for k in range(count):
            distance = broadcast(0.0)
            for i in range(size):
                store(apart, i * WIDTH, parameter(columns, i, 0, first) - means[k, i])
                white = broadcast(0.0)
                for j in range(i + 1):
                    white += whiteners[k, i, j] * load(apart, j * WIDTH)
                distance += white * white
            part = at_means[k] - 0.5 * (freedom + size) * log(1.0 + distance * (1 / freedom))
            store(parts, k * n + first, part)
            peak = maximum(peak, part)
        for k in range(count):
            mass += exp(load(parts, k * n + first) - peak)
        store(parts, count * n + first, peak + log(mass))
    return parts


@kernel
def weighted_moments(
    columns: np.ndarray, weights: np.ndarray, parts: np.ndarray, about: np.ndarray
) -> np.ndarray:
    """Each component's Σ share·x xᵀ, where x is a point less its row of `about`, and then a 1."""
    (count, size), n = about.shape, columns.shape[2]
    moments, sums = np.empty((count, size + 1, size + 1)), np.empty((size + 1, size + 1, WIDTH))
    apart = np.empty((size + 1, WIDTH))
    store(apart, size * WIDTH, 1.0)
    for k in range(count):
        for place in range(0, sums.size, WIDTH):
            store(sums, place, 0.0)
        for first in range(0, n, WIDTH):
            log_share = load(parts, k * n + first) - load(parts, count * n + first)
            share = load(weights, first) * exp(maximum(log_share, _NEGLIGIBLE))
            for i in range(size):
                store(apart, i * WIDTH, parameter(columns, i, 0, first) - about[k, i])
            for i in range(size + 1):
                weighted = share * load(apart, i * WIDTH)
                for j in range(i + 1):
                    store_at(
                        sums, i, j, 0, parameter(sums, i, j, 0) + weighted * load(apart, j * WIDTH)
                    )
        for i in range(size + 1):
            for j in range(i + 1):
                moments[k, i, j] = moments[k, j, i] = total(parameter(sums, i, j, 0))
    return moments

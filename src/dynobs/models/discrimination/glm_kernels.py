"""The GLM's loops over trials."""

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, minimum, store, where
from dynobs.numerics.special import exp, log


def rise(gamma: np.ndarray, lag: np.ndarray) -> np.ndarray:
    """The bias function, 1 − exp(−γ·lag)."""
    return -np.expm1(-gamma * lag)


@inline
def _log_logistic(x: Lanes, decay: Lanes) -> Lanes:
    """log(1/(1 + e⁻ˣ)), given decay = exp(−|x|)."""
    return minimum(x, 0.0) - log(1.0 + decay)


@inline
def _add(sums: np.ndarray, index: int, value: Lanes) -> None:
    store(sums, index * WIDTH, load(sums, index * WIDTH) + value)


@kernel
def log_choices(
    regressors: np.ndarray,
    sign: np.ndarray,
    cells: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    context_terms: np.ndarray,
) -> np.ndarray:
    """Log-probabilities (rows, sets) of the responses `sign` = ±1.

    The log odds are regressors (rows, k) times weights (cells, k, sets), plus the row's group's
    entry in `context_terms` (groups, 1, sets).
    """
    n_sets = weights.shape[2]
    result = np.empty((len(sign), n_sets))
    for row in range(len(sign)):
        for first in range(0, n_sets, WIDTH):
            odds = parameter(context_terms, groups[row], 0, first)
            for k in range(regressors.shape[1]):
                odds += regressors[row, k] * parameter(weights, cells[row], k, first)
            store(result, row * n_sets + first, _log_logistic(sign[row] * odds, exp(-abs(odds))))
    return result


@kernel
def derivatives(
    design: np.ndarray,
    offset: np.ndarray,
    context: np.ndarray,
    steps: np.ndarray,
    counts: np.ndarray,
    point: np.ndarray,
) -> np.ndarray:
    """The log-likelihood and its derivatives, with a free weight of context at each lag.

    The log odds of pattern u are design[u]·β + offset[u] + context[u]·d[steps[u]], where `point`
    (p + lags, WIDTH) holds β and then d, and `counts` (patterns, 2, WIDTH) the responses 0 and 1.
    Returns sums (p + lags + 1, p + 2, WIDTH). Row i has the information between coordinate i and β
    (the lower triangle, for i < p), then its information with itself (for i ≥ p), then its
    gradient. The last row starts with the log-likelihood.
    """
    n_patterns, p = design.shape
    sums, height = np.zeros((len(point) + 1, p + 2, WIDTH)), broadcast(0.0)
    for u in range(n_patterns):
        odds = offset[u] + context[u] * load(point, (p + steps[u]) * WIDTH)
        for i in range(p):
            odds += design[u, i] * load(point, i * WIDTH)
        zeros, ones = load(counts, 2 * u * WIDTH), load(counts, (2 * u + 1) * WIDTH)
        decay = exp(-abs(odds))
        likelier = 1.0 / (1.0 + decay)
        rarer = decay * likelier
        height += (zeros + ones) * _log_logistic(odds, decay) - zeros * odds
        residual = where(
            odds > 0.0, ones * rarer - zeros * likelier, ones * likelier - zeros * rarer
        )
        curvature = (zeros + ones) * likelier * rarer
        lag_row = (p + steps[u]) * (p + 2)
        for i in range(p):
            weighted = design[u, i] * curvature
            for j in range(i + 1):
                _add(sums, i * (p + 2) + j, weighted * design[u, j])
            _add(sums, i * (p + 2) + p + 1, design[u, i] * residual)
            _add(sums, lag_row + i, weighted * context[u])
        _add(sums, lag_row + p, context[u] * context[u] * curvature)
        _add(sums, lag_row + p + 1, context[u] * residual)
    _add(sums, len(point) * (p + 2), height)
    return sums


@kernel
def run_forward(chances: np.ndarray, linked: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Responses (rows, lanes) that each feed the next row's history.

    `chances` (rows, 3) is P(1) after a response of 0, after none and after a response of 1.
    `linked` says whether the row before gave a response. `draws` (rows, lanes) are uniform.
    """
    responses = np.zeros(draws.shape, np.uint8)
    for row in range(len(draws)):
        for lane in range(draws.shape[1]):
            history = 2 * responses[row - 1, lane] if linked[row] else 1
            responses[row, lane] = draws[row, lane] < chances[row, history]
    return responses


@kernel
def tally(
    responses: np.ndarray, patterns: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    """Add weighted responses (rows, WIDTH) to counts (patterns, 2, WIDTH).

    `patterns` (rows, 2) has each row's pattern after a response of 0 and of 1.
    """
    for row in np.flatnonzero(weights):
        for lane in range(WIDTH):
            pattern = patterns[row, responses[row - 1, lane]]
            counts[pattern, responses[row, lane], lane] += weights[row]

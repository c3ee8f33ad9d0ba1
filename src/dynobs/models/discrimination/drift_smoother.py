"""The likeliest paths of drifting weights given all trials, and Laplace's evidence.

The paths are departures δ from the starting weights, so that log odds = offset + x·δ. Each Newton
step is one Kalman filter and smoother, with each trial's log-likelihood as a quadratic.
"""

from typing import NamedTuple

import numpy as np

from dynobs.numerics.compiling import inline, kernel

_TOLERANCE = 1e-9  # of the log posterior
_MOST_STEPS = 200


class Walk(NamedTuple):
    regressors: np.ndarray  # (trials, weights)
    variances: np.ndarray  # (trials, weights), of the step into each trial
    start: np.ndarray  # the mean of δ on the first trial
    offset: np.ndarray
    floor: np.ndarray  # the probability of each trial's response at log odds of −∞,
    ceiling: np.ndarray  # and at +∞; both are 1 where there is no response


class Paths(NamedTuple):
    means: np.ndarray
    sds: np.ndarray
    log_evidence: float


def smooth(walk: Walk) -> Paths:
    """Newton's method, halving any step that goes downhill, since a lapse breaks concavity.

    The log odds are prior + K·pulls for the walk's covariance K, so the log prior of the paths is
    −pulls·(odds − prior)/2. That also holds where a weight does not drift.
    """
    prior = walk.offset + walk.regressors @ walk.start
    odds, pulls = prior, np.zeros(len(prior))
    best, slopes, curvatures = _log_likelihood(walk, odds)
    for _ in range(_MOST_STEPS):
        new_odds, new_pulls = _kalman(walk, odds, slopes, curvatures, False)[:2]
        for _ in range(40):
            found, slopes, curvatures = _log_likelihood(walk, new_odds)
            gain = found - 0.5 * new_pulls @ (new_odds - prior) - best
            if gain > -_TOLERANCE:
                break
            new_odds, new_pulls = (odds + new_odds) / 2, (pulls + new_pulls) / 2
        odds, pulls, best = new_odds, new_pulls, best + gain
        if gain < _TOLERANCE:
            break
    *_, means, variances, log_determinant = _kalman(walk, odds, slopes, curvatures, True)
    return Paths(means, np.sqrt(np.maximum(variances, 0)), float(best - 0.5 * log_determinant))


def _log_likelihood(walk: Walk, odds: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The total, and each trial's first and minus its second derivative by the log odds."""
    ratio = np.exp(np.clip(odds, -600, 600))
    mixed = walk.floor + walk.ceiling * ratio
    before, after = ratio / (1 + ratio), walk.ceiling * ratio / mixed
    curvatures = before / (1 + ratio) - after * walk.floor / mixed
    return float(np.log(mixed / (1 + ratio)).sum()), after - before, curvatures


@kernel
def _kalman(
    walk: Walk, odds: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray, with_paths: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """For the quadratics round `odds`: the best log odds and their pulls, δ's means and variances,
    and log det(I + K·curvatures). The backward pass needs no inverse (Durbin and Koopman's form).
    """
    x, (n, size) = walk.regressors, walk.regressors.shape
    mean, covariance, log_determinant = walk.start.copy(), np.zeros((size, size)), 0.0
    means, covariances = np.empty((n * with_paths, size)), np.empty((n * with_paths, size, size))
    gains, new_odds, pulls, weights = np.zeros((n, size)), np.empty(n), np.empty(n), np.empty(n)
    for t in range(n):
        predicted, variance = walk.offset[t], 0.0
        for i in range(size):
            covariance[i, i] += walk.variances[t, i]
            for j in range(size):
                gains[t, i] += covariance[i, j] * x[t, j]
            predicted, variance = predicted + mean[i] * x[t, i], variance + gains[t, i] * x[t, i]
        # A likely lapse has a negative curvature, which must leave the variance finite.
        curvature = max(curvatures[t], -0.9 / (variance + 1e-300))
        shrinkage = 1.0 / (1.0 + curvature * variance)
        pulls[t] = (slopes[t] + curvature * (odds[t] - predicted)) * shrinkage
        new_odds[t], weights[t] = predicted, curvature * shrinkage
        log_determinant -= np.log(shrinkage) if with_paths else 0.0
        for i in range(size):
            if with_paths:
                means[t, i] = mean[i]
            mean[i] += gains[t, i] * pulls[t]
            for j in range(size):
                if with_paths:
                    covariances[t, i, j] = covariance[i, j]
                covariance[i, j] -= weights[t] * (gains[t, i] * gains[t, j])
    later, information = np.zeros(size), np.zeros((size, size))  # what later trials say of δ
    variances, along = np.empty(means.shape), np.empty(size)
    for t in range(n - 1, -1, -1):
        for i in range(size):
            pulls[t] -= weights[t] * gains[t, i] * later[i]
        for i in range(size):
            later[i] += x[t, i] * pulls[t]
            new_odds[t] += gains[t, i] * later[i]
        if not with_paths:
            continue
        own = weights[t]
        for i in range(size):
            along[i] = weights[t] * _dot(information[i], gains[t])
            own += weights[t] * along[i] * gains[t, i]
        for i in range(size):
            for j in range(size):
                information[i, j] += (own * x[t, i] - along[i]) * x[t, j] - x[t, i] * along[j]
        for i in range(size):
            row = covariances[t, i]
            means[t, i] += _dot(row, later)
            variances[t, i] = row[i]
            for j in range(size):
                variances[t, i] -= row[j] * _dot(information[j], row)
    return new_odds, pulls, means, variances, log_determinant


@inline
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    found = 0.0
    for k in range(len(first)):
        found += first[k] * second[k]
    return found

"""The model evidence (marginal likelihood): the integral of likelihood times prior."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

_MOST_DRAWS = 1000  # of each chain


class Evidence(NamedTuple):
    log_evidence: float
    log_evidence_se: float  # its Monte Carlo standard error


def by_importance(log_ratios: np.ndarray) -> Evidence:
    """From log(target / proposal) at independent draws of a proposal that integrates to 1."""
    ratios = np.exp(log_ratios - log_ratios.max())
    error = ratios.std() / ratios.mean() / math.sqrt(len(ratios))
    return Evidence(float(log_ratios.max() + np.log(ratios.mean())), float(error))


def by_bridge(
    target: Callable[[np.ndarray], np.ndarray],
    draws: np.ndarray,
    root: np.ndarray,
    rng: np.random.Generator,
) -> Evidence:
    """Bridge sampling between the target's draws (chains, draws, dimensions) and a normal.

    The normal is fitted to the first half of each chain, and the bridge uses the second. In many
    dimensions a sample's correlations are noisy, so they are shrunk towards those of `root`, a
    square root of a rough covariance.
    """
    first, second = np.array_split(draws[:, :: -(-draws.shape[1] // _MOST_DRAWS)], 2, axis=1)
    fitted, held = np.concatenate(first), np.concatenate(second)
    mean, root = fitted.mean(axis=0), root @ _shrunk_root(np.linalg.solve(root, fitted.T).T)
    constant = np.linalg.slogdet(root)[1] + len(mean) / 2 * math.log(2 * math.pi)

    def log_ratios(points: np.ndarray) -> np.ndarray:
        white = np.linalg.solve(root, (points - mean).T)
        return target(points) + constant + 0.5 * (white**2).sum(axis=0)

    ours, theirs = log_ratios(held), log_ratios(mean + rng.standard_normal(held.shape) @ root.T)
    estimate = float(np.median(ours))
    for _ in range(100):
        above, below = expit(theirs - estimate) + 1e-300, expit(estimate - ours)
        estimate += (step := math.log(above.mean() / below.mean()))
        if abs(step) < 1e-6:
            break
    # Neighbouring draws are correlated, so their error comes from the means of batches.
    batches = np.array([each.mean() for each in np.array_split(below, 20)])
    variance = sum(each.var() / each.mean() ** 2 / len(each) for each in (above, batches))
    return Evidence(estimate, math.sqrt(variance))


def _shrunk_root(points: np.ndarray) -> np.ndarray:
    """A root of their covariance, less the share of the correlations that noise explains."""
    sd, size = points.std(axis=0) + 1e-12, points.shape[1]
    scores = (points - points.mean(axis=0)) / sd
    apart = scores.T @ scores / len(points) * (1 - np.eye(size))
    noise = size * (size - 1) / len(points) / max(float((apart**2).sum()), 1e-300)
    return sd[:, None] * np.linalg.cholesky(np.eye(size) + (1 - np.clip(noise, 0.01, 1)) * apart)

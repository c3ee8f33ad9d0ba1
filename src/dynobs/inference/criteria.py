"""AIC, BIC and leave-one-out, on the deviance scale."""

import math

import numpy as np

from dynobs.models import Likelihood

MOST_DRAWS = 4000  # longer chains are thinned before they are scored again
_HIGH_PARETO_K = 0.7
_MOST_VALUES = 1 << 25  # pointwise values that PSIS holds at once


def penalised(log_likelihood: float, n_parameters: int, n_trials: float) -> dict[str, float]:
    return {
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": n_parameters * math.log(n_trials) - 2 * log_likelihood,
    }


def thinned(draws: np.ndarray) -> np.ndarray:
    return draws[:, :: -(-draws.shape[0] * draws.shape[1] // MOST_DRAWS)]


def distinct(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """States and their repeats: a chain that rejects a proposal stays where it is."""
    flat = np.concatenate(draws)
    new = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    return flat[new], np.diff(np.r_[new, len(flat)])


def loo(likelihood: Likelihood, draws: np.ndarray, efficiency: float) -> dict[str, float]:
    """Leave-one-out by Pareto-smoothed importance sampling. `efficiency` is ESS over draws."""
    states, repeats = distinct(thinned(draws))
    units, found = np.flatnonzero(likelihood.counts), []
    for part in np.array_split(units, -(-len(units) * repeats.sum() // _MOST_VALUES)):
        blocks = likelihood.map_blocks(lambda _, terms, p=part: terms[p], states)  # type: ignore[misc]
        found.append(_smoothed(np.repeat(np.hstack(list(blocks)), repeats, axis=1), efficiency))
    left_out, within, pareto_k = np.hstack(found)
    counts = likelihood.counts[units]
    return {
        "loo": -2 * float(counts @ left_out),
        "p_loo": float(counts @ (within - left_out)),
        "max_pareto_k": float(pareto_k.max()),
        "n_high_pareto_k": float(counts @ (pareto_k > _HIGH_PARETO_K)),
    }


def _smoothed(terms: np.ndarray, efficiency: float) -> np.ndarray:
    """Each unit's predictive log-density when left out and when left in, and its Pareto k."""
    from arviz_stats.base import array_stats
    from scipy.special import logsumexp

    within = logsumexp(terms, axis=1) - math.log(terms.shape[1])
    left_out, pareto_k = within.copy(), np.zeros(len(terms))
    varies = np.ptp(terms, axis=1) > 1e-9  # a constant has no tail to fit
    if varies.any():
        weights, pareto_k[varies] = array_stats.psislw(terms[varies], r_eff=efficiency)
        left_out[varies] = logsumexp(weights + terms[varies], axis=1) - logsumexp(weights, axis=1)
    return np.array([left_out, within, pareto_k])

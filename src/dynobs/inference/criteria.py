"""Information criteria, on the deviance scale. Pointwise values are never held whole."""

import math

import numpy as np

from dynobs.models import Likelihood

MOST_DRAWS = 4000  # longer chains are thinned for these criteria
_HIGH_PARETO_K = 0.7
_MOST_VALUES = 1 << 25  # pointwise values that PSIS holds at once


def penalised(log_likelihood: float, n_parameters: int, n_trials: float) -> dict[str, float]:
    return {
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": n_parameters * math.log(n_trials) - 2 * log_likelihood,
    }


def _distinct(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A chain that rejects a proposal repeats itself; each state is scored once."""
    stride = -(-draws.shape[0] * draws.shape[1] // MOST_DRAWS)
    flat = np.concatenate(draws[:, ::stride])
    new = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    return flat[new], np.diff(np.r_[new, len(flat)])


def waic(likelihood: Likelihood, draws: np.ndarray) -> dict[str, float]:
    """−2 (lppd − Σ variance), for draws (chains, draws, free)."""
    states, repeats = _distinct(draws)
    weights, n = repeats / repeats.sum(), repeats.sum()
    centre = likelihood.pointwise(states[:1])  # sums of squares about it lose no digits

    def moments(block: slice, terms: np.ndarray) -> np.ndarray:
        terms -= centre  # in place, as a long session's block is large
        first = np.einsum("us,s->u", terms, weights[block])
        second = np.einsum("us,us,s->u", terms, terms, weights[block])
        peak = terms.max(axis=1)
        terms -= peak[:, None]
        mass = np.einsum("us,s->u", np.exp(terms, out=terms), weights[block])
        return np.array([peak + np.log(mass), first, second])

    log_mean, sums = np.full(len(centre), -np.inf), np.zeros((2, len(centre)))
    for block in likelihood.map_blocks(moments, states):
        log_mean, sums = np.logaddexp(log_mean, block[0]), sums + block[1:]
    penalty = float(likelihood.counts @ (sums[1] - sums[0] ** 2)) * n / max(n - 1, 1)
    lppd = float(likelihood.counts @ (centre[:, 0] + log_mean))
    return {"waic": -2 * (lppd - penalty), "p_waic": penalty}


def loo(likelihood: Likelihood, draws: np.ndarray, efficiency: float) -> dict[str, float]:
    """Leave-one-out by Pareto-smoothed importance sampling. `efficiency` is ESS over draws."""
    states, repeats = _distinct(draws)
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

"""AIC, BIC and leave-one-out, on the deviance scale."""

import math

import numpy as np

from dynobs.inference.psis import leave_one_out
from dynobs.models import Likelihood

MOST_DRAWS = 4000  # longer chains are thinned before they are scored again
_HIGH_PARETO_K = 0.7
_MOST_VALUES = 1 << 26  # pointwise values that are held; more take another pass over the draws
_UNITS_AT_ONCE = 32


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
    for part in np.array_split(units, -(-len(units) * len(states) // _MOST_VALUES)):
        terms = _pointwise(likelihood, states, part)
        for first in range(0, len(part), _UNITS_AT_ONCE):
            some = np.repeat(terms[first : first + _UNITS_AT_ONCE], repeats, axis=1)
            found.append(leave_one_out(some, efficiency))
    left_out, within, pareto_k = np.hstack(found)
    counts = likelihood.counts[units]
    return {
        "loo": -2 * float(counts @ left_out),
        "p_loo": float(counts @ (within - left_out)),
        "max_pareto_k": float(pareto_k.max()),
        "n_high_pareto_k": float(counts @ (pareto_k > _HIGH_PARETO_K)),
    }


def _pointwise(likelihood: Likelihood, states: np.ndarray, units: np.ndarray) -> np.ndarray:
    result = np.empty((len(units), len(states)))

    def fill(block: slice, terms: np.ndarray) -> None:
        result[:, block] = terms[units]

    list(likelihood.map_blocks(fill, states))
    return result

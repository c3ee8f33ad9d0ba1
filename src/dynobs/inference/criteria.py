"""Information criteria, on the deviance scale. Pointwise values come in blocks."""

import math
from collections.abc import Sequence

import numpy as np

from dynobs.inference.posterior import Scored
from dynobs.models import Likelihood
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded, parameter
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import load, spread, total
from dynobs.numerics.special import exp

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


def waic(
    likelihood: Likelihood, draws: np.ndarray, scored: Sequence[Scored] = ()
) -> dict[str, float]:
    """−2 (lppd − Σ variance), for draws (chains, draws, free), of which some may be `scored`."""
    states, repeats = _distinct(draws)
    n, centre = repeats.sum(), likelihood.pointwise(states[:1])[:, 0].copy()
    at_hand = np.vstack([states[:0], *(each.values for each in scored)])
    place = _find_rows(states, at_hand)
    known, fresh = np.bincount(place + 1, repeats / n, len(at_hand) + 1)[1:], repeats[place < 0] / n
    shares = np.split(known, np.cumsum([len(each.values) for each in scored], dtype=int))
    sums = sum(_moments(each.terms, own, centre) for each, own in zip(scored, shares, strict=False))
    sums += sum(
        likelihood.map_blocks(
            lambda b, terms: _moments(terms, fresh[b], centre), states[place < 0]
        ),
        np.zeros((3, len(centre))),
    )
    penalty = float(likelihood.counts @ (sums[2] - sums[1] ** 2) * n / max(n - 1, 1))
    lppd = float(likelihood.counts @ (centre + np.log(sums[0])))
    return {"waic": -2 * (lppd - penalty), "p_waic": penalty}


def _find_rows(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each row stands `among` others, or −1. Only rows with its first value are tried."""
    if not among.size:
        return np.full(len(rows), -1)
    order = among[:, 0].argsort()
    place = order[np.searchsorted(among[order[:-1], 0], rows[:, 0])]
    return np.where((among[place] == rows).all(axis=1), place, -1)


def _moments(terms: np.ndarray, shares: np.ndarray, centre: np.ndarray) -> np.ndarray:
    if len(shares) % WIDTH or not terms.flags.c_contiguous:
        terms, shares = padded(terms), np.pad(shares, (0, -len(shares) % WIDTH))
    return _sum_moments(terms.reshape(len(terms), 1, -1), shares, centre)


@kernel
def _sum_moments(terms: np.ndarray, shares: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each unit's weighted sums (3, units) of eᵈ, d and d², for d = terms − centre.

    The centre is one of the draws, so d neither overflows nor loses digits.
    """
    sums = np.empty((3, len(centre)))
    for unit in range(len(centre)):
        mass = linear = square = spread(0.0)
        for first in range(0, len(shares), WIDTH):
            apart, share = parameter(terms, unit, 0, first) - centre[unit], load(shares, first)
            mass, linear = mass + share * exp(apart), linear + share * apart
            square += share * apart * apart
        sums[0, unit], sums[1, unit], sums[2, unit] = total(mass), total(linear), total(square)
    return sums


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

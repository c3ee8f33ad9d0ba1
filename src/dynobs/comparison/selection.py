"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dynobs.errors import InputError

_MOST_STEPS = 100_000


def group_selection(log_evidence: Any, prior: float = 1.0) -> pd.DataFrame:
    """Random-effects model selection: how frequent each model is among people.

    Parameters
    ----------
    log_evidence
        A row for each subject, and a column for each model.
    prior
        The Dirichlet prior's count for each model.

    Returns
    -------
    DataFrame
        A row for each model. The protected exceedance probability allows for the chance that all
        models are equally frequent.

    Examples
    --------
    >>> dynobs.group_selection(pd.DataFrame({"a": [-50, -60], "b": [-55, -58]}))
    """
    evidence = _checked(log_evidence, prior)
    n_models = evidence.shape[1]
    (counts,), (omnibus_risk,) = _posteriors(evidence[None], prior)
    exceedance = _exceedance(counts)
    return pd.DataFrame(
        {
            "frequency": counts / counts.sum(),
            "exceedance": exceedance,
            "protected_exceedance": (1 - omnibus_risk) * exceedance + omnibus_risk / n_models,
        },
        index=getattr(log_evidence, "columns", None),
    )


def decisive_winners(log_evidence: np.ndarray, threshold: float) -> np.ndarray:
    """For groups × subjects × models: whose protected exceedance reaches `threshold`, or −1."""
    counts, omnibus_risk = _posteriors(log_evidence - log_evidence.max(axis=2, keepdims=True), 1.0)
    leader, ranked = counts.argmax(axis=1), np.sort(counts, axis=1)
    needed = (threshold - omnibus_risk / counts.shape[1]) / np.maximum(1 - omnibus_risk, 1e-300)
    # The chances of losing to each rival alone bound the exceedance, and settle most groups.
    losses = special.betainc(ranked[:, -1:], ranked[:, :-1], 0.5)
    wins = 1 - losses.sum(axis=1) >= needed
    for group in np.flatnonzero(~wins & (1 - losses.max(axis=1) >= needed)):
        wins[group] = _exceedance(counts[group]).max() >= needed[group]
    return np.where(wins, leader, -1)


def _checked(log_evidence: Any, prior: float) -> np.ndarray:
    evidence = np.array(log_evidence, float)
    if evidence.ndim != 2 or evidence.shape[0] < 1 or evidence.shape[1] < 2:
        raise InputError("The log evidence must be subjects × models, with two or more models.")
    if not np.isfinite(evidence).all():
        subject, model = np.argwhere(~np.isfinite(evidence))[0]
        raise InputError(f"The log evidence in row {subject}, column {model} is not finite.")
    if not 0 < prior < np.inf:
        raise InputError(f"The Dirichlet prior must be above 0, not {prior!r}.")
    return evidence - evidence.max(axis=1, keepdims=True)


def _posteriors(evidence: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """Each group's Dirichlet counts, and its omnibus risk: the chance of equal frequencies."""
    likelihood = np.exp(evidence)
    counts = _variational_counts(likelihood, prior)
    shares = likelihood * _geometric_means(counts)[:, None]
    shares /= shares.sum(axis=2, keepdims=True)
    fit = (shares * evidence + special.entr(shares)).sum(axis=(1, 2))
    free_energy = fit + _log_beta(counts) - _log_beta(np.full_like(counts, prior))
    equal = np.log(likelihood.mean(axis=2)).sum(axis=1)
    return counts, special.expit(equal - free_energy)


def _variational_counts(likelihood: np.ndarray, prior: float) -> np.ndarray:
    counts = np.full(likelihood.shape[::2], float(prior))
    moving = np.arange(len(counts))
    for _ in range(_MOST_STEPS):
        last = counts[moving]
        weights = _geometric_means(last)
        totals = likelihood @ weights[:, :, None]
        counts[moving] = prior + weights * ((1 / totals).mT @ likelihood)[:, 0]
        unconverged = np.abs(counts[moving] - last).max(axis=1) >= 1e-9
        if not unconverged.any():
            break
        if unconverged.mean() < 0.8:  # copying costs as much as a step
            moving, likelihood = moving[unconverged], likelihood[unconverged]
    return counts


def _geometric_means(counts: np.ndarray) -> np.ndarray:
    """exp(E[log frequency]) of each model, relative to the largest."""
    expected = special.digamma(counts)
    return np.exp(np.maximum(expected - expected.max(axis=1, keepdims=True), -600))


def _log_beta(alpha: np.ndarray) -> np.ndarray:
    return special.gammaln(alpha).sum(axis=1) - special.gammaln(alpha.sum(axis=1))


def _exceedance(counts: np.ndarray) -> np.ndarray:
    """P(model k is the most frequent): the chance that its gamma variate is the largest.

    The integral runs over that variate's quantiles, with nodes crowded towards both ends.
    """
    steps = np.linspace(-3, 3, 241)
    quantiles = special.expit(np.pi * np.sinh(steps))
    weights = np.cosh(steps) * quantiles * (1 - quantiles)
    chances = np.empty(len(counts))
    for model, count in enumerate(counts):
        rivals = special.gammainc(
            np.delete(counts, model)[:, None], special.gammaincinv(count, quantiles)
        )
        chances[model] = weights @ rivals.prod(axis=0)
    return chances / chances.sum()

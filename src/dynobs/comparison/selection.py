"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dynobs.errors import InputError

_MOST_STEPS = 100_000


def group_selection(log_evidence: Any, prior: float = 1.0) -> pd.DataFrame:
    """Each model's expected frequency, exceedance and protected exceedance probability.

    `log_evidence` is subjects × models, and `prior` the Dirichlet count of each model. The
    protected exceedance allows for the chance that all models are equally frequent.
    """
    evidence = _checked(log_evidence, prior)
    n_models = evidence.shape[1]
    counts, shares = _variational_counts(evidence, prior)
    exceedance = _exceedance(counts)
    equal = (special.logsumexp(evidence, axis=1) - np.log(n_models)).sum()
    risk = special.expit(equal - _free_energy(evidence, prior, counts, shares))
    return pd.DataFrame(
        {
            "frequency": counts / counts.sum(),
            "exceedance": exceedance,
            "protected_exceedance": (1 - risk) * exceedance + risk / n_models,
        },
        index=getattr(log_evidence, "columns", None),
    )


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


def _variational_counts(evidence: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """The Dirichlet posterior's counts, and each subject's probability of each model."""
    likelihood, counts = np.exp(evidence), np.full(evidence.shape[1], float(prior))
    for _ in range(_MOST_STEPS):
        expected = special.digamma(counts)
        shares = likelihood * np.exp(np.maximum(expected - expected.max(), -600))
        shares /= shares.sum(axis=1, keepdims=True)
        counts, last = prior + shares.sum(axis=0), counts
        if np.abs(counts - last).max() < 1e-9:
            break
    return counts, shares


def _free_energy(
    evidence: np.ndarray, prior: float, counts: np.ndarray, shares: np.ndarray
) -> float:
    """The bound on the log evidence for unequal frequencies, at the fixed point."""

    def log_beta(alpha: np.ndarray) -> float:
        return special.gammaln(alpha).sum() - special.gammaln(alpha.sum())

    fit = (shares * evidence).sum() + special.entr(shares).sum()
    return float(fit + log_beta(counts) - log_beta(np.full_like(counts, prior)))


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

"""Which estimates come from the prior, and which parameters only trade off."""

import numpy as np
import pandas as pd

from dynobs.inference.criticism.advice import row_scores
from dynobs.models import Likelihood
from dynobs.parameters import Space

_AS_WIDE = 0.75  # the posterior's SD over the prior's, both in quantiles of the prior
_SENSITIVE = 0.75  # posterior SDs by which the mean would move if the prior counted twice
_TRADE_OFF = 0.9  # a correlation


def from_the_prior(space: Space, draws: np.ndarray) -> list[str]:
    """The parameters whose posterior draws are nearly as wide as the prior, or held in by it."""
    grid, centre, found = np.linspace(0.001, 0.999, 200), np.median(draws, axis=0), []
    quantiles = space.quantiles(grid.tolist())
    for index, (name, own) in enumerate(zip(space.names, draws.T, strict=True)):
        width = np.interp(own, quantiles[:, index], grid).std() / grid.std()
        # Raising the prior to a power moves a posterior mean by its covariance with the log prior.
        alone = np.where(np.arange(len(centre)) == index, draws, centre)
        ranks = own.argsort().argsort()
        shift = np.cov(ranks / ranks.std(), space.log_prior(alone))[0, 1]
        if width > _AS_WIDE or abs(shift) > _SENSITIVE:
            found.append(name)
    return found


def trade_offs(
    likelihood: Likelihood, values: np.ndarray, draws: np.ndarray | None
) -> list[tuple[str, str]]:
    """Pairs with a high rank correlation in the draws, or else by the information matrix."""
    space = likelihood.space
    names = np.array(space.names)
    if draws is None:
        names = names[(values > space.lower) & (values < space.upper)]
        scores = row_scores(likelihood, values, names.tolist())
        information = scores.T @ (likelihood.weights[likelihood.scored, None] * scores)
        covariance = np.linalg.inv(information + 1e-3 * np.eye(len(names)))
        correlation = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    else:
        correlation = pd.DataFrame(draws).corr("spearman").to_numpy()
    pairs = np.argwhere(np.triu(np.abs(correlation) > _TRADE_OFF, 1))
    return [(str(names[first]), str(names[second])) for first, second in pairs]

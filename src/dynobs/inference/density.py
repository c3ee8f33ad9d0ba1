"""A plain function of a vector, for outside optimisers and samplers."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.inference.plan import Plan
from dynobs.inference.settings import Settings
from dynobs.models import Likelihood, Model


class LogDensity:
    """Call it with values in the order of `names`, or with a batch of them, one a row.

    `lower` and `upper` are hard limits, outside which it gives −∞; `plausible_lower` and
    `plausible_upper` hold the middle 90% of each prior, and `start` is their median.
    """

    def __init__(self, likelihood: Likelihood, prior: bool) -> None:
        self._likelihood, self._prior, space = likelihood, prior, likelihood.space
        self.names, self.lower, self.upper = space.names, space.lower, space.upper
        self.plausible_lower, self.start, self.plausible_upper = space.quantiles([0.05, 0.5, 0.95])

    def __call__(self, values: Any) -> Any:
        batch = np.array(values, float, ndmin=2)
        if batch.shape[1:] != (len(self.names),):
            raise InputError(f"Give a value for each of: {', '.join(self.names)}.")
        possible = ((batch >= self.lower) & (batch <= self.upper)).all(axis=1)
        density = np.full(len(batch), -np.inf)
        density[possible] = self._likelihood.total(batch[possible])
        if self._prior:
            density += self._likelihood.space.log_prior(batch)
        return density if np.ndim(values) == 2 else float(density[0])


def log_density(model: Model | str, trials: pd.DataFrame, *, prior: bool = True) -> LogDensity:
    """One subject's log posterior density, up to a constant, for other optimisers and samplers.

    Parameters
    ----------
    model
        A model, or the name of a built-in one.
    trials
        One subject's trials.
    prior
        False gives the log-likelihood alone.

    Returns
    -------
    LogDensity
        A function of a vector of parameters, with their names and bounds.

    Examples
    --------
    >>> density = dynobs.log_density("sdt", trials.query("subject == 1"))
    >>> density(density.start)
    """
    first, *others = Plan(model, trials, Settings()).tasks()
    if others:
        raise InputError(f"log_density takes one subject, and the table has {len(others) + 1}.")
    return LogDensity(first.likelihood(), prior)

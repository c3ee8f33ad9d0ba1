"""A fit's predictions and beliefs on each trial, with intervals."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dynobs.checks import check_level, whole_number
from dynobs.models import Likelihood
from dynobs.trials import text

if TYPE_CHECKING:
    from dynobs.inference.result import Fit


def estimate_and_draws(fit: Fit, subject: Hashable, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The estimates, and up to n evenly spaced draws or bootstrap replicates, if there are any."""
    own = fit.results[subject]
    estimate = np.array(own.parameters["estimate"], float)
    draws = np.empty((0, len(estimate))) if own.draws is None else np.concatenate(own.draws)
    n = min(whole_number("draws", n, 0, 10_000), len(draws))
    return estimate, draws[np.linspace(0, len(draws) - 1, n).astype(int)]


def per_trial(fit: Fit, subject: Hashable, level: float, draws: int) -> pd.DataFrame:
    """One subject's part of `Fit.per_trial`."""
    trials, likelihood = fit._trials.iloc[fit.rows[subject]], fit.likelihood(subject)
    estimate, sets = estimate_and_draws(fit, subject, draws)
    is_continuous = {"response_range", "grid_range"} & {*fit.model.options}
    by_button = len(likelihood.responses) > 2 and not is_continuous
    found = with_intervals(partial(_quantities, likelihood, by_button), estimate, sets, level)
    terms = likelihood.by_row(estimate[None])[:, 0]
    found["log_likelihood"] = np.where(trials["response"].isna(), np.nan, terms)
    names = {"subject": subject, "session": 1, "trial": np.arange(1, len(trials) + 1)}
    own = trials.assign(**{name: value for name, value in names.items() if name not in trials})
    own = own[list(dict.fromkeys([*names, *own]))]
    # A belief may share its name with a column, as `p_positive` can.
    found = found.rename(columns={name: f"model_{name}" for name in own})
    return pd.concat([own, found.set_axis(own.index)], axis=1)


def with_intervals(
    quantities: Callable[[np.ndarray], dict[str, np.ndarray]],
    estimate: np.ndarray,
    draws: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """Quantities at the estimates, each with `_lower` and `_upper` if it has an interval."""
    check_level(level)
    best, tails = quantities(estimate), np.array([1 - level, 1 + level]) / 2
    drawn, columns = [quantities(values) for values in draws], {}
    for name, values in best.items():
        columns[name], ends = values, None
        if f"{name}_sd" in best:  # a latent path, whose own uncertainty is by far the larger
            ends = values + ndtri(tails)[:, None] * best[f"{name}_sd"]
        elif drawn and not (name.endswith("_sd") and name[:-3] in best):
            ends = np.quantile([each[name] for each in drawn], tails, axis=0)
        if ends is not None:
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ends
    return pd.DataFrame(columns)


def _quantities(
    likelihood: Likelihood, by_button: bool, values: np.ndarray
) -> dict[str, np.ndarray]:
    chances, places = likelihood.probabilities(values), likelihood.responses
    buttons = {f"p_response[{text(each)}]": p for each, p in zip(places, chances.T, strict=True)}
    predictions = {"expected_response": chances @ places} | (buttons if by_button else {})
    return likelihood.beliefs(values) | predictions

"""A fit's predictions and beliefs on each trial, with intervals."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dynobs.checks import check_level, whole_number
from dynobs.models import Model
from dynobs.trials import Accepted, text

if TYPE_CHECKING:
    from dynobs.inference.result import Fit


def spaced_draws(fit: Fit, subject: Hashable, n: int) -> list[dict[str, float]]:
    """Up to n evenly spaced posterior draws or bootstrap replicates. A fit may have none."""
    if fit.results[subject].draws is None:
        return []
    draws = fit.draws(subject).dropna()  # a replicate can leave a parameter without a limit
    return draws.iloc[np.linspace(0, len(draws) - 1, min(n, len(draws))).astype(int)].to_dict(
        "records"
    )


def per_trial(fit: Fit, subject: Hashable, level: float, draws: int) -> pd.DataFrame:
    """One subject's part of `Fit.per_trial`."""
    check_level(level)
    trials, params = fit._trials.iloc[fit.rows[subject]], fit.params(subject)
    sets = spaced_draws(fit, subject, whole_number("draws", draws, 0, 10_000))
    found = with_intervals(_quantities, fit.model, trials, params, sets, level)
    found["log_likelihood"] = np.where(
        trials["response"].isna(), np.nan, fit.model.log_likelihood(Accepted(trials), params)
    )
    names = {"subject": subject, "session": 1, "trial": np.arange(1, len(trials) + 1)}
    own = trials.assign(**{name: value for name, value in names.items() if name not in trials})
    own = own[list(dict.fromkeys([*names, *own]))]
    # A belief may share its name with a column, as `p_positive` can.
    found = found.rename(columns={name: f"model_{name}" for name in own})
    return pd.concat([own, found.set_axis(own.index)], axis=1)


def with_intervals(
    quantities: Callable[[Model, pd.DataFrame, Mapping[str, float]], pd.DataFrame],
    model: Model,
    trials: pd.DataFrame,
    params: Mapping[str, float],
    draws: list[dict[str, float]],
    level: float,
) -> pd.DataFrame:
    """Quantities at the estimates, each with `_lower` and `_upper` if it has an interval."""
    trials = Accepted(trials)
    best, tails = quantities(model, trials, params), np.array([1 - level, 1 + level]) / 2
    drawn = np.array([quantities(model, trials, each).to_numpy(np.float32) for each in draws])
    columns = {}
    for index, (name, values) in enumerate(best.items()):
        columns[name], ends = values.to_numpy(), None
        if f"{name}_sd" in best:  # a latent path, whose own uncertainty is by far the larger
            ends = columns[name] + ndtri(tails)[:, None] * best[f"{name}_sd"].to_numpy()
        elif draws and not (name.endswith("_sd") and name[:-3] in best):
            ends = np.quantile(drawn[:, :, index], tails, axis=0).astype(float)
        if ends is not None:
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ends
    return pd.DataFrame(columns)


def beliefs(model: Model, trials: pd.DataFrame, params: Mapping[str, float]) -> pd.DataFrame:
    return model.beliefs(trials, params)


def _quantities(model: Model, trials: pd.DataFrame, params: Mapping[str, float]) -> pd.DataFrame:
    chances = model.predict(trials, params)
    mean = chances.fillna(0) @ chances.columns.to_numpy(float)
    predictions = {"expected_response": mean.where(chances.notna().any(axis=1)).to_numpy()}
    if chances.shape[1] > 2 and "response_range" not in model.options:
        predictions |= {f"p_response[{text(place)}]": p.to_numpy() for place, p in chances.items()}
    return model.beliefs(trials, params).assign(**predictions)

"""Which one addition to a model would raise a subject's likelihood most."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from dynobs.inference.ml import maximise
from dynobs.models import Likelihood
from dynobs.parameters import Space

ADVICE_COLUMNS = ["advice", "frees", "gain", "p_value"]
FALSE_ALARMS = 0.03  # for all of a subject's additions together
_WORTH_A_SEARCH = 0.02  # the p-value of a score test
_MOST_SEARCHES = 3
_HELD = 0.1  # a score statistic, which is 0 for a parameter that is free at the maximum


class _ScoreTest(NamedTuple):
    statistic: float
    flag: str
    new: list[str]  # the parameters that it frees


def row_scores(likelihood: Likelihood, values: np.ndarray, names: list[str]) -> np.ndarray:
    """Each row's derivatives (scored rows, names) of the log-likelihood, per width of the prior."""
    space = likelihood.space
    scales = np.diff(space.quantiles([0.25, 0.75]), axis=0)[0]
    steps = np.diag(1e-5 * scales)[[space.names.index(name) for name in names]]
    moved = np.clip(np.vstack([values + steps, values - steps]), space.lower, space.upper)
    up, down = np.hsplit(likelihood.by_row(moved)[likelihood.scored], 2)
    return np.nan_to_num((up - down) / 1e-5, posinf=0, neginf=0)


def score_statistic(scores: np.ndarray, weights: np.ndarray) -> float:
    """Rao's statistic, with the information estimated by the scores' outer product.

    Adding 1 to the information keeps the step within about the priors' widths. Otherwise a move
    far along a ridge would seem to do the work of a new parameter, as when a spatial prior that is
    already flat widens further to mimic a gain.
    """
    total, information = weights @ scores, scores.T @ (weights[:, None] * scores)
    return float(total @ np.linalg.solve(information + np.eye(len(total)), total))


def best_additions(
    base: Likelihood, params: Mapping[str, float], peak: float, extended: Mapping[str, Likelihood]
) -> pd.DataFrame:
    """The additions that clearly beat the maximum log-likelihood `peak`, best first.

    Score tests at the estimates pick the likeliest few. Each of those is then fitted from there,
    so its gain is a real difference of log-likelihoods.
    """
    found, level = [], FALSE_ALARMS / max(len(extended), 1)
    candidates = _promising(_score_tests(base, params, extended), level)
    for statistic, flag, new in candidates[:_MOST_SEARCHES]:
        if statistic > candidates[0].statistic / 2:
            gain = (
                maximise(extended[flag], _starts(extended[flag].space, params)).log_likelihood
                - peak
            )
            if (p_value := special.chdtrc(len(new), 2 * max(gain, 0))) < level:
                found.append((f"add {flag}", ", ".join(new), gain, p_value, gain - len(new)))
    found.sort(key=lambda each: -each[-1])  # by AIC
    return pd.DataFrame([each[:-1] for each in found], columns=ADVICE_COLUMNS)


def _starts(space: Space, params: Mapping[str, float]) -> np.ndarray:
    """The estimates, and the same with those that ran far beyond their prior brought back."""
    values, (middle, far) = space.vector(params), space.quantiles([0.5, 0.9999])
    return np.unique([values, np.where(values > far, middle, values)], axis=0)


def _score_tests(
    base: Likelihood, params: Mapping[str, float], extended: Mapping[str, Likelihood]
) -> list[_ScoreTest]:
    weights, found = base.weights[base.scored], []
    scores = row_scores(base, base.space.vector(params), base.space.names)
    # A parameter that is held at a limit cannot stand in for a new one.
    is_held = (weights @ scores) ** 2 > _HELD * (weights @ scores**2)
    scores = scores[:, ~is_held]
    before = score_statistic(scores, weights)
    for flag, likelihood in extended.items():
        if new := [name for name in likelihood.space.names if name not in base.space.names]:
            both = np.hstack([scores, row_scores(likelihood, likelihood.space.vector(params), new)])
            found.append(_ScoreTest(max(score_statistic(both, weights) - before, 0), flag, new))
    return found


def _promising(tests: list[_ScoreTest], level: float) -> list[_ScoreTest]:
    """Best first. A history term may free a constant too, and must then beat that alone."""
    found = [
        test
        for test in tests
        if special.chdtrc(len(test.new), test.statistic) < _WORTH_A_SEARCH
        and all(
            special.chdtrc(len(test.new) - len(part.new), test.statistic - part.statistic) < level
            for part in tests
            if {*part.new} < {*test.new}
        )
    ]
    return sorted(found, key=lambda test: 2 * len(test.new) - test.statistic)

"""How far one trial sequence sets a model apart from its refitted rivals.

Where no belief depends on a response, the expectation over responses is a sum: a rival is fitted
to a copy of the trials for each possible response, weighted by that response's true probability.
That is the smallest Kullback–Leibler divergence, and it has no noise from sampled responses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynobs.inference.ml import maximise
from dynobs.inference.starts import screened_starts
from dynobs.models import Likelihood, Model
from dynobs.studies.simulation.replicates import Replicate, simulate_and_fit

_TOLERANCE = 1e-3  # of a sum of probabilities, some of which come from quadrature


def separate(replicate: Replicate) -> dict[str, Any]:
    """The expected log-likelihood that each rival loses, as JSON values."""
    models, trials, truth = replicate.prepare()
    true_model = models[replicate.true_index]
    answered = replicate.answer(true_model, trials, truth)
    found = expected_differences(true_model, models, answered, truth, replicate.settings.starts)
    if found is not None:
        return {"differences": found, "exact": True, "failures": {}}
    record = simulate_and_fit(replicate)
    differences = (
        {} if record["failures"] else sampled_differences(true_model.label, record["scores"])
    )
    return {"differences": differences, "exact": False, "failures": record["failures"]}


def sampled_differences(
    true_model: str, scores: Mapping[str, Mapping[str, float]]
) -> dict[str, float]:
    """The same from fits to sampled responses, where each parameter gains about ½ by chance."""
    fair = {name: own["log_likelihood"] - own["n_parameters"] / 2 for name, own in scores.items()}
    return {name: fair[true_model] - value for name, value in fair.items() if name != true_model}


def expected_differences(
    true_model: Model,
    models: list[Model],
    answered: pd.DataFrame,
    truth: dict[str, float],
    starts: int,
) -> dict[str, float] | None:
    """None if responses are continuous, or if a model learns from them."""
    own = true_model.likelihood(answered)
    if any(model.is_closed_loop for model in models):
        return None
    copies = {model.label: _Copies.made(model, answered, own.responses) for model in models}
    if not all(each.is_exact(answered["response"].to_numpy()) for each in copies.values()):
        return None
    logs = copies.pop(true_model.label).by_row(own.space.vector(truth)[None])[:, 0]
    chances = np.exp(logs)
    best = chances[chances > 0] @ logs[chances > 0]
    return {
        label: float(best - _maximum(replace(each, weights=chances), truth, starts))
        for label, each in copies.items()
    }


def _maximum(likelihood: Likelihood, truth: dict[str, float], starts: int) -> float:
    """The first start takes the true value of each parameter that the models share."""
    space = likelihood.space
    points = screened_starts(space, likelihood.total, starts)
    shared = [truth.get(name, value) for name, value in zip(space.names, points[0], strict=True)]
    points[0] = np.clip(shared, *space.quantiles([0.02, 0.98]))
    return maximise(likelihood, points).log_likelihood


@dataclass(frozen=True, eq=False)
class _Copies(Likelihood):
    """The likelihood of the trials once for each response, end to end."""

    parts: tuple[Likelihood, ...] = ()

    @classmethod
    def made(cls, model: Model, answered: pd.DataFrame, responses: np.ndarray) -> "_Copies":
        tables = (answered.assign(response=answered["response"] * 0 + each) for each in responses)
        parts = tuple(map(model.likelihood, tables))
        units = np.array([part.units for part in parts])
        counts = units.max(axis=1, keepdims=True) + 1
        units = np.where(units < 0, -1, units + counts.cumsum(axis=0) - counts).ravel()
        scoring = parts[0].scoring._replace(units=units)
        return cls(parts[0].observer, scoring, np.ones(len(units)), parts=parts)

    @cached_property
    def _weighted(self) -> list[Likelihood]:
        weights = np.split(self.weights, len(self.parts))
        return [replace(part, weights=own) for part, own in zip(self.parts, weights, strict=True)]

    def pointwise(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([part.pointwise(values) for part in self.parts])

    def gradient(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        totals, slopes = zip(*(part.gradient(values) for part in self._weighted), strict=True)
        return sum(totals), np.sum(slopes, axis=0)

    def maximise(self, counts: np.ndarray) -> None:
        """There is no short cut."""

    def is_exact(self, given: np.ndarray) -> bool:
        """Whether the responses are discrete, so that the copies' probabilities sum to 1."""
        asked = ~np.isnan(given)
        chances = np.exp(self.by_row(self.space.quantiles([0.7]))).reshape(len(self.parts), -1)
        is_listed = np.isin(given[asked], self.responses).all()
        return bool(is_listed and np.allclose(chances[:, asked].sum(axis=0), 1, 0, _TOLERANCE))

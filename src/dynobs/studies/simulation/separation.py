"""How far one trial sequence sets a model apart from its refitted rivals.

Where no belief depends on a response, the expectation over responses is a sum: a rival is fitted
to a copy of the trials for each possible response, weighted by that response's true probability.
That is the smallest Kullback–Leibler divergence, and it has no noise from sampled responses.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from dynobs.inference.ml import maximise
from dynobs.inference.starts import screened_starts
from dynobs.models import Likelihood, Model
from dynobs.models.observer import Observer
from dynobs.parameters import Space, Theta
from dynobs.studies.simulation.replicates import Replicate, simulate_and_fit

_TOLERANCE = 1e-3  # of a sum of probabilities, some of which come from quadrature


def separate(replicate: Replicate) -> dict[str, Any]:
    """The expected log-likelihood that each rival loses, as JSON values."""
    models, trials, truth = replicate.prepare()
    maker = models[replicate.maker]
    answered = replicate.answer(maker, trials, truth)
    found = expected_differences(maker, models, answered, truth, replicate.settings.starts)
    if found is not None:
        return {"differences": found, "exact": True, "failures": {}}
    record = simulate_and_fit(replicate)
    differences = {} if record["failures"] else sampled_differences(maker.label, record["scores"])
    return {"differences": differences, "exact": False, "failures": record["failures"]}


def sampled_differences(maker: str, scores: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """The same from fits to sampled responses, where each parameter gains about ½ by chance."""
    fair = {name: own["log_likelihood"] - own["n_parameters"] / 2 for name, own in scores.items()}
    return {name: fair[maker] - value for name, value in fair.items() if name != maker}


def expected_differences(
    maker: Model, models: list[Model], answered: pd.DataFrame, truth: dict[str, float], starts: int
) -> dict[str, float] | None:
    """None if responses are continuous, or if a model learns from them."""
    own = maker.likelihood(answered)
    copies = {model.label: _Copies(model, answered, own.observer.responses) for model in models}
    if not all(each.is_exact() for each in copies.values()):
        return None
    logs = copies.pop(maker.label).weighted().by_row(own.space.vector(truth)[None])[:, 0]
    chances = np.exp(logs)
    best = chances[chances > 0] @ logs[chances > 0]
    return {
        label: float(best - _maximum(each.weighted(chances), truth, starts))
        for label, each in copies.items()
    }


def _maximum(likelihood: Likelihood, truth: dict[str, float], starts: int) -> float:
    """The first start takes the true value of each parameter that the models share."""
    space = likelihood.space
    points = screened_starts(space, likelihood.total, starts)
    shared = [truth.get(name, value) for name, value in zip(space.names, points[0], strict=True)]
    points[0] = np.clip(shared, *space.quantiles([0.02, 0.98]))
    return maximise(likelihood, points).log_likelihood


class _Copies:
    """An observer of the trials once for each response, end to end, for likelihoods only."""

    def __init__(self, model: Model, answered: pd.DataFrame, responses: np.ndarray) -> None:
        self._sampled = model.likelihood(answered)
        given, cells = answered["response"].to_numpy(), self._sampled.space.cells
        self.workspace = self._sampled.observer.workspace
        self._chosen = given == responses[:, None]
        tables = (answered.assign(response=given * 0 + each) for each in responses)
        self._copies = [model.prepare(table, cells) for table in tables]
        units = np.array([copy.units for copy in self._copies])
        counts = units.max(axis=1, keepdims=True) + 1
        self.units = np.where(units < 0, -1, units + counts.cumsum(axis=0) - counts).ravel()

    def pointwise(self, theta: Theta) -> np.ndarray:
        return np.vstack([copy.pointwise(theta) for copy in self._copies])

    def maximise(self, space: Space, counts: np.ndarray) -> None:
        """There is no short cut."""

    def weighted(self, weights: np.ndarray | None = None) -> Likelihood:
        weights = np.ones(len(self.units)) if weights is None else weights
        return Likelihood(self._sampled.space, cast(Observer, self), weights)

    def is_exact(self) -> bool:
        """Whether the copies give every response its probability, whatever came before it."""
        space = self._sampled.space
        values = space.quantiles([0.7])  # no weight is 0 here
        asked = self._chosen.any(axis=0)
        if (asked != (self._sampled.observer.units >= 0)).any():
            return False
        chances = np.exp(self.weighted().by_row(values)).reshape(self._chosen.shape)[:, asked]
        sampled = np.exp(self._sampled.by_row(values))[asked, 0]
        same = np.allclose(chances.T[self._chosen[:, asked].T], sampled, rtol=1e-6, atol=0)
        return same and np.allclose(chances.sum(axis=0), 1, rtol=0, atol=_TOLERANCE)

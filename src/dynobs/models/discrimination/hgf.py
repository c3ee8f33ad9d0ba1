"""The binary hierarchical Gaussian filter (HGF; Mathys et al. 2011).

Level 2 is the log odds of a positive `category`. It takes a random walk whose variance on each
trial is exp(ω₂ + κ·level 3). Level 3 takes one of variance exp(ω₃). The observer holds a mean μ
and a precision π for each level, and moves them by precision-weighted prediction errors.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.checks import choice, whole_number
from dynobs.errors import InputError, RowError
from dynobs.models.discrimination.priors import PriorModel, PriorObserver
from dynobs.models.graph import Quantity
from dynobs.models.learning import Learner
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, where
from dynobs.numerics.special import exp, logistic
from dynobs.parameters import Parameter, location, scale


class _Update(NamedTuple):
    prediction: Lanes  # the probability of a positive category, before the outcome
    mean: Lanes
    precision: Lanes
    error: Lanes


@inline
def _second_level(mean: Lanes, variance: Lanes, category: float) -> _Update:
    """`variance` is the predicted one. With no outcome, it stands."""
    prediction = logistic(mean)
    if math.isnan(category):
        return _Update(prediction, mean, 1.0 / variance, 0.0 * mean)
    error, precision = category - prediction, 1.0 / variance + prediction * (1.0 - prediction)
    return _Update(prediction, mean + error / precision, precision, error)


def start_two(initial_mean_2: Lanes, initial_precision_2: Lanes) -> Any:
    return initial_mean_2, initial_precision_2


def step_two(state: Any, category: float, tonic_volatility_2: Lanes) -> Any:
    new = _second_level(state[0], 1.0 / state[1] + exp(tonic_volatility_2), category)
    return (new.mean, new.precision), new.prediction, new.mean, new.precision, new.error


def start_three(
    initial_mean_2: Lanes,
    initial_precision_2: Lanes,
    initial_mean_3: Lanes,
    initial_precision_3: Lanes,
) -> Any:
    return initial_mean_2, initial_precision_2, initial_mean_3, initial_precision_3


@inline
def _three_levels(
    state: Any, category: float, omega_2: Lanes, omega_3: Lanes, kappa: Lanes, enhanced: bool
) -> Any:
    """A precision below 0 becomes NaN, as does all that depends on it."""
    mean_2, precision_2, mean_3, precision_3 = state
    volatility = exp(omega_2 + kappa * mean_3)
    variance = 1.0 / precision_2 + volatility
    new = _second_level(mean_2, variance, category)
    change, share = new.mean - mean_2, volatility / variance
    error = (1.0 / new.precision + change * change) / variance - 1.0
    expected = 1.0 / (1.0 / precision_3 + exp(omega_3))
    evidence = 0.5 * kappa * kappa * share * (share + (2.0 * share - 1.0) * error)
    precision_3 = expected if math.isnan(category) else expected + evidence
    precision_3 = where(precision_3 > 0.0, precision_3, math.nan)
    divisor = expected + 0.0 * precision_3 if enhanced else precision_3
    mean_3 = mean_3 + 0.5 * kappa * share * error / divisor
    state = new.mean, new.precision, mean_3, precision_3
    return state, new.prediction, new.mean, new.precision, new.error, mean_3, precision_3, error


def step_three(
    state: Any,
    category: float,
    tonic_volatility_2: Lanes,
    tonic_volatility_3: Lanes,
    volatility_coupling: Lanes,
) -> Any:
    omega_2, omega_3 = tonic_volatility_2, tonic_volatility_3
    return _three_levels(state, category, omega_2, omega_3, volatility_coupling, False)


def step_enhanced(
    state: Any,
    category: float,
    tonic_volatility_2: Lanes,
    tonic_volatility_3: Lanes,
    volatility_coupling: Lanes,
) -> Any:
    """The mean of level 3 moves by its predicted precision, as in pyhgf's "eHGF"."""
    omega_2, omega_3 = tonic_volatility_2, tonic_volatility_3
    return _three_levels(state, category, omega_2, omega_3, volatility_coupling, True)


def _level(level: int, volatility: float) -> tuple[Parameter, ...]:
    meaning = f"log variance of the steps that level {level} is thought to take"
    tonic = replace(location(f"tonic_volatility_{level}", meaning, "", 2.0), limits=(-12.0, 12.0))
    first = f"of level {level} at a session's start"
    return (
        tonic.centred_on(volatility),
        location(f"initial_mean_{level}", f"mean {first}", "", 1.0, neutral=0.0, off=True),
        scale(f"initial_precision_{level}", f"precision {first}", "", 1.0, neutral=1.0, off=True),
    )


_COUPLING = scale("volatility_coupling", "effect of level 3 on level 2", "", 1.0, 0.5)
_TWO = Learner(
    start_two,
    step_two,
    drives=("p_positive",),
    reports=("mean_2", "precision_2", "prediction_error"),
    parameters=_level(2, -3.0),
    steps_through_gaps=True,
)
_THREE = replace(
    _TWO,
    init=start_three,
    step=step_three,
    reports=(*_TWO.reports, "mean_3", "precision_3", "volatility_prediction_error"),
    parameters=(*_TWO.parameters, *_level(3, -4.0), replace(_COUPLING, neutral=1.0, off=True)),
)
_UPDATES = {"standard": _THREE, "enhanced": replace(_THREE, step=step_enhanced)}


@inline
def _or_even_odds(p_positive: Lanes) -> Lanes:
    return where(p_positive >= 0.0, p_positive, 0.5)


@inline
def _or_impossible(log_probability: Lanes, p_positive: Lanes) -> Lanes:
    return where(p_positive >= 0.0, log_probability, -math.inf)


class HgfObserver(PriorObserver):
    """Once the filter has broken down, its prior is NaN and every response is impossible."""

    @property
    def erratic(self) -> tuple[str, ...]:  # type: ignore[override]
        """Near the breakdown, the third level swings wildly."""
        volatilities = "tonic_volatility_2", "tonic_volatility_3"
        return volatilities if volatilities[1] in self.model.records else ()

    @cached_property
    def prior(self) -> Quantity:
        return self.graph.apply(_or_even_odds, p_positive=self["p_positive"])

    def log_likelihood(self) -> Quantity:
        found = super().log_likelihood()
        given = {"log_probability": found, "p_positive": self["p_positive"]}
        return self.graph.apply(_or_impossible, found.entries >= 0, None, 0, **given)

    def _is_broken(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(self.graph.evaluate(values, self["p_positive"])[0])

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._is_broken(values)[:, None], np.nan, super().probabilities(values))

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        broken, found = self._is_broken(values), super().beliefs(values)
        return {name: np.where(broken, np.nan, each) for name, each in found.items()}

    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for row in np.flatnonzero(self._is_broken(values))[:1]:
            raise RowError(
                self.rows.table.index[row],
                "category",
                "with these parameters the filter has reached a negative precision, so it cannot "
                "respond here. Lower tonic_volatility_2 or tonic_volatility_3.",
            )
        return super().respond(values, rng)


class Hgf(PriorModel):
    """`n_levels` is 2 or 3. `update` is "standard" or "enhanced", and matters only at level 3."""

    name = "hgf"
    description = "Hierarchical Gaussian filter: learns the odds, and how quickly they change"
    observer = HgfObserver
    columns = ("category",)

    def configure(  # type: ignore[override]
        self,
        n_levels: int = 3,
        update: str = "standard",
        levels: Any = None,
        stimulus_probabilities: Any = None,
        task: str | None = None,
    ) -> None:
        if levels is not None and np.size(levels) == 1:
            raise InputError("levels lists the stimuli. For the filter's levels, pass n_levels.")
        super().configure(levels, stimulus_probabilities, task)
        self.n_levels = whole_number("n_levels", n_levels, 2, 3)
        three = _UPDATES[choice("update", update, tuple(_UPDATES))]
        self.learners = (three if self.n_levels == 3 else _TWO, *self.learners[1:])

    def default_label(self) -> str:
        return self.name if self.n_levels == 3 else f"{self.name}-2"

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        volatilities = {"tonic_volatility_2": -3.0, "tonic_volatility_3": -6.0}
        return super().usual_values(trials) | volatilities

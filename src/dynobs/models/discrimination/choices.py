"""The read-out of two choices, which every rule shares.

A rule gives a decision variable z on each row. With a sigmoid F,

    P(1) = lapse·lapse_bias + (1 − lapse)·(guess + (1 − guess)·F(z)).
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from dynobs.models.base import Model
from dynobs.models.discrimination import choice_checks, stimuli
from dynobs.models.discrimination.scales import StimulusScale
from dynobs.models.graph import Quantity
from dynobs.models.observer import Observer
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, broadcast, minimum, where
from dynobs.numerics.special import LOG_TWO, Probability, exp, log_with_lapse, logistic, normal_mass
from dynobs.parameters import Parameter, Prior, lapse, probability
from dynobs.parameters.constraints import bare
from dynobs.trials import numbers

HISTORY = ("lag(response)", "lag(category)", "lag(stimulus)")


@inline
def _guessing(lapse: Lanes, lapse_bias: Lanes, guess: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of trials on which the stimulus does not count, and its parts for 0 and for 1."""
    to_zero, to_one = lapse * (1.0 - lapse_bias), lapse * lapse_bias + (1.0 - lapse) * guess
    return to_zero + to_one, to_zero, to_one


@inline
def _normal(z: Lanes, sign: Lanes, unseen: Lanes, guessed: Lanes) -> Lanes:
    return log_with_lapse(normal_mass(-sign * z, broadcast(1e100)), unseen, guessed)


@inline
def _logistic(z: Lanes, sign: Lanes, unseen: Lanes, guessed: Lanes) -> Lanes:
    odds = sign * z
    tiny = odds < -600.0
    chance = Probability(where(tiny, 1.0, logistic(odds)), where(tiny, odds, 0.0))
    return log_with_lapse(chance, unseen, guessed)


@inline
def _gumbel(z: Lanes, sign: Lanes, unseen: Lanes, guessed: Lanes) -> Lanes:
    """F = 1 − exp(−log 2·eᶻ), so that its median is at 0 as the others' are."""
    rate = LOG_TWO * exp(minimum(z, 200.0))
    rising = where(rate < 1e-3, rate * (1.0 - rate * (0.5 - rate * (1 / 6))), 1.0 - exp(-rate))
    chance = Probability(where(sign > 0.0, rising, 1.0), where(sign > 0.0, 0.0, -rate))
    return log_with_lapse(chance, unseen, guessed)


class Sigmoid(NamedTuple):
    log_probability: Callable[..., Any]
    noise: Callable[[np.random.Generator, int], np.ndarray]  # F(z) is P(z + noise > 0)
    sd: float  # of that noise


SIGMOIDS = {
    "normal": Sigmoid(_normal, lambda rng, n: rng.standard_normal(n), 1.0),
    "logistic": Sigmoid(_logistic, lambda rng, n: rng.logistic(size=n), math.pi / math.sqrt(3)),
    "gumbel": Sigmoid(_gumbel, lambda rng, n: rng.gumbel(math.log(LOG_TWO), size=n), 1.28),
}


class ChoiceObserver(Observer):
    """An observer who answers 0 or 1. A subclass gives the decision variable."""

    responses = np.array([0, 1])
    sigmoid = SIGMOIDS["normal"]
    can_fall = False  # whether the model can describe responses that fall with the stimulus

    @abstractmethod
    def decision_variable(self) -> Quantity:
        """z on each row."""

    @cached_property
    def z(self) -> Quantity:
        return self.decision_variable()

    @cached_property
    def stimulus(self) -> np.ndarray | None:
        """None in a task that has none."""
        return numbers(self.rows.table, "stimulus") if "stimulus" in self.model.columns else None

    @cached_property
    def guessing(self) -> list[Quantity]:
        given = {name: self[name] for name in ("lapse", "lapse_bias", "guess")}
        return self.graph.apply(_guessing, width=3, **given)

    def _log_probability(self, response: np.ndarray) -> Quantity:
        unseen, to_zero, to_one = self.guessing
        given = {"z": self.z, "unseen": unseen, "guessed": to_one.where(response == 1, to_zero)}
        function, scored = self.sigmoid.log_probability, ~np.isnan(response)
        return self.graph.apply(function, scored, sign=2 * response - 1, **given)

    def log_likelihood(self) -> Quantity:
        return self._log_probability(self.rows.response)

    @cached_property
    def _both(self) -> list[Quantity]:
        return [self._log_probability(np.full(len(self.rows), each)) for each in (0.0, 1.0)]

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return np.exp(np.column_stack(self.graph.evaluate(values, *self._both)))

    def drawn_z(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """z in a simulation. A rule with noise of its own draws that here."""
        return self.graph.evaluate(values, self.z)[0]

    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z, (unseen, _, to_one) = (
            self.drawn_z(values, rng),
            self.graph.evaluate(values, *self.guessing),
        )
        choice, lapsed = z + self.sigmoid.noise(rng, len(z)) > 0, rng.random(len(z)) < unseen
        return np.where(lapsed, rng.random(len(z)) * unseen < to_one, choice).astype(float)

    def check_data(self, weights: np.ndarray) -> list[str]:
        return choice_checks.check_data(self, weights)

    def check_maximum(self, weights: np.ndarray, values: np.ndarray) -> list[str]:
        return choice_checks.check_maximum(self, weights, values)


@inline
def _standardised(stimulus: Lanes, bias: Lanes, threshold: Lanes, sigma: Lanes) -> Lanes:
    return (stimulus + bias - threshold) / sigma


class ThresholdObserver(ChoiceObserver):
    """The rule of signal detection: a noisy measurement of the stimulus against a threshold."""

    @abstractmethod
    def find_threshold(self) -> Quantity:
        """The measurement above which the observer answers 1."""

    @cached_property
    def threshold(self) -> Quantity:
        return self.find_threshold()

    def decision_variable(self) -> Quantity:
        assert self.stimulus is not None
        given = {"bias": self["bias"], "threshold": self.threshold, "sigma": self["sigma"]}
        return self.graph.apply(_standardised, stimulus=self.stimulus, **given)

    def hidden_states(self) -> dict[str, Quantity]:
        return super().hidden_states() | {"threshold": self.threshold}


class ChoiceModel(Model):
    """A model of two choices."""

    two_choices = True
    columns: tuple[str, ...] = ("stimulus",)
    history_terms: ClassVar[dict[str, tuple[str, ...]]] = {"bias": HISTORY}

    def scale(self, trials: pd.DataFrame | None) -> StimulusScale:
        has_stimuli = trials is not None and "stimulus" in trials
        return StimulusScale.of(numbers(trials, "stimulus") if has_stimuli else None)  # type: ignore[arg-type]

    def check_fittable(self, trials: pd.DataFrame) -> None:
        super().check_fittable(trials)
        # A learner that sets the constant, and never sees the stimuli, cannot find their centre.
        is_blind = any(
            {"bias", "intercept"} & {*each.drives} and "stimulus" not in each.arguments
            for each in self.learners
        )
        is_signed = "guess" not in [*self.constraints.fixed, *self.constraints.free]
        is_moved = "centre" in self.option_names() or self.options.get("shape") == "weibull"
        if is_blind and is_signed and not is_moved and "stimulus" in self.used_columns(trials):
            stimuli.refuse_another_origin(trials)

    def usual_noise(self, trials: pd.DataFrame, name: str = "sigma") -> dict[str, float]:
        """Charlton et al.'s simulated noise, 2° at high contrast and else 5°, for these stimuli."""
        unit = float(f"{self.scale(trials).sd / 5:.1g}")
        levels = [each for each in self.space(trials).names if bare(each) == name]
        return {level: unit * (2.0 if "high" in level else 5.0) for level in levels}


def read_out_parameters(by: tuple[str, ...] = ()) -> list[Parameter]:
    """`by` are the columns that split the lapse."""
    side = probability("lapse_bias", "share of the lapses that are 1", neutral=0.5, off=True)
    floor = probability("guess", "lowest rate of 1, such as ½ correct by chance", neutral=0.0)
    return [
        lapse(by=by),
        replace(side, prior=Prior("beta", (2.0, 2.0))),
        replace(floor, prior=Prior("beta", (1.0, 2.0)), off=True),
    ]

"""Observers who learn which side is likelier, and act on that prior.

With a stimulus, the prior sets the Bayesian threshold. In a prediction task, which has none, the
log odds of a 1 are bias + inverse_temperature·logit(prior).
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import choice, flag
from dynobs.models.discrimination import stimuli
from dynobs.models.discrimination.choices import (
    SIGMOIDS,
    ChoiceModel,
    Sigmoid,
    ThresholdObserver,
    read_out_parameters,
)
from dynobs.models.discrimination.decision import log_odds_of
from dynobs.models.graph import Quantity
from dynobs.models.learning import Learner
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.parameters import Parameter, location, probability, scale
from dynobs.trials import numbers


@inline
def _predicted(p_positive: Lanes, inverse_temperature: Lanes, bias: Lanes) -> Lanes:
    return bias + inverse_temperature * log_odds_of(p_positive)


class PriorObserver(ThresholdObserver):
    model: "PriorModel"

    @cached_property
    def stimulus(self) -> np.ndarray | None:
        table = self.rows.table
        return numbers(table, "stimulus") if self.model.has_stimulus(table) else None

    @property
    def sigmoid(self) -> Sigmoid:  # type: ignore[override]
        return SIGMOIDS["logistic" if self.stimulus is None else "normal"]

    @cached_property
    def prior(self) -> Quantity:
        return self["p_positive"]

    def find_threshold(self) -> Quantity:
        known = self.model.levels, self.model.table
        rule = stimuli.two_categories(self.rows.table, np.array([0.0, 1.0]), *known)
        return rule.threshold(self.graph, self.prior, self["sigma"])

    def decision_variable(self) -> Quantity:
        if self.stimulus is not None:
            return super().decision_variable()
        given = {name: self[name] for name in ("inverse_temperature", "bias")}
        return self.graph.apply(_predicted, p_positive=self.prior, **given)

    def hidden_states(self) -> dict[str, Quantity]:
        if self.stimulus is None:
            return super(ThresholdObserver, self).hidden_states() | {"log_odds": self.z}
        return {"p_positive": self.prior} | super().hidden_states()


class PriorModel(ChoiceModel):
    """A learner drives `p_positive`, the probability that the next stimulus is positive.

    The stimuli are two Gaussian categories, or `levels` whose frequencies `stimulus_probabilities`
    gives; both options default to the table's. `task` is "prediction" if there is no stimulus.
    """

    observer = PriorObserver
    columns: tuple[str, ...] = ()
    optional_columns = ("stimulus", "category", "contrast", "category_mean", "category_sd")
    with_bias = True

    def __init__(self, **options: Any) -> None:
        self.name = getattr(self, "name", "prior")
        super().__init__(**options)

    def configure(
        self, levels: Any = None, stimulus_probabilities: Any = None, task: str | None = None
    ) -> None:
        self.levels, self.table = stimuli.checked_distributions(levels, stimulus_probabilities)
        self.task = task and choice("task", task, ("discrimination", "prediction"))
        self.columns = (*type(self).columns, *["stimulus"] * (self.task == "discrimination"))

    def has_stimulus(self, trials: pd.DataFrame | None) -> bool:
        return self.task != "prediction" and (trials is None or "stimulus" in trials)

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        own = self.scale(trials)
        meaning = "constant preference for the positive side"
        bias = location("bias", meaning, "logits", 2.0, neutral=0.0)
        return [
            own.sigma(by=("contrast",)),
            scale("inverse_temperature", "weight of the prior, if there is no stimulus", "", 1.5),
            probability("p_positive", "probability of a positive stimulus"),
            replace(own.bias() if self.has_stimulus(trials) else bias, off=not self.with_bias),
            *read_out_parameters(),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        seen = self.has_stimulus(trials)
        return {"sigma": seen, "inverse_temperature": not seen}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        return self.usual_noise(trials)

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        if not self.has_stimulus(trials) or self.table is not None:
            return {}
        levels = stimuli.discrete_levels(trials) if self.levels is None else self.levels
        if levels is None or not stimuli.levels_are_common(trials):
            return {}
        table = stimuli.frequencies(trials, levels, np.zeros(len(trials), np.intp))
        return {"levels": levels, "stimulus_probabilities": table}

    def check_fittable(self, trials: pd.DataFrame) -> None:
        super().check_fittable(trials)
        if self.has_stimulus(trials):
            stimuli.refuse_another_origin(trials)
        elif self.task is None:
            stimuli.refuse_hidden_stimulus(trials, self.name)


LEARNING_RATE = probability("learning_rate", "weight of the latest trial in the running average")
_PRIOR_WEIGHT = probability("prior_weight", "weight of the running average against even odds")


def even_odds() -> Lanes:
    return broadcast(0.5)


@inline
def moved(average: Lanes, outcome: float, rate: Lanes) -> Lanes:
    """The delta rule. An outcome of NaN teaches nothing."""
    return average if math.isnan(outcome) else average + rate * (outcome - average)


def average_feedback(
    average: Lanes, category: float, learning_rate: Lanes, prior_weight: Lanes
) -> tuple[Lanes, Lanes]:
    """Answer with w·p + (1 − w)/2, and then learn from the feedback."""
    return moved(average, category, learning_rate), 0.5 + prior_weight * (average - 0.5)


def average_responses(
    average: Lanes, previous_response: float, learning_rate: Lanes, prior_weight: Lanes
) -> tuple[Lanes, Lanes]:
    average = moved(average, previous_response, learning_rate)
    return average, 0.5 + prior_weight * (average - 0.5)


class ExponentialPrior(PriorModel):
    """Norton et al.'s (2019) model. `with_bias` adds the constant `bias`, which theirs lacks."""

    name = "exponential-prior"
    description = "Sets its threshold by a running average of the feedback"
    columns = ("category",)
    learners = (
        Learner(even_odds, average_feedback, ("p_positive",), (), (LEARNING_RATE, _PRIOR_WEIGHT)),
    )

    def configure(  # type: ignore[override]
        self,
        levels: Any = None,
        stimulus_probabilities: Any = None,
        with_bias: bool = False,
        task: str | None = None,
    ) -> None:
        super().configure(levels, stimulus_probabilities, task)
        self.with_bias = flag("with_bias", with_bias)

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """The means of Norton et al.'s fits, where σ = 10 is three quarters of the stimuli's SD."""
        sigma = float(f"{0.75 * self.scale(trials).sd:.1g}")
        return {"sigma": sigma, "learning_rate": 0.17, "prior_weight": 0.58}


class ActionKernel(PriorModel):
    """The exponential prior, but of the observer's own past responses (Findling et al. 2025)."""

    name = "action-kernel"
    description = "Sets its threshold by a running average of its own responses"
    learners = (
        Learner(
            even_odds,
            average_responses,
            drives=("p_positive",),
            parameters=(LEARNING_RATE, replace(_PRIOR_WEIGHT, neutral=1.0, off=True)),
            steps_through_gaps=True,
        ),
    )

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        return super().usual_values(trials) | {"learning_rate": 0.1, "inverse_temperature": 0.7}

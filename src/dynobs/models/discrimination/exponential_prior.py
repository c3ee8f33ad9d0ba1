"""The exponential prior (Norton et al. 2019): a running average of the feedback."""

import math
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import flag
from dynobs.models.discrimination.believing import Believe, PriorLearner
from dynobs.models.discrimination.choices import stimulus_spread
from dynobs.models.discrimination.response import bias_record, sigma_record
from dynobs.models.learning import Learner
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.parameters import Parameter, lapse, probability
from dynobs.trials import binary, session_starts


def init() -> Lanes:
    return broadcast(0.5)


def step(
    average: Lanes, category: float, learning_rate: Lanes, prior_weight: Lanes
) -> tuple[Lanes, Lanes]:
    """Answer with w·p + (1 − w)/2, and then learn: p ← α·category + (1 − α)·p."""
    belief = prior_weight * average + (1 - prior_weight) / 2
    if math.isnan(category):
        return average, belief
    return learning_rate * category + (1 - learning_rate) * average, belief


_LEARNER = Learner(init, step, parameters=["learning_rate", "prior_weight"])


def learning_rate_record() -> Parameter:
    return probability("learning_rate", "weight of the latest feedback in the running average")


class ExponentialPrior(PriorLearner):
    """`with_bias` adds the constant `bias`, which the published model lacks."""

    name = "exponential-prior"
    description = "Sets its threshold by a running average of the feedback"
    columns = ("stimulus", "category")
    optional_columns = ("category_mean", "category_sd")

    def configure(
        self, levels: Any = None, stimulus_probabilities: Any = None, with_bias: bool = False
    ) -> None:
        super().configure(levels, stimulus_probabilities)
        self.with_bias = flag("with_bias", with_bias)

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        return [
            sigma_record(trials),
            learning_rate_record(),
            probability("prior_weight", "weight of the running average against even odds"),
            *([bias_record(trials)] if self.with_bias else []),
            lapse(),
        ]

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """The means of Norton et al.'s fits, where σ = 10 is three quarters of the stimuli's SD."""
        sigma = float(f"{0.75 * stimulus_spread(trials):.1g}")
        return {"sigma": sigma, "learning_rate": 0.17, "prior_weight": 0.58, "lapse": 0.0}

    def learner(self, trials: pd.DataFrame, cells: np.ndarray) -> Believe:
        columns = {"category": binary(trials, "category")}
        return _LEARNER.bind(columns, session_starts(trials), cells)

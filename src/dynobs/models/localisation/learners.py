"""Learners that keep a point estimate of the dots' precision, written as `init` and `step`."""

import math
from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Localiser
from dynobs.models.localisation.learning_observer import LearningObserver
from dynobs.models.localisation.rule import Reliabilities
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.numerics.special import exp
from dynobs.parameters import Parameter, Theta, probability
from dynobs.trials import numbers


class CloudLocaliser(Localiser):
    """A localiser whose light is a cloud of dots."""

    columns: tuple[str, ...] = ("auditory", "visual", "visual_sd", "n_dots")

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """Near the medians of Beierholm et al.'s Table 2, in degrees."""
        paper = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "gamma": 0.25, "kappa": 7}
        return {name: paper.get(name, value) for name, value in super().example(trials).items()}


class ReliabilityLearner(CloudLocaliser):
    """Causal inference on a `learner` whose belief is the precision of one dot."""

    learner: Learner

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> LearningObserver:
        return _PointObserver(self, trials, cells)


class _PointObserver(LearningObserver):
    def __init__(self, model: ReliabilityLearner, trials: pd.DataFrame, cells: np.ndarray) -> None:
        super().__init__(model, trials, cells)
        columns = {name: numbers(trials, name, missing=True) for name in model.learner.columns}
        self._precision = model.learner.bind(columns, self.starts, cells)
        self._share = self.n_dots / (self.n_dots + 1)

    def learn(self, theta: Theta, ears: np.ndarray, noise: np.ndarray | None = None) -> Any:
        return Reliabilities(self.visual, self._share, self._precision(theta))

    def describe(self, beliefs: Any) -> dict[str, np.ndarray]:
        return {"visual_variance": 1 / beliefs.precision[:, 0, 0]}


def first_precision(visual_sd: float) -> Lanes:
    return broadcast(1 / visual_sd**2)


def forget(_: Lanes, visual_sd: float) -> tuple[Lanes, Lanes]:
    precision = broadcast(1 / visual_sd**2)
    return precision, precision


def discount_precision(last: Lanes, visual_sd: float, gamma: Lanes) -> tuple[Lanes, Lanes]:
    """Eq. 11."""
    precision = gamma * last + (1 - gamma) * (1 / visual_sd**2)
    return precision, precision


def first_variance(visual_sd: float) -> Lanes:
    return broadcast(visual_sd**2)


def discount_variance(last: Lanes, visual_sd: float, gamma: Lanes) -> tuple[Lanes, Lanes]:
    variance = gamma * last + (1 - gamma) * visual_sd**2
    return variance, 1 / variance


def first_log_precision(visual_sd: float) -> Lanes:
    return broadcast(-2 * math.log(visual_sd))


def discount_log_precision(last: Lanes, visual_sd: float, gamma: Lanes) -> tuple[Lanes, Lanes]:
    mean = gamma * last - (1 - gamma) * (2 * math.log(visual_sd))
    return mean, exp(mean)


class InstantaneousLearner(ReliabilityLearner):
    name = "instantaneous-learner"
    description = "Takes the light's reliability from the current cloud of dots alone."
    learner = Learner(first_precision, forget)


class ExponentialLearner(ReliabilityLearner):
    name = "exponential-learner"
    description = "Averages the clouds' precisions, discounting the past by gamma on each row."
    learner = Learner(first_precision, discount_precision, ["gamma"])

    def own_parameters(self, size: float) -> list[Parameter]:
        return [probability("gamma", "weight that the past keeps on each row")]


class VarianceLearner(ExponentialLearner):
    name = "variance-learner"
    description = "Averages the clouds' variances, discounting the past by gamma on each row."
    learner = Learner(first_variance, discount_variance, ["gamma"])


class LogLearner(ExponentialLearner):
    name = "log-learner"
    description = "Averages the clouds' log precisions, discounting the past by gamma on each row."
    learner = Learner(first_log_precision, discount_log_precision, ["gamma"])

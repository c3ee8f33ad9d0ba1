"""Observers in three stages: a learner, the decision rule and the response rule."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.base import Model
from dynobs.models.discrimination import stimuli
from dynobs.models.discrimination.decision import Gaussians, Levels
from dynobs.models.discrimination.response import ThresholdObserver
from dynobs.numerics.blocks import padded
from dynobs.parameters import Theta

# A learner, bound to one subject's rows: parameters in, beliefs (rows, width, padded sets) out.
Believe = Callable[[Theta], np.ndarray]


class BelievingObserver(ThresholdObserver):
    """Sets its threshold by what it believes as it answers each row.

    A belief is a weight for each of the decision rule's components, which `names` may name. A
    belief of width 1 is the probability of the second of two components.
    """

    def __init__(
        self,
        trials: pd.DataFrame,
        cells: np.ndarray,
        believe: Believe,
        decision: Levels | Gaussians,
        names: list[str] | None = None,
    ) -> None:
        super().__init__(trials, cells)
        self.believe, self.decision, self.names = believe, decision, names or []
        self.groups, self.workspace = np.arange(len(trials)), len(decision.p_positive)

    def assumed_sigma(self, theta: Theta) -> np.ndarray:
        """The noise (cells, sets) that the observer takes itself to have."""
        return theta["sigma"]

    def thresholds(self, theta: Theta) -> np.ndarray:
        sigma = padded(self.assumed_sigma(theta))
        return self.decision.thresholds(self._weights(theta), self.cells, sigma)

    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        weights = self._weights(theta)[:, :, 0]
        named = {f"p_context[{name}]": weights[:, index] for index, name in enumerate(self.names)}
        return named | {"p_positive": weights @ self.decision.p_positive} | super().beliefs(theta)

    def _weights(self, theta: Theta) -> np.ndarray:
        belief = self.believe(theta)
        return np.concatenate([1 - belief, belief], axis=1) if belief.shape[1] == 1 else belief


class PriorLearner(Model):
    """A model whose learner gives the probability that the next stimulus is positive.

    A subclass declares `sigma`, `lapse`, perhaps `bias`, and the learner's own parameters. The
    stimuli are two Gaussian categories, or `levels` whose frequencies `stimulus_probabilities`
    gives; both options default to the table's.
    """

    def configure(self, levels: Any = None, stimulus_probabilities: Any = None) -> None:
        self.levels, self.table = stimuli.checked_distributions(levels, stimulus_probabilities)

    @abstractmethod
    def learner(self, trials: pd.DataFrame, cells: np.ndarray) -> Believe:
        """The learner for one subject's rows, with beliefs of width 1."""

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        levels = stimuli.discrete_levels(trials) if self.levels is None else self.levels
        if levels is None or self.table is not None or not stimuli.levels_are_common(trials):
            return {}
        table = stimuli.frequencies(trials, levels, np.zeros(len(trials), np.intp))
        return {"levels": levels, "stimulus_probabilities": table}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> BelievingObserver:
        decision = stimuli.two_categories(trials, np.array([0.0, 1.0]), self.levels, self.table)
        return BelievingObserver(trials, cells, self.learner(trials, cells), decision)

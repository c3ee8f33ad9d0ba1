"""The Bayesian learner: a normal belief about the dots' log precision, which drifts."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss

from dynobs.models.localisation.learners import CloudLocaliser
from dynobs.models.localisation.learning_observer import LearningObserver
from dynobs.models.localisation.variational import Clouds
from dynobs.models.localisation.variational_filter import KEPT, Filtered, run_filter
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Theta, scale

KAPPA = scale("kappa", "precision of each step of the log reliability's random walk", "", 10, 1.5)


class BayesianLearner(CloudLocaliser):
    name = "bayesian-learner"
    description = "Tracks a drifting reliability by variational Bayes, and knows its own doubt."

    def own_parameters(self, size: float) -> list[Parameter]:
        return [KAPPA]

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> LearningObserver:
        return _VariationalObserver(self, trials, cells)


@cache
def sound_nodes(fewest_dots: float) -> tuple[np.ndarray, np.ndarray]:
    """Gauss–Hermite nodes over the internal sound, from the centre out, and their weights.

    The fewer the dots, the more the sound moves the belief, and the more nodes it takes.
    """
    nodes, weights = hermegauss(3 if fewest_dots >= 16 else 5 if fewest_dots >= 8 else 9)
    order = np.argsort(np.abs(nodes))
    return nodes[order].reshape(1, -1), weights[order] / weights.sum()


class _VariationalObserver(LearningObserver):
    workspace = KEPT

    def __init__(self, model: BayesianLearner, trials: pd.DataFrame, cells: np.ndarray) -> None:
        super().__init__(model, trials, cells)
        scatter = (self.n_dots - 1) * self.visual_sd**2
        own, alone = -2 * np.log(self.visual_sd), np.log((self.n_dots - 0.5) / scatter)
        self._clouds = Clouds(self.visual, self.n_dots, scatter, own, alone)
        self._nodes = sound_nodes(self.n_dots.min())

    def learn(self, theta: Theta, ears: np.ndarray, noise: np.ndarray | None = None) -> Any:
        sounds = self._nodes if noise is None else (noise.reshape(-1, 1), np.ones(1))
        rows, walk = len(self.cells), padded(1 / theta["kappa"])
        beliefs = Filtered(self._clouds, np.empty((rows, KEPT, ears.shape[2])), np.empty((2, rows)))
        run_filter(beliefs, self.starts, self.cells, ears, walk, self.auditory, *sounds)
        return beliefs

    def describe(self, beliefs: Any) -> dict[str, np.ndarray]:
        mean, variance = beliefs.after
        return {
            "visual_variance": np.exp(-mean - variance / 2),  # 1/E[λ]
            "theta_mean": mean,
            "theta_precision": 1 / variance,
        }

"""The Bayesian learner: a normal belief about the dots' log precision, which drifts."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.localisation import variational
from dynobs.models.localisation.learners import CloudLocaliser
from dynobs.models.localisation.learning_observer import LearningObserver
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Theta, scale

# Three-point Gauss–Hermite quadrature over the internal sound, its centre first.
NODES, WEIGHTS = np.array([[0.0, -(3**0.5), 3**0.5]]), np.array([4, 1, 1]) / 6

KAPPA = scale("kappa", "precision of each step of the log reliability's random walk", "", 10, 1.5)


class BayesianLearner(CloudLocaliser):
    name = "bayesian-learner"
    description = "Tracks a drifting reliability by variational Bayes, and knows its own doubt."

    def own_parameters(self, size: float) -> list[Parameter]:
        return [KAPPA]

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> LearningObserver:
        return _VariationalObserver(self, trials, cells)


class _VariationalObserver(LearningObserver):
    def learn(self, theta: Theta, ears: np.ndarray, noise: np.ndarray | None = None) -> Any:
        clouds = variational.Clouds(self.visual, self.visual_sd**2, self.n_dots)
        sounds = (NODES, WEIGHTS) if noise is None else (noise.reshape(-1, 1), np.ones(1))
        walk = padded(1 / theta["kappa"])
        states = variational.run_filter(
            clouds, self.starts, self.cells, ears, walk, self.auditory, *sounds
        )
        return variational.Filtered(clouds, states)

    def describe(self, beliefs: Any) -> dict[str, np.ndarray]:
        mean, variance = (beliefs.states[:, i, 0] for i in (variational.MEAN, variational.VARIANCE))
        return {
            "visual_variance": np.exp(-mean - variance / 2),  # 1/E[λ]
            "theta_mean": mean,
            "theta_precision": 1 / variance,
        }

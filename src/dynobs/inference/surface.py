"""A log-density to be maximised, and the choice of an optimiser that suits its size."""

from abc import ABC, abstractmethod

import numpy as np

from dynobs.inference import newton, quasi_newton
from dynobs.inference.newton import Peaks
from dynobs.models import Likelihood

MOST_FOR_NEWTON = 12  # free parameters; a stencil grows with their square


class Surface(ABC):
    """A log-density over points (n, free), in coordinates where 1 is about a prior SD.

    It is −∞, and never NaN, wherever the likelihood is impossible.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.is_large = len(likelihood.space.names) > MOST_FOR_NEWTON

    @abstractmethod
    def __call__(self, points: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-density at one point, and its gradient."""

    @abstractmethod
    def values(self, points: np.ndarray) -> np.ndarray:
        """The parameters' values at points."""

    @abstractmethod
    def points(self, values: np.ndarray) -> np.ndarray: ...

    def peaks(self, starts: np.ndarray, tolerance: float = 1e-7) -> Peaks:
        """The distinct maxima that are reached from the starts, best first."""
        if not self.is_large:
            return newton.distinct_peaks(self, starts, tolerance)
        found = Peaks.joined(quasi_newton.climb(self.gradient, each, tolerance) for each in starts)
        return found.best_first(found.distinct())

    def curvature(self, point: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        if self.is_large:
            return quasi_newton.curvature_at(self.gradient, point)
        return newton.curvature_at(self, point)


def possible(value: float, gradient: np.ndarray) -> tuple[float, np.ndarray]:
    """A value and its gradient, or else −∞ and no slope if either is not finite."""
    if np.isfinite(value + gradient.sum()):
        return value, gradient
    return -np.inf, np.zeros(len(gradient))

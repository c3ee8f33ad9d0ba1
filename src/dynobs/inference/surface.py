"""A log-density to be maximised, and the choice of an optimiser that suits its size."""

from abc import ABC, abstractmethod

import numpy as np

from dynobs.inference import newton, quasi_newton
from dynobs.inference.newton import Peaks
from dynobs.models import Likelihood

MOST_FOR_NEWTON = 12  # free parameters; a stencil grows with their square
ROUGH = 1e-4  # the tolerance of searches that only have to tell peaks apart
_FEWEST_PARAMETERS, _FEWEST_UNITS = 7, 150  # for which `rough` saves time
_MOST_TERMS = 1 << 21  # that are held at once


class Surface(ABC):
    """A log-density over points (n, free), in coordinates where 1 is about a prior SD.

    It is −∞, and never NaN, wherever the likelihood is impossible.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.is_large = len(likelihood.space.names) > MOST_FOR_NEWTON
        size, units = len(likelihood.space.names), np.count_nonzero(likelihood.counts)
        self.has_scores = size >= _FEWEST_PARAMETERS and units >= _FEWEST_UNITS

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

    def log_prior(self, points: np.ndarray) -> np.ndarray | float:
        """What the log-density adds to the log-likelihood."""
        return 0.0

    def rough(self, stencils: np.ndarray, _: object = None) -> np.ndarray:
        """The log-density on Newton's stencils, of which only the points on the axes are exact."""
        likelihood, found = self.likelihood, []
        on_axes = self.values(stencils[:, : 1 + 2 * newton.size_of(stencils)])
        count = max(1, _MOST_TERMS // (on_axes.shape[1] * len(likelihood.counts)))
        for part in np.split(on_axes, range(count, len(on_axes), count)):
            # Copies, since a view would keep each block's whole table.
            blocks = likelihood.map_blocks(lambda _, own: own.copy(), np.concatenate(part))
            terms = np.hstack(list(blocks)).reshape(-1, *part.shape[:2])
            with np.errstate(invalid="ignore"):  # the search steps round impossible points
                found.append(newton.by_scores(terms, likelihood.counts))
        return np.vstack(found) + self.log_prior(stencils)

    def along_ridges(self, stencils: np.ndarray) -> np.ndarray:
        """As `rough`, but exact wherever an axis is flat: the scores would lose a bent ridge."""
        found = self.rough(stencils)
        if (needed := newton.beside_flat_axes(found)).any():
            found[needed] = self(stencils[needed])
        return found

    def peaks(self, starts: np.ndarray, tolerance: float = 1e-7) -> Peaks:
        """The distinct maxima that are reached from the starts, best first."""
        if not self.is_large:
            rough = self.rough if tolerance >= ROUGH and self.has_scores else None
            return newton.distinct_peaks(self, starts, tolerance, rough)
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

"""One subject's posterior, as a log-density on the real line."""

import numpy as np

from dynobs.inference.coordinates import RealLine
from dynobs.inference.ml import Maximum
from dynobs.inference.newton import Peaks
from dynobs.inference.starts import scattered, screened_starts, with_more_starts
from dynobs.inference.surface import ROUGH, Surface, possible
from dynobs.inference.waic import Waic
from dynobs.models import Likelihood

_PULLS = np.array([0.5, 1, 2, 3, 6, np.inf])  # distances from the priors' medians, in their SDs
_EFFORT = 12  # of the search among erratic parameters, as a count of starts


class Posterior(Surface):
    """Likelihood times prior, so that its integral is the model evidence."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__(likelihood)
        self.line = RealLine(likelihood.space)

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.line.values(points)

    def points(self, values: np.ndarray) -> np.ndarray:
        return self.line.points(values)

    def __call__(self, points: np.ndarray, tally: Waic | None = None) -> np.ndarray:
        values, density = self.line.values_and_log_prior(points)
        inside = np.isfinite(density)
        density[inside] += (tally or self.likelihood).total(values[inside])
        return np.where(np.isfinite(density), density, -np.inf)

    def log_prior(self, points: np.ndarray) -> np.ndarray:
        flat = points.reshape(-1, points.shape[-1])
        return self.line.values_and_log_prior(flat)[1].reshape(points.shape[:-1])

    def gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        values, slopes, log_prior, prior_slopes = self.line.derivatives(point)
        total, gradient = self.likelihood.gradient(values)
        return possible(total + log_prior, gradient * slopes + prior_slopes)

    def modes(self, maximum: Maximum) -> Peaks:
        """The modes near the likelihood's peaks, and any that the priors make."""
        # A peak may lie far out where the likelihood is flat, so its search may start further in.
        peaks = self.points(maximum.peaks[: 2 if self.is_large else 8])
        pulled = np.clip(peaks[:, None], -_PULLS[:, None], _PULLS[:, None])
        best = self(np.concatenate(pulled)).reshape(len(peaks), -1).argmax(axis=1)
        usual = screened_starts(self.likelihood.space, lambda v: self(self.points(v)), 2)
        starts = np.vstack([pulled[np.arange(len(peaks)), best], self.points(usual)])
        found = self.peaks(starts, ROUGH)
        if self.is_large:
            return found
        return with_more_starts(self, found, scattered(self, found, _EFFORT))


class WaicWitness:
    """Sums WAIC while the chains run, which saves scoring their draws a second time."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.start_again()

    def start_again(self) -> None:
        self.tally = Waic(self.posterior.likelihood)
        self.at_once = self.tally.at_once

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.posterior(points, self.tally)

    def see(self, states: np.ndarray) -> None:
        self.tally.add(self.posterior.values(states))

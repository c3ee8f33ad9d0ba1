"""One subject's posterior, as a log-density on the real line."""

import numpy as np

from dynobs.inference.coordinates import RealLine
from dynobs.inference.ml import Maximum
from dynobs.inference.newton import Peaks, distinct_peaks
from dynobs.inference.starts import ROUGH, screened_starts
from dynobs.inference.waic import Waic
from dynobs.models import Likelihood

_PULLS = np.array([0.5, 1, 2, 3, 6, np.inf])  # distances from the priors' medians, in their SDs
_MOST_PEAKS = 8


class Posterior:
    """Likelihood times prior, so that its integral is the model evidence."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.line = likelihood, RealLine(likelihood.space)
        self.values, self.points = self.line.values, self.line.points

    def __call__(self, points: np.ndarray, tally: Waic | None = None) -> np.ndarray:
        values, density = self.line.values_and_log_prior(points)
        possible = np.isfinite(density)
        density[possible] += (tally or self.likelihood).total(values[possible])
        return np.where(np.isfinite(density), density, -np.inf)

    def modes(self, maximum: Maximum) -> Peaks:
        """The modes near the likelihood's peaks, and any that the priors make."""
        # A peak may lie far out where the likelihood is flat, so its search may start further in.
        peaks = self.points(maximum.peaks[:_MOST_PEAKS])
        pulled = np.clip(peaks[:, None], -_PULLS[:, None], _PULLS[:, None])
        best = self(np.concatenate(pulled)).reshape(len(peaks), -1).argmax(axis=1)
        usual = screened_starts(self.likelihood.space, lambda v: self(self.points(v)), 2)
        starts = np.vstack([pulled[np.arange(len(peaks)), best], self.points(usual)])
        return distinct_peaks(self, starts, ROUGH)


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

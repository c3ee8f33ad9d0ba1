"""One subject's posterior, on the real line and scaled so that 1 is about a prior SD."""

import numpy as np

from dynobs.inference.newton import Peaks
from dynobs.inference.starts import explore
from dynobs.inference.waic import Waic
from dynobs.models import Likelihood


class Posterior:
    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.space = likelihood, likelihood.space
        usual = self.space.to_real(self.space.quantiles([0.16, 0.5, 0.84]))
        low, self.centre, high = np.clip(usual, -1e300, 1e300)
        probit = np.array([each.transform == "probit" for each in self.space.free], bool)
        self.centre = np.where(probit, np.clip(self.centre, -5, 5), self.centre)
        self.unit = np.where(probit | (high <= low), 1.0, (high - low) / 2)

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.space.from_real(self.centre + self.unit * points)[0]

    def points(self, values: np.ndarray) -> np.ndarray:
        return np.clip((self.space.to_real(values) - self.centre) / self.unit, -6, 6)

    def __call__(self, points: np.ndarray, tally: Waic | None = None) -> np.ndarray:
        """The log-density, up to a constant."""
        values, density = self.space.from_real(self.centre + self.unit * points)
        density += self.space.log_prior(values)
        possible = np.isfinite(density)
        density[possible] += (tally or self.likelihood).total(values[possible])
        return np.where(np.isfinite(density), density, -np.inf)

    def modes(self, n_starts: int) -> Peaks:
        return explore(self, n_starts)

    def near_best(self, modes: Peaks) -> np.ndarray:
        """The values at those modes from which the likelihood's maximum is worth seeking."""
        return self.values(modes.points[modes.values > modes.values[0] - 20])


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

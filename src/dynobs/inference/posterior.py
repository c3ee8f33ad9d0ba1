"""One subject's posterior, on the real line and scaled so that 1 is about a prior SD."""

from collections import deque
from typing import NamedTuple

import numpy as np

from dynobs.inference.newton import Peaks
from dynobs.inference.starts import explore
from dynobs.models import Likelihood


_MOST_REMEMBERED = 1 << 23  # pointwise values: 4,000 draws of 2,000 trials


class Scored(NamedTuple):
    values: np.ndarray  # (sets, free)
    terms: np.ndarray  # their pointwise log-likelihoods (units, sets)


class Posterior:
    """`recent` keeps the latest pointwise values, so that WAIC need not score the draws again."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.space = likelihood, likelihood.space
        self.recent, self._held = deque[Scored](), 0
        usual = self.space.to_real(self.space.quantiles([0.16, 0.5, 0.84]))
        low, self.centre, high = np.clip(usual, -1e300, 1e300)
        probit = np.array([each.transform == "probit" for each in self.space.free], bool)
        self.centre = np.where(probit, np.clip(self.centre, -5, 5), self.centre)
        self.unit = np.where(probit | (high <= low), 1.0, (high - low) / 2)

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.space.from_real(self.centre + self.unit * points)[0]

    def points(self, values: np.ndarray) -> np.ndarray:
        return np.clip((self.space.to_real(values) - self.centre) / self.unit, -6, 6)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The log-density, up to a constant."""
        values, density = self.space.from_real(self.centre + self.unit * points)
        density += self.space.log_prior(values)
        possible = np.isfinite(density)
        density[possible] += self._total(values[possible])
        return np.where(np.isfinite(density), density, -np.inf)

    def _total(self, values: np.ndarray) -> np.ndarray:
        def score(block: slice, terms: np.ndarray) -> tuple[Scored, np.ndarray]:
            return Scored(values[block], terms), self.likelihood.summed(terms)

        sums = [np.empty(0)]
        for scored, own in self.likelihood.map_blocks(score, values):
            sums.append(own)
            self.recent.append(scored)
            self._held += scored.terms.size
            while self._held > _MOST_REMEMBERED:
                self._held -= self.recent.popleft().terms.size
        return np.concatenate(sums)

    def modes(self, n_starts: int) -> Peaks:
        return explore(self, n_starts)

    def near_best(self, modes: Peaks) -> np.ndarray:
        """The values at those modes from which the likelihood's maximum is worth seeking."""
        return self.values(modes.points[modes.values > modes.values[0] - 20])

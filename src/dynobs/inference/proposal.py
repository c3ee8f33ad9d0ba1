"""The sampler's proposal: a mixture of Student's t distributions, fitted to weighted points."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynobs.inference.proposal_kernels import log_parts, weighted_moments
from dynobs.numerics.blocks import padded

_WIDE_SHARE, _WIDE_VARIANCE = 0.04, 6.0  # a broad component guards the tails
_MOST_COMPONENTS = 8


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, dimensions)
    scales: np.ndarray  # (components, dimensions, dimensions)

    @property
    def freedom(self) -> int:
        """Heavy tails waste more proposals in more dimensions."""
        return 4 + self.means.shape[1] // 3

    @cached_property
    def roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.scales)

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.linalg.inv(self.roots)

    def guarded(self) -> "Mixture":
        """With a broad component added."""
        mean = self.weights @ self.means
        apart = self.means - mean
        spread = np.einsum(
            "k,kij->ij", self.weights, self.scales + apart[:, :, None] * apart[:, None]
        )
        return Mixture(
            np.r_[self.weights * (1 - _WIDE_SHARE), _WIDE_SHARE],
            np.vstack([self.means, mean]),
            np.concatenate([self.scales, [_WIDE_VARIANCE * spread]]),
        )

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        which = rng.choice(len(self.weights), n, p=self.weights)
        noise = rng.standard_normal((n, self.means.shape[1]))
        noise /= np.sqrt(rng.chisquare(self.freedom, (n, 1)) / self.freedom)
        return self.means[which] + np.einsum("nij,nj->ni", self.roots[which], noise)

    def log_parts(self, columns: np.ndarray) -> np.ndarray:
        """Each weighted component's log-density at `_columns`."""
        volume = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        size, half = self.means.shape[1], self.freedom / 2
        volume += math.lgamma(half) - math.lgamma(half + size / 2)
        volume += size / 2 * math.log(self.freedom * math.pi)
        at_means, means = np.log(self.weights) - volume, np.ascontiguousarray(self.means)
        return log_parts(columns, means, self._whiteners, at_means, self.freedom)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.log_parts(_columns(points))[-1, : len(points)]


def _columns(points: np.ndarray) -> np.ndarray:
    """Points as kernels take them: (dimensions, 1, padded points)."""
    return padded(points.T)


def log_sum(parts: np.ndarray) -> np.ndarray:
    """log Σ exp along the first axis."""
    peak = parts.max(axis=0)
    return peak + np.log(np.exp(parts - peak).sum(axis=0))


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def refit(
    last: Mixture, points: np.ndarray, log_weights: np.ndarray, rng: np.random.Generator
) -> Mixture:
    """The mixture after EM steps on weighted points, with more components if they allow it."""
    size = points.shape[1]
    weights = _tempered(log_weights, min(len(points) / 4, 10 * size))
    points, weights = points[weights > 1e-8], weights[weights > 1e-8]
    evidence = effective_size(weights)
    affordable = min(_MOST_COMPONENTS, int(evidence / (10 + 2 * size + size**2)))
    mixture = last
    while len(mixture.weights) < min(affordable, 2 * len(last.weights) + 1):
        mixture = _split(mixture, rng)
    columns = _columns(points)
    weights = np.pad(weights, (0, columns.shape[2] - len(weights)))
    for _ in range(2 if len(mixture.weights) == 1 else 8):
        mixture = _em_step(mixture, columns, weights, evidence)
    return mixture


def _tempered(log_weights: np.ndarray, least: float) -> np.ndarray:
    """Normalised weights, flattened until a few points no longer hold all of the mass."""
    weights = np.exp(log_weights - log_weights.max())
    for power in 0.8 ** np.arange(1, 40):
        if effective_size(weights) >= least:
            break
        weights = np.exp(power * (log_weights - log_weights.max()))
    return weights / weights.sum()


def _split(mixture: Mixture, rng: np.random.Generator) -> Mixture:
    """Two components in place of the heaviest, apart along a random direction."""
    heaviest = int(mixture.weights.argmax())
    direction = rng.standard_normal(mixture.means.shape[1])
    move = 0.6 * mixture.roots[heaviest] @ direction / np.linalg.norm(direction)
    order = [*range(len(mixture.weights)), heaviest]
    weights, means, scales = mixture.weights[order], mixture.means[order], mixture.scales[order]
    weights[[heaviest, -1]] /= 2
    means[[heaviest, -1]] += [move, -move]
    scales[[heaviest, -1]] -= np.outer(move, move)
    return Mixture(weights, means, scales)


def _em_step(
    mixture: Mixture, columns: np.ndarray, weights: np.ndarray, evidence: float
) -> Mixture:
    """Covariances serve as scales, which leaves the proposal a little wider than its target."""
    about = np.ascontiguousarray(mixture.means)
    moments = weighted_moments(columns, weights, mixture.log_parts(columns), about)
    alive = moments[:, -1, -1] > 1e-4
    mass, sums, products = moments[alive, -1, -1], moments[alive, -1, :-1], moments[alive, :-1, :-1]
    move = sums / mass[:, None]
    means, scatter = about[alive] + move, products - sums[:, :, None] * move[:, None]
    # The old scale counts as a few points, so that a thin component cannot collapse.
    pseudo = (2 + len(columns)) / evidence
    scales = (scatter + pseudo * mixture.scales[alive]) / (mass + pseudo)[:, None, None]
    return Mixture(mass / mass.sum(), means, scales)

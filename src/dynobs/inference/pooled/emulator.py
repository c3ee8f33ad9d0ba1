"""A polynomial approximation of every subject's log-likelihood, which is very cheap to evaluate.

The chains take many steps on it, and the true likelihoods then accept or reject all of those steps
together. So it decides how fast the chains mix, and never what they converge to.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from dynobs.inference.pooled.surrogate import fit_site, in_lanes, site_log_likelihoods
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import broadcast, maximum, minimum

_DEGREES, _MOST_TERMS = (6, 5, 4, 3), 330  # which allows up to ten parameters
_POINTS_A_TERM = 5
_JITTER = 0.9  # in SDs, so that the training points reach well past where the chains have been


def degree_for(size: int) -> int:
    """The degree that is affordable for so many parameters, or 0 if none is."""
    return next((n for n in _DEGREES if math.comb(size + n, n) <= _MOST_TERMS), 0)


@dataclass(frozen=True, eq=False)
class Emulator:
    """A quadratic and a bounded polynomial correction. Each array has a row for each subject.

    It is flat beyond the training points, as a likelihood often is far out on a probit scale.
    """

    sites: np.ndarray
    ranges: np.ndarray  # (subjects, 2, size + 1): of each coordinate, and then of the correction
    coefficients: np.ndarray

    @classmethod
    def fitted(
        cls,
        visited: np.ndarray,
        alone: Sequence[np.ndarray],
        held: Sequence[np.ndarray],
        true: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> "Emulator":
        """By least squares, at points near those `visited` (draws, subjects, size).

        Some more come from each subject's posterior `alone`, where it goes when a spread is large.
        """
        n_visited, n, size = visited.shape
        n_terms = len(_terms(size))
        count = WIDTH * math.ceil((200 + _POINTS_A_TERM * n_terms) / WIDTH)
        first, second, third = visited[rng.integers(n_visited, size=(3, count))]
        points = first + _JITTER * rng.exponential(size=(count, 1, 1)) ** 0.5 * (second - third)
        for subject, (own, more) in enumerate(zip(held, alone, strict=True)):
            points[: len(more), subject, own] = more
        shapes = (size + 1, size + 1), (2, size + 1), (n_terms,)
        found = cls(*(np.zeros((n, *shape)) for shape in shapes))
        for subject, (own, log_likelihoods) in enumerate(zip(held, true(points).T, strict=True)):
            found._fit(subject, own, points[:, subject], log_likelihoods)
        return found

    def _fit(self, subject: int, own: np.ndarray, points: np.ndarray, targets: np.ndarray) -> None:
        targets = np.maximum(targets - targets.max(), -100)
        places = np.r_[own, -1]
        self.sites[subject, places[:, None], places] = fit_site(points[:, own], targets)
        extended = np.c_[points, np.ones(len(points))]
        rest = targets + 0.5 * ((extended @ self.sites[subject]) * extended).sum(axis=1)
        low, high = self.ranges[subject, :, :-1]
        low[own], high[own] = points[:, own].min(axis=0), points[:, own].max(axis=0)
        scaled = (np.clip(points, low, high) - (low + high) / 2) * 4 / (high - low + 1e-300)
        terms = _terms(len(low))
        columns = np.ones((len(terms), len(points)))
        for index, (parent, factor) in enumerate(terms[1:], 1):
            columns[index] = columns[parent] * scaled[:, factor]
        # The chains seldom go where the likelihood is low, so errors there matter less.
        weights = 1 / (1 + np.maximum(np.quantile(targets, 0.2) - targets, 0))
        weighted = columns * weights
        gram = weighted @ weighted.T + 1e-4 * np.eye(len(terms))
        self.coefficients[subject] = np.linalg.solve(gram, weighted @ (weights * rest))
        self.ranges[subject, :, -1] = rest.min() - 1, rest.max() + 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Log-likelihoods (chains, subjects), each up to a constant."""
        inside = in_lanes(points).copy()
        correction = _polynomial(_terms(points.shape[2]), self.ranges, self.coefficients, inside)
        return site_log_likelihoods(self.sites, inside.transpose(2, 0, 1)) + correction[:, 0].T


@cache
def _terms(size: int) -> np.ndarray:
    """Each monomial after the constant, as an earlier one and the coordinate that multiplies it."""
    degrees = range(degree_for(size) + 1)
    powers = [c for n in degrees for c in combinations_with_replacement(range(size), n)]
    place = {each: index for index, each in enumerate(powers)}
    return np.array([(0, 0), *((place[each[:-1]], each[-1]) for each in powers[1:])])


@kernel
def _polynomial(
    terms: np.ndarray, ranges: np.ndarray, coefficients: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Values (subjects, 1, chains) at points (subjects, size, chains), which it clips in place."""
    size, found = points.shape[1], np.empty((len(points), 1, WIDTH))
    scaled, products = np.empty((1, size, WIDTH)), np.ones((1, len(terms), WIDTH))
    for subject in range(len(points)):
        low, high = ranges[subject, 0], ranges[subject, 1]
        for row in range(size):
            inside = maximum(low[row], minimum(high[row], at(points, subject, row)))
            store_at(points, subject, row, 0, inside)
            stretch = 4 / (high[row] - low[row] + 1e-300)
            store_at(scaled, 0, row, 0, (inside - (low[row] + high[row]) / 2) * stretch)
        total = broadcast(coefficients[subject, 0])
        for index in range(1, len(terms)):
            product = at(products, 0, terms[index, 0]) * at(scaled, 0, terms[index, 1])
            store_at(products, 0, index, 0, product)
            total += coefficients[subject, index] * product
        store_at(found, subject, 0, 0, maximum(low[size], minimum(high[size], total)))
    return found

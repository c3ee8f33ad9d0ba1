"""A polynomial approximation of every subject's log-likelihood, which is very cheap to evaluate.

The chains take many steps on it, and the true likelihoods then accept or reject all of those steps
together. So it decides how fast the chains mix, and never what they converge to.

A likelihood levels off as a bounded parameter nears its limit, which no polynomial of the probit
can follow. So such a coordinate is first *squashed*, by a hyperbolic tangent round its `middle`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dynobs.inference.pooled.surrogate import fit_site, in_lanes, site_log_likelihoods
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, empty_lanes, maximum, minimum
from dynobs.numerics.special import logistic

MOST_EMULATED = 10  # parameters
_DEGREE, _MOST_TERMS, _TERMS_A_PAIR = 8, 250, 12
_NORM = 0.55  # below 1, it favours high powers of one coordinate over products of several
_POINTS_A_TERM = 5
_FLOOR = -100.0  # below a subject's highest log-likelihood; lower points only distort a fit
_SQUASH = 0.35  # for each prior SD; a steeper tangent cannot follow the logarithm of a small lapse
_JITTER = 0.75  # in SDs, so that the training points reach well past where the chains have been


class Curves(NamedTuple):
    """Each subject's emulator along one coordinate, through each chain's point."""

    ranges: np.ndarray  # (subjects, 2, 2): of the coordinate, and of the correction
    corrections: np.ndarray  # (subjects, powers, chains)
    slopes: np.ndarray  # (subjects, 1, chains), of minus the quadratic at 0
    curvatures: np.ndarray
    middle: float


@dataclass(frozen=True, eq=False)
class Emulator:
    """A quadratic and a bounded polynomial correction.

    Both are of the squashed coordinates, and are flat beyond the training points.
    """

    middles: np.ndarray  # (size,): NaN for a coordinate that is not squashed
    sites: np.ndarray  # (subjects, size + 1, size + 1)
    ranges: np.ndarray  # (subjects, 2, size + 1): of each coordinate, and then of the correction
    coefficients: np.ndarray

    @classmethod
    def fitted(
        cls,
        middles: np.ndarray,
        visited: np.ndarray,
        alone: Sequence[np.ndarray],
        scored: Sequence[np.ndarray],
        held: Sequence[np.ndarray],
        true: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> "Emulator":
        """By least squares, at points near those `visited` (draws, subjects, size).

        Some more come from each subject's posterior `alone`, where it goes when a spread is large.
        `scored` may hold the points that the last emulator proposed, and their log-likelihoods.
        They include its false peaks, so they count in full.
        """
        n_visited, n, size = visited.shape
        n_terms = len(_monomials(size))
        count = WIDTH * math.ceil((200 + _POINTS_A_TERM * n_terms) / WIDTH)
        first, second, third = visited[rng.integers(n_visited, size=(3, count))]
        points = first + _JITTER * rng.exponential(size=(count, 1, 1)) ** 0.5 * (second - third)
        for subject, (own, more) in enumerate(zip(held, alone, strict=True)):
            points[: len(more), subject, own] = more
        shapes = (size + 1, size + 1), (2, size + 1), (n_terms,)
        found = cls(middles, *(np.zeros((n, *shape)) for shape in shapes))
        targets = true(points)
        if scored:
            points, targets = np.vstack([points, scored[0]]), np.vstack([targets, scored[1]])
        points = found._squashed(points).transpose(2, 0, 1)
        for subject, own in enumerate(held):
            found._fit(subject, own, points[:, subject], targets[:, subject], count)
        return found

    def _fit(
        self, subject: int, own: np.ndarray, points: np.ndarray, targets: np.ndarray, n_new: int
    ) -> None:
        low, high = self.ranges[subject, :, :-1]
        targets, places = targets - targets.max(), np.r_[own, -1]
        floor = min(_FLOOR, np.median(targets))
        plausible = points[targets >= floor][:, own]
        low[own], high[own] = plausible.min(axis=0), plausible.max(axis=0)
        inside = ((points >= low) & (points <= high))[:, own].all(axis=1)
        points, targets = points[inside], np.maximum(targets[inside], floor)
        self.sites[subject, places[:, None], places] = fit_site(points[:, own], targets)
        extended = np.c_[points, np.ones(len(points))]
        rest = targets + 0.5 * ((extended @ self.sites[subject]) * extended).sum(axis=1)
        scaled = _scaled(np.clip(points, low, high), low, high)
        terms = _terms(len(low))
        columns = np.ones((len(terms), len(points)))
        for index, (parent, factor) in enumerate(terms[1:], 1):
            columns[index] = columns[parent] * scaled[:, factor]
        # The chains seldom go where the likelihood is low, so errors there matter less.
        weights = 1 / (1 + np.maximum(np.quantile(targets, 0.2) - targets, 0))
        weights[np.flatnonzero(inside) >= n_new] = 1
        weighted = columns * weights
        gram = weighted @ weighted.T + 1e-4 * np.eye(len(terms))
        self.coefficients[subject] = np.linalg.solve(gram, weighted @ (weights * rest))
        self.ranges[subject, :, -1] = rest.min() - 1, rest.max() + 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Log-likelihoods (chains, subjects), each up to a constant."""
        inside, correction = self._corrections(points, -1)
        correction = correction[:, 0].T.clip(*self.ranges[..., -1].T)
        return site_log_likelihoods(self.sites, inside.transpose(2, 0, 1)) + correction

    def along(self, index: int, points: np.ndarray) -> Curves:
        inside, corrections = self._corrections(points, index)
        inside[:, index], row = 0, self.sites[:, index, None]
        slopes = row[..., :-1] @ inside + row[..., -1:]
        ranges, curvatures = self.ranges[..., [index, -1]].copy(), row[:, 0, index].copy()
        return Curves(ranges, corrections, slopes, curvatures, float(self.middles[index]))

    def _squashed(self, points: np.ndarray) -> np.ndarray:
        """A copy in lanes."""
        found = in_lanes(points).copy()
        for index in np.flatnonzero(~np.isnan(self.middles)):
            found[:, index] = np.tanh(_SQUASH * (found[:, index] - self.middles[index]))
        return found

    def _corrections(self, points: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The squashed and clipped points, and the coefficient of each power of a coordinate."""
        inside, size = self._squashed(points), points.shape[2]
        layout = _terms(size), index, *_by_power(size, index)
        return inside, _polynomial(*layout, self.ranges, self.coefficients, inside)


@cache
def _monomials(size: int) -> list[tuple[int, ...]]:
    """Each as its factors. Those with the least norm of their powers are kept."""
    every = [k for n in range(_DEGREE + 1) for k in combinations_with_replacement(range(size), n)]
    norms = np.array([round(sum(k.count(i) ** _NORM for i in set(k)), 9) for k in every])
    limit = np.r_[np.sort(norms), np.inf][min(len(norms), _MOST_TERMS, _TERMS_A_PAIR * size * size)]
    return [each for each, norm in zip(every, norms, strict=True) if norm < limit]


@cache
def _terms(size: int) -> np.ndarray:
    """Each monomial after the constant, as an earlier one and the coordinate that multiplies it."""
    place = {each: index for index, each in enumerate(_monomials(size))}
    return np.array([(0, 0), *((place[each[:-1]], each[-1]) for each in _monomials(size)[1:])])


@cache
def _by_power(size: int, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The terms in the order of their power of a coordinate, and where each power begins."""
    powers = [each.count(index) for each in _monomials(size)]
    return np.argsort(powers, kind="stable"), np.r_[0, np.bincount(powers).cumsum()]


@inline
def _scaled(inside: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return (inside - (low + high) / 2) * (4 / (high - low + 1e-300))


@kernel
def _polynomial(
    terms: np.ndarray,
    free: int,
    order: np.ndarray,
    ends: np.ndarray,
    ranges: np.ndarray,
    coefficients: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    """Coefficients (subjects, powers, chains) in the coordinate `free`, or the value if that is −1.

    The others take their values from points (subjects, size, chains), which it clips in place.
    """
    size, one = points.shape[1], broadcast(1.0)
    found = np.empty((len(points), len(ends) - 1, WIDTH))
    room = empty_lanes(len(terms) + size, one).reshape((1, len(terms) + size, WIDTH))
    store_at(room, 0, 0, 0, one)
    for subject in range(len(points)):
        low, high = ranges[subject, 0], ranges[subject, 1]
        for row in range(size):
            inside = maximum(low[row], minimum(high[row], at(points, subject, row)))
            store_at(points, subject, row, 0, inside)
            scaled = one if row == free else _scaled(inside, low[row], high[row])
            store_at(room, 0, len(terms) + row, 0, scaled)
        for term in range(1, len(terms)):
            product = at(room, 0, terms[term, 0]) * at(room, 0, len(terms) + terms[term, 1])
            store_at(room, 0, term, 0, product)
        for power in range(len(ends) - 1):
            total = broadcast(0.0)
            for term in order[ends[power] : ends[power + 1]]:
                total += coefficients[subject, np.uintp(term)] * at(room, 0, term)
            store_at(found, subject, power, 0, total)
    return found


@inline
def on_curve(curves: Curves, subject: int, point: Lanes) -> Lanes:
    """A subject's emulated log-likelihood, up to a constant."""
    low, high = curves.ranges[subject, 0], curves.ranges[subject, 1]
    if not math.isnan(curves.middle):
        point = 2.0 * logistic(2.0 * _SQUASH * (point - curves.middle)) - 1.0  # the tangent
    inside, correction = maximum(low[0], minimum(high[0], point)), broadcast(0.0)
    scaled = _scaled(inside, low[0], high[0])
    for power in range(curves.corrections.shape[1] - 1, -1, -1):
        correction = correction * scaled + at(curves.corrections, subject, power)
    quadratic = inside * (at(curves.slopes, subject, 0) + 0.5 * curves.curvatures[subject] * inside)
    return maximum(low[1], minimum(high[1], correction)) - quadratic

"""A normal approximation of each subject's likelihood. It shapes proposals, and is not the target.

A *site* is a symmetric matrix M with log L(z) ≈ −[z, 1] M [z, 1]ᵀ/2. Under the sites, the
population's centre and the subjects can be integrated out for given spreads, and they are linear
in independent standard normal *scores*. Holding the scores while the spreads move carries a vague
subject along with the population and leaves a precise one in place, so there is no funnel.
"""

from typing import NamedTuple

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast


def fit_site(points: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    """The concave quadratic nearest to log-likelihoods at points (n, size), by least squares."""
    size, middle = points.shape[1], points.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(points.T).reshape(size, size))
    whitener = axes / np.sqrt(np.maximum(variances, 1e-14))
    white, (first, second) = (points - middle) @ whitener, np.triu_indices(size)
    linear = np.column_stack([white, np.ones(len(white))])
    terms = np.hstack([white[:, first] * white[:, second], linear])
    curvature = np.zeros((size, size))
    curvature[first, second] = -_regress(terms, log_likelihoods)[: len(first)]
    eigenvalues, turn = np.linalg.eigh(curvature + curvature.T)
    curvature = (turn * np.maximum(eigenvalues, 0)) @ turn.T
    slope = _regress(linear, log_likelihoods + 0.5 * ((white @ curvature) * white).sum(axis=1))[:-1]
    site = np.block([[curvature, -slope[:, None]], [-slope, np.zeros(1)]])
    shift = np.block([[whitener, np.zeros((size, 1))], [-middle @ whitener, np.ones(1)]])
    return shift @ site @ shift.T


def _regress(terms: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    """Slightly ridged, for a chain that has visited few points."""
    gram = terms.T @ terms + 1e-2 * np.eye(terms.shape[1])
    return np.linalg.solve(gram, terms.T @ (log_likelihoods - log_likelihoods.mean()))


def site_log_likelihoods(sites: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The sites' log-likelihoods (chains, subjects)."""
    return _quadratic(sites, in_lanes(points))[:, 0].T


@kernel
def _quadratic(sites: np.ndarray, points: np.ndarray) -> np.ndarray:
    found, size = np.empty((len(points), 1, WIDTH)), points.shape[1]
    for subject, site in enumerate(sites):
        total = broadcast(0.5 * site[size, size])
        for row in range(size):
            inner = site[size, row] + 0.5 * site[row, row] * at(points, subject, row)
            for column in range(row):
                inner += site[row, column] * at(points, subject, column)
            total += inner * at(points, subject, row)
        store_at(found, subject, 0, 0, -total)
    return found


class Conditional(NamedTuple):
    """The posterior under the sites, at each chain's spreads. Chains are the arrays' last axis.

    A subject is `mean + root @ e`. Its score is `[e, mean, 1] @ subjects`, and the centres' scores
    are `[centres, 1] @ population`.
    """

    root: np.ndarray  # (size, size, chains)
    subjects: np.ndarray  # (subjects, 2·size + 1, size, chains)
    population: np.ndarray  # (centres + 1, centres, chains)

    def centre_scores(self, centres: np.ndarray) -> np.ndarray:
        return np.einsum("ci,ijc->cj", _with_one(centres), self.population)

    def centres(self, scores: np.ndarray) -> np.ndarray:
        factor, rest = self.population[:-1].T, scores - self.population[-1].T
        return np.linalg.solve(factor, rest[..., None])[..., 0]

    def scores(self, means: np.ndarray, points: np.ndarray) -> np.ndarray:
        """These three, like those of `points`, are (chains, subjects, size)."""
        return _scores(self.root, self.subjects, in_lanes(means), in_lanes(points)).transpose(
            2, 0, 1
        )

    def points(self, means: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return _points(self.root, self.subjects, in_lanes(means), in_lanes(scores)).transpose(
            2, 0, 1
        )


def in_lanes(points: np.ndarray) -> np.ndarray:
    """From (chains, subjects, size) to (subjects, size, chains), as kernels take them."""
    return np.ascontiguousarray(points.transpose(1, 2, 0))


@inline
def _pull(factor: np.ndarray, means: np.ndarray, subject: int, column: int) -> Lanes:
    """The part of a subject's score that does not depend on `e`."""
    size = means.shape[1]
    total = at(factor, 2 * size, column)
    for row in range(size):
        total += at(means, subject, row) * at(factor, size + row, column)
    return total


@kernel
def _scores(
    root: np.ndarray, factors: np.ndarray, means: np.ndarray, points: np.ndarray
) -> np.ndarray:
    scores, size = np.empty_like(points), len(root)
    for subject in range(len(factors)):
        factor = factors[subject]
        for row in range(size):  # e first, in the scores' place
            rest = at(points, subject, row) - at(means, subject, row)
            for column in range(row):
                rest -= at(root, row, column) * at(scores, subject, column)
            store_at(scores, subject, row, 0, rest / at(root, row, row))
        for column in range(size):
            total = _pull(factor, means, subject, column)
            for row in range(column, size):
                total += at(scores, subject, row) * at(factor, row, column)
            store_at(scores, subject, column, 0, total)
    return scores


@kernel
def _points(
    root: np.ndarray, factors: np.ndarray, means: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    points, size = np.empty_like(scores), len(root)
    for subject in range(len(factors)):
        factor = factors[subject]
        for column in range(size - 1, -1, -1):  # e first, in the points' place
            rest = at(scores, subject, column) - _pull(factor, means, subject, column)
            for row in range(column + 1, size):
                rest -= at(points, subject, row) * at(factor, row, column)
            store_at(points, subject, column, 0, rest / at(factor, column, column))
        for row in range(size - 1, -1, -1):
            total = at(means, subject, row)
            for column in range(row + 1):
                total += at(root, row, column) * at(points, subject, column)
            store_at(points, subject, row, 0, total)
    return points


def _with_one(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], axis=-1)

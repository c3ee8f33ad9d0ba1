"""A normal stand-in for every subject's likelihood. It shapes proposals, and is never the target.

A *site* is a symmetric matrix M with log L(z) ≈ −[z, 1] M [z, 1]ᵀ/2. Under the sites, the
population's centre and the subjects can be integrated out for given spreads, and they are linear
in independent standard normal *scores*. Holding the scores while the spreads move carries a vague
subject along with the population and leaves a precise one in place, so there is no funnel.
"""

from typing import NamedTuple

import numpy as np


def fit_site(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The concave quadratic nearest to log-likelihoods at points (n, size), by least squares."""
    size, middle = points.shape[1], points.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(points.T).reshape(size, size))
    whitener = axes / np.sqrt(np.maximum(variances, 1e-14))
    white, (first, second) = (points - middle) @ whitener, np.triu_indices(size)
    linear = np.column_stack([white, np.ones(len(white))])
    terms = np.hstack([white[:, first] * white[:, second], linear])
    curvature = np.zeros((size, size))
    curvature[first, second] = -_regress(terms, heights)[: len(first)]
    eigenvalues, turn = np.linalg.eigh(curvature + curvature.T)
    curvature = (turn * np.maximum(eigenvalues, 0)) @ turn.T
    slope = _regress(linear, heights + 0.5 * ((white @ curvature) * white).sum(axis=1))[:-1]
    site = np.block([[curvature, -slope[:, None]], [-slope, np.zeros(1)]])
    shift = np.block([[whitener, np.zeros((size, 1))], [-middle @ whitener, np.ones(1)]])
    return shift @ site @ shift.T


def _regress(terms: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Slightly ridged, for a chain that has visited few points."""
    gram = terms.T @ terms + 1e-2 * np.eye(terms.shape[1])
    return np.linalg.solve(gram, terms.T @ (heights - heights.mean()))


def site_heights(sites: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The stand-in log-likelihoods (chains, subjects)."""
    extended = _with_one(points).transpose(1, 0, 2)
    return -0.5 * ((extended @ sites) * extended).sum(axis=2).T


class Conditional(NamedTuple):
    """The stand-in posterior at each chain's spreads.

    A subject is `centre + roots @ e`. Its score is `[e, centre, 1] @ subjects`, and the centre's
    is `[centre, 1] @ population`.
    """

    roots: np.ndarray  # (chains, size, size)
    subjects: np.ndarray  # (chains, subjects, 2·size + 1, size)
    population: np.ndarray  # (chains, size + 1, size)

    def centre_scores(self, centres: np.ndarray) -> np.ndarray:
        return np.einsum("ci,cij->cj", _with_one(centres), self.population)

    def centres(self, scores: np.ndarray) -> np.ndarray:
        return _unscored(self.population[:, :-1], scores - self.population[:, -1])

    def scores(self, centres: np.ndarray, points: np.ndarray) -> np.ndarray:
        apart = (points - centres[:, None]) @ np.linalg.inv(self.roots).mT
        own = self.subjects[:, :, : centres.shape[1]]
        return np.einsum("csi,csij->csj", apart, own) + self._pull(centres)

    def points(self, centres: np.ndarray, scores: np.ndarray) -> np.ndarray:
        apart = _unscored(self.subjects[:, :, : centres.shape[1]], scores - self._pull(centres))
        return centres[:, None] + apart @ self.roots.mT

    def _pull(self, centres: np.ndarray) -> np.ndarray:
        rest = self.subjects[:, :, centres.shape[1] :]
        return np.einsum("ci,csij->csj", _with_one(centres), rest)


def _with_one(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], axis=-1)


def _unscored(factor: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """x with `x @ factor = scores`, for lower triangles."""
    found = scores.copy()
    for index in reversed(range(scores.shape[-1])):
        found[..., index] /= factor[..., index, index]
        found[..., :index] -= found[..., index, None] * factor[..., index, :index]
    return found

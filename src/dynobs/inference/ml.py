"""Maximum likelihood: many starts, a check of the limits, and standard errors."""

from typing import NamedTuple

import numpy as np

from dynobs.inference.coordinates import Angles
from dynobs.inference.newton import climb, curvature_at, distinct_peaks
from dynobs.inference.starts import explore
from dynobs.models import Likelihood

_NEGLIGIBLE = 1e-5  # a difference of log-likelihoods
_LEAST_CURVATURE = 1e-4  # in search coordinates; an SD a hundred times the prior's


class Maximum(NamedTuple):
    values: np.ndarray
    log_likelihood: float
    settled: bool
    peaks: np.ndarray  # the values (n, free) at every peak that was found, best first


class Search:
    """Newton searches on one likelihood."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.angles = likelihood, Angles.of(likelihood.space)
        self.values, self.points = self.angles.values, self.angles.points

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.fmax(self.likelihood.total(self.values(points)), -np.inf)

    def reweighted(self, start: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The maximum (n, free) for each column of counts (units, n)."""
        found = self.likelihood.maximise(counts)
        if found is not None:
            return found

        rows = np.ascontiguousarray(counts.T, float)

        def objective(points: np.ndarray, problems: np.ndarray) -> np.ndarray:
            each, values = self.likelihood.map_blocks, self.values(points)
            if (points == points[0]).all():  # the first step, which all problems share
                own = rows[problems]
                sums = each(lambda _, terms: np.einsum("pu,us->ps", own, terms), values[0])
                return np.hstack(list(sums))
            owner = np.repeat(problems, points.shape[1])
            sums = each(
                lambda block, terms: _own_sums(rows, owner[block], terms),
                values.reshape(len(owner), -1),
            )
            return np.concatenate(list(sums)).reshape(points.shape[:2])

        starts = np.tile(self.points(start), (counts.shape[1], 1))
        return self.values(climb(objective, starts)) if start.size else starts

    def angle_sd(self, values: np.ndarray) -> np.ndarray:
        """Standard errors of the angles, from the curvature at a maximum."""
        eigenvalues, axes = np.linalg.eigh(curvature_at(self, self.points(values)))
        return (
            np.sqrt(axes**2 @ (1 / np.maximum(eigenvalues, _LEAST_CURVATURE))) / self.angles.stretch
        )


def _own_sums(counts: np.ndarray, owner: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Each set's terms (units, sets), weighted by its owner's counts (owners, units)."""
    return np.einsum("su,us->s", counts[owner], terms)


def maximise(likelihood: Likelihood, starts: int | np.ndarray) -> Maximum:
    """The highest peak found from a count of starts, or from given ones (n, free)."""
    space, settled = likelihood.space, True
    values = likelihood.maximise(likelihood.counts[:, None]) if space.names else np.empty((1, 0))
    if values is None:
        search = Search(likelihood)
        if isinstance(starts, int):
            rough = explore(search, starts)
            close = (rough.values > rough.values[0] - 1) & (np.arange(len(rough.values)) < 3)
            points, others = rough.points[close], rough.points[~close]
        else:
            points, others = search.points(starts), starts[:0]
        peaks = distinct_peaks(search, points)
        values, settled = search.values(np.vstack([peaks.points, others])), bool(peaks.settled[0])
        values[0] = _onto_limits(likelihood, values[0])
    return Maximum(values[0], float(likelihood.total(values[:1])[0]), settled, values)


def _losses_at_limits(likelihood: Likelihood, values: np.ndarray) -> np.ndarray:
    """The log-likelihood lost (2, free) by moving each parameter alone to each of its limits.

    Limits can be slow to score, so a move stops early if its first stretch already costs much.
    """
    search, alone = Search(likelihood), np.eye(len(values), dtype=bool)
    nearby = search.angles.interval(values, 0.3)
    limits = np.array([likelihood.space.lower, likelihood.space.upper])
    near, far = (np.where(alone, ends[:, None], values) for ends in (nearby, limits))
    found = likelihood.total(np.vstack([values, *near]))
    losses = (found[0] - found[1:]).reshape(2, -1)
    cheap = losses < 0.01
    losses[cheap] = found[0] - likelihood.total(far[cheap])
    return losses


def _onto_limits(likelihood: Likelihood, values: np.ndarray) -> np.ndarray:
    """Finish a search that was creeping towards a limit. One at a time, as two may interact."""
    limits = np.array([likelihood.space.lower, likelihood.space.upper])
    values = values.copy()
    for _ in range(len(values)):
        free_move = _losses_at_limits(likelihood, values) < _NEGLIGIBLE
        one_sided = free_move & ~free_move[::-1] & (values != limits).all(axis=0)
        if not one_sided.any():
            break
        side, index = np.argwhere(one_sided)[0]
        values[index] = limits[side, index]
    return values


def without_effect(likelihood: Likelihood, values: np.ndarray) -> np.ndarray:
    """The parameters that change nothing at this point, from one limit to the other."""
    return (np.abs(_losses_at_limits(likelihood, values)) < _NEGLIGIBLE).all(axis=0)

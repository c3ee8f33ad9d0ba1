"""Where searches begin, so that between them they find the best peak."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from dynobs.inference.newton import Peaks, distinct_peaks
from dynobs.models import Likelihood
from dynobs.parameters import Space
from dynobs.streams import stream

_SCREENED = 8  # draws from the priors, of which each start is the best
ROUGH = 1e-4  # the tolerance of searches that only have to tell peaks apart
_WITHIN_REACH = 15.0  # an edge that is lower than the best peak by more hides no better one


class Landscape(Protocol):
    """A log-density over search coordinates (n, free), and their map to the parameters."""

    likelihood: Likelihood

    def __call__(self, points: np.ndarray) -> np.ndarray: ...

    def points(self, values: np.ndarray) -> np.ndarray: ...

    def values(self, points: np.ndarray) -> np.ndarray: ...


def explore(landscape: Landscape, n_starts: int) -> Peaks:
    """The peaks, roughly and best first. Where there may be several, there are more starts."""
    likelihood = landscape.likelihood

    def starts(n: int) -> np.ndarray:
        found = screened_starts(likelihood.space, lambda v: landscape(landscape.points(v)), n)
        return landscape.points(found)

    peaks = distinct_peaks(landscape, starts(n_starts), ROUGH)
    more = _near_edges(landscape, peaks)
    if likelihood.rugged or np.ptp(peaks.values) > 0.1:
        more = np.vstack([more, starts(5 * n_starts)])
    return distinct_peaks(landscape, np.vstack([peaks.points, more]), ROUGH) if len(more) else peaks


def _near_edges(landscape: Landscape, peaks: Peaks) -> np.ndarray:
    """The best peak with one bounded parameter near its far end, where a narrow peak can hide."""
    space, best = landscape.likelihood.space, landscape.values(peaks.points[0])
    moved = [
        np.where(np.arange(len(best)) == index, end, best)
        for index, record in enumerate(space.free)
        for end in np.interp([0.001, 0.999], [0, 1], record.limits)
        if np.isfinite(record.support[1]) and abs(end - best[index]) > 0.02 * np.ptp(record.limits)
    ]
    points = landscape.points(np.reshape(moved, (-1, len(best))))
    return points[landscape(points) > peaks.values[0] - _WITHIN_REACH]


def screened_starts(space: Space, score: Callable[[np.ndarray], np.ndarray], n: int) -> np.ndarray:
    """The priors' medians and the best of each handful of a Latin hypercube over the priors.

    The cube is always the same, so a maximum does not depend on the seed.
    """
    rng, count, size = stream(0, "starts"), (n - 1) * _SCREENED, len(space.names)
    strata = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    candidates = space.quantiles(0.02 + 0.96 * (strata + 0.5) / max(count, 1))
    scores = np.fmax(score(candidates), -np.inf).reshape(n - 1, _SCREENED)
    best = candidates[scores.argmax(axis=1) + _SCREENED * np.arange(n - 1)]
    return np.vstack([space.quantiles([0.5]), best])

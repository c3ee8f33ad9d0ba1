"""The joint maximum over the GLM's weights and γ, for many data sets at once.

Data sets lie in blocks of `WIDTH`, as arrays (blocks, ..., WIDTH).
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dynobs.models.discrimination.glm_kernels import derivatives
from dynobs.models.discrimination.glm_step import best_step, lag_weight
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, load, minimum, store, where

_TOLERANCE = 1e-10  # the gain in log-likelihood that is not worth another step
_MOST_STEPS = 200
_RANGES = 3  # parts of the range of γ, each of which may hold a peak
_RIVAL = 2.0  # a peak that seems to lie less than this below the best may be the higher


class Regression(NamedTuple):
    """Log odds = design·β + offset + context·w·rise(γ, lags[steps]), for each distinct pattern.

    A point is β, then w and γ. Without `gamma_limits` there is no dynamic term, and w stays 0.
    """

    design: np.ndarray
    offset: np.ndarray
    context: np.ndarray
    steps: np.ndarray
    lags: np.ndarray
    gamma_limits: np.ndarray

    def maximise(self, counts: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The maxima (blocks × WIDTH, point) for counts (blocks, patterns, 2, WIDTH)."""
        points = np.tile(start[:, None], (len(counts), 1, WIDTH))
        sums = _climb(self, counts, points)
        if len(self.gamma_limits):
            # The quadratic is rough far from its centre, so each rival peak in γ gets a climb.
            lowest, highest = self.gamma_limits
            for limits in pairwise(np.geomspace(lowest, highest, _RANGES + 1)):
                self._try_rivals(np.array(limits), counts, points, sums)
        return np.concatenate(points.mT)

    def _try_rivals(
        self, limits: np.ndarray, counts: np.ndarray, points: np.ndarray, sums: np.ndarray
    ) -> None:
        """Put the peaks within these limits of γ in `points` and `sums`, where they are higher."""
        full = np.ones(WIDTH)
        steps = [best_step(self.lags, limits, *own, full) for own in zip(sums, points, strict=True)]
        rivals, gains = map(np.array, zip(*steps, strict=True))
        inner_edges = limits[~np.isclose(limits, self.gamma_limits)]
        on_a_slope = np.isclose(rivals[:, -1, :, None], inner_edges).any(axis=2)
        elsewhere = (points[:, -1] < limits[0]) | (points[:, -1] > limits[1])
        chosen = np.flatnonzero(elsewhere & ~on_a_slope & (gains > -_RIVAL))
        if not chosen.size:
            return
        blocks, lanes = np.divmod(np.resize(chosen, (-(-len(chosen) // WIDTH), WIDTH)), WIDTH)
        counts, rivals = (
            np.ascontiguousarray(np.moveaxis(each[blocks, ..., lanes], 1, -1))
            for each in (counts, rivals)
        )
        found = _climb(self._replace(gamma_limits=limits), counts, rivals)
        better = found[:, -1, 0] > sums[blocks, -1, 0, lanes]
        for kept, new in ((points, rivals), (sums, found)):
            kept[blocks[better], ..., lanes[better]] = np.moveaxis(new, -1, 1)[better]


@inline
def _fill_free(point: np.ndarray, lags: np.ndarray, free: np.ndarray) -> None:
    """β, and then the weight of context at each lag."""
    p = len(point) - 2
    for index in range(p):
        store(free, index * WIDTH, load(point, index * WIDTH))
    for step, lag in enumerate(lags):
        store(free, (p + step) * WIDTH, lag_weight(point, lag))


@inline
def _take(taken: Lanes, new: np.ndarray, kept: np.ndarray) -> None:
    for first in range(0, kept.size, WIDTH):
        store(kept, first, where(taken > 0.0, load(new, first), load(kept, first)))


@kernel
def _climb(fit: Regression, counts: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move `points` to their peaks, and give the sums of `derivatives` there."""
    p, n_lags = fit.design.shape[1], len(fit.lags)
    result = np.zeros((len(points), p + n_lags + 1, p + 2, WIDTH))
    height = (p + n_lags) * (p + 2) * WIDTH  # the log-likelihood's place in a block's sums
    for block in range(len(points)):
        point, sums, reach, going = points[block], result[block], np.ones(WIDTH), broadcast(1.0)
        trial, free = point.copy(), np.empty((p + n_lags, WIDTH))
        store(sums, height, broadcast(-np.inf))
        for _ in range(_MOST_STEPS):
            _fill_free(trial, fit.lags, free)
            found = derivatives(fit.design, fit.offset, fit.context, fit.steps, counts[block], free)
            taken = where(load(found, height) > load(sums, height), going, 0.0)
            _take(taken, trial, point)
            _take(taken, found, sums)
            growth = where(taken < going, broadcast(0.25), broadcast(2.0))
            store(reach, 0, minimum(1.0, load(reach, 0) * growth))
            trial, gains = best_step(fit.lags, fit.gamma_limits, sums, point, reach)
            going = where(load(gains, 0) > _TOLERANCE, going, 0.0)
            if not any_lane(going > 0.0):
                break
    return result

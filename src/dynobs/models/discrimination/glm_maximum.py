"""The joint maximum over the GLM's weights and γ, for many data sets at once.

With a free weight of context at each lag, the model is a plain logistic regression. One pass over
the trials gives that model's quadratic approximation. The best weights for any γ then follow in
closed form, so each step searches the whole range of γ without touching the trials again.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dynobs.models.discrimination.glm_kernels import derivatives, rise
from dynobs.numerics import WIDTH

_TOLERANCE = 1e-10  # the gain in log-likelihood that is not worth another step
_MOST_STEPS = 200
_GRID = 33  # values of γ, evenly spaced in the logarithm
_RANGES = 3  # parts of the range of γ, each of which may hold a peak
_RIVAL = 2.0  # a peak that seems to lie less than this below the best may be the higher
_RIDGE = 1e-12  # shortens steps along flat directions, and moves no maximum


@dataclass(frozen=True, eq=False)
class Regression:
    """Log odds = design·β + offset + context·w·rise(γ, lags[steps]), for each distinct pattern.

    A point is β, then w and γ. Without `gamma_limits` there is no dynamic term, and w stays 0.
    """

    design: np.ndarray
    offset: np.ndarray
    context: np.ndarray
    steps: np.ndarray
    lags: np.ndarray
    gamma_limits: tuple[float, float] | None

    def maximise(self, counts: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The maxima (blocks × WIDTH, point) for counts (blocks, patterns, 2, WIDTH)."""
        point = np.tile(start, (len(counts) * WIDTH, 1))
        sums = self._climb(counts, point, np.arange(len(point)))
        if not self.gamma_limits:
            return point
        # The quadratic is rough far from its centre, so a rival peak in γ gets a climb of its own.
        edges = np.geomspace(*self.gamma_limits, _RANGES + 1)
        for limits in pairwise(edges):
            within = replace(self, gamma_limits=limits)
            rival, gain = within._step(sums, point, np.ones(len(point)))
            on_a_slope = np.isclose(rival[:, -1:], edges[1:-1]).any(axis=1)
            elsewhere = (point[:, -1] < limits[0]) | (point[:, -1] > limits[1])
            if (chosen := np.flatnonzero(elsewhere & ~on_a_slope & (gain > -_RIVAL))).size:
                found = within._climb(counts, rival, chosen)
                better = chosen[found[chosen, -1, 0] > sums[chosen, -1, 0]]
                point[better], sums[better] = rival[better], found[better]
        return point

    def _climb(self, counts: np.ndarray, point: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Move the `active` rows of `point` to their peaks, and give all the rows' sums."""
        sums, reach = self._sums(counts, point), np.ones(len(point))
        for _ in range(_MOST_STEPS):
            trial = point.copy()
            trial[active], gain = self._step(sums[active], point[active], reach[active])
            active = active[gain > _TOLERANCE]
            if not active.size:
                break
            blocks, place = np.unique(active // WIDTH, return_inverse=True)
            chosen = counts if len(blocks) == len(counts) else counts[blocks]
            found = self._sums(chosen, trial.reshape(len(counts), WIDTH, -1)[blocks])
            found = found[place * WIDTH + active % WIDTH]
            better = found[:, -1, 0] > sums[active, -1, 0]
            moved = active[better]
            point[moved], sums[moved] = trial[moved], found[better]
            reach[active] = np.where(better, np.minimum(1, 2 * reach[active]), reach[active] / 4)
        return sums

    def _by_lag(self, point: np.ndarray) -> np.ndarray:
        return point[..., -2:-1] * rise(point[..., -1:], self.lags)

    def _sums(self, counts: np.ndarray, point: np.ndarray) -> np.ndarray:
        free = np.concatenate([point[..., :-2], self._by_lag(point)], axis=-1)
        lanes = np.ascontiguousarray(free.reshape(len(counts), WIDTH, -1).transpose(0, 2, 1))
        sums = derivatives(self.design, self.offset, self.context, self.steps, counts, lanes)
        return np.moveaxis(sums, 3, 1).reshape(-1, *sums.shape[1:3])

    def _step(
        self, sums: np.ndarray, point: np.ndarray, reach: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The quadratic's maximum with its gradient scaled by `reach`, and the gain expected."""
        p = self.design.shape[1]
        lower, gradient = sums[:, :p, :p], reach[:, None] * sums[:, :-1, -1]
        diagonal = np.einsum("nii->ni", lower)
        information = lower + lower.transpose(0, 2, 1)
        np.einsum("nii->ni", information)[:] = diagonal * (1 + _RIDGE) + 1e-100
        # With information = R Rᵀ, all that follows is in the coordinates R⁻¹.
        whiten = np.linalg.inv(np.linalg.cholesky(information))
        pull = _times(whiten, gradient[:, :p])
        result, gain = point.copy(), np.sum(pull**2, axis=1)
        if self.gamma_limits:
            cross = whiten @ sums[:, p:-1, :p].transpose(0, 2, 1)
            slope = gradient[:, p:] - _times(cross.transpose(0, 2, 1), pull)
            quadratic = _ByLag(sums[:, p:-1, p], cross, slope, self._by_lag(point), self.lags)
            result[:, -2], result[:, -1] = quadratic.best(self.gamma_limits)
            change = self._by_lag(result) - quadratic.current
            gain += np.sum(change * (2 * slope - quadratic.curve(change)), axis=1)
            pull = pull - _times(cross, change)
        result[:, :p] += _times(whiten.transpose(0, 2, 1), pull)
        return result, gain / (2 * reach)


@dataclass(frozen=True, eq=False)
class _ByLag:
    """A quadratic in the weights at each lag, with β at its best throughout.

    Its information is diag(own) − crossᵀ·cross, and its gradient at `current` is `slope`.
    """

    own: np.ndarray
    cross: np.ndarray
    slope: np.ndarray
    current: np.ndarray
    lags: np.ndarray

    def curve(self, change: np.ndarray) -> np.ndarray:
        return self.own * change - _times(self.cross.transpose(0, 2, 1), _times(self.cross, change))

    def best(self, limits: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
        """w and γ: the best of a grid, refined by parabolas through ever closer neighbours."""
        target = self.slope + self.curve(self.current)
        lowest, highest = np.log(limits)
        grid, spacing = np.linspace(lowest, highest, _GRID, retstep=True)
        log_gamma = grid[self._profile(target, grid[None])[1].argmax(axis=1)]
        for width in spacing * np.array([0.5, 0.15, 0.02, 0.001]):
            neighbours = log_gamma[:, None] + [-width, 0, width]
            left, middle, right = self._profile(target, neighbours)[1].T
            bend = np.maximum(2 * middle - left - right, 1e-300)
            move = np.clip((right - left) / 2, -2 * bend, 2 * bend) / bend
            log_gamma = np.clip(log_gamma + width * move, lowest, highest)
        weight, _ = self._profile(target, log_gamma[:, None])
        return weight[:, 0], np.clip(np.exp(log_gamma), *limits)

    def _profile(self, target: np.ndarray, log_gamma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best w (sets, candidates) at each γ, and twice its gain over w = 0."""
        shapes = rise(np.exp(log_gamma)[:, None, :], self.lags[:, None])
        pull = (target[:, None] @ shapes)[:, 0]
        own = (self.own[:, None] @ shapes**2)[:, 0]
        information = own * (1 + _RIDGE) - np.sum((self.cross @ shapes) ** 2, axis=1)
        weight = pull / np.maximum(information, _RIDGE * own + 1e-100)
        return weight, weight * pull


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]

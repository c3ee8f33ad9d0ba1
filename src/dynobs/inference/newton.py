"""Newton's method for many maximisations at once, with derivatives by finite differences.

Likelihoods are cheapest in batches, so each step scores one stencil of points for every
unfinished problem in one call.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

# Points (problems, points each, dimensions) and the problems' numbers → values (problems, points).
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SPACING = 1e-3  # coordinates are scaled so that 1 is a large move
_STRIDES = np.array([1.0, 1.8, 0.4, 0.1])  # multiples of the Newton step that are tried
_GAIN = 1e-8  # a step that promises less ends the search
_MOST_STEPS = 200
_SAME_PLACE = 0.1


class Peaks(NamedTuple):
    """For each problem: where it ended, the value and minus the Hessian there, and if it settled."""

    points: np.ndarray
    values: np.ndarray
    curvatures: np.ndarray
    settled: np.ndarray

    def take(self, which: np.ndarray) -> "Peaks":
        return Peaks(*(part[which] for part in self))


def climb(
    objective: Objective, starts: np.ndarray, *, merge: bool = False, tolerance: float = _GAIN
) -> Peaks:
    """The local maxima. With `merge`, all starts are on one surface: distinct peaks, best first."""
    n, size = starts.shape
    points, values, curvatures = starts.copy(), np.empty(n), np.empty((n, size, size))
    radius, distinct, active = np.ones(n), np.ones(n, bool), np.arange(n)
    for _ in range(_MOST_STEPS):
        values[active], gradient, curvatures[active] = _derivatives(objective, points, active)
        step, gain = _step(gradient, curvatures[active], radius[active])
        going = (gain > tolerance) & (radius[active] > 1e-6)
        active, step = active[going], step[going]
        if not active.size:
            break
        _advance(objective, points, values, radius, active, step)
        if merge:
            distinct &= ~_shadowed(points, values, distinct)
            active = active[distinct[active]]
            if not active.size:
                break
    peaks = Peaks(points, values, curvatures, ~np.isin(np.arange(n), active))
    best_first = np.argsort(-values, kind="stable")
    return peaks.take(best_first[distinct[best_first]]) if merge else peaks


def on_one_surface(height: Callable[[np.ndarray], np.ndarray]) -> Objective:
    """The objective of problems that share one function of points (n, dimensions)."""
    return lambda points, _: height(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


def curvature_at(height: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Minus the Hessian. Mirrored stencils cancel each other's first-order errors."""
    origin, problem = np.zeros((1, len(point))), np.zeros(1, int)
    both = [
        _derivatives(on_one_surface(surface), origin, problem)[2]
        for surface in (lambda move: height(point + move), lambda move: height(point - move))
    ]
    return (both[0][0] + both[1][0]) / 2


@cache
def _stencil(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, a step each way along each axis, and one along each pair of axes."""
    axes, (first, second) = _SPACING * np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros(size), axes, -axes, axes[first] + axes[second]]), first, second


def _derivatives(
    objective: Objective, points: np.ndarray, problems: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = points.shape[1]
    offsets, first, second = _stencil(size)
    found = np.fmax(objective(points[problems, None] + offsets, problems), -1e100)
    centre, up, down, pairs = np.split(found, [1, 1 + size, 1 + 2 * size], axis=1)
    curvature = np.empty((len(problems), size, size))
    curvature[:, range(size), range(size)] = 2 * centre - up - down
    mixed = up[:, first] + up[:, second] - pairs - centre
    curvature[:, first, second] = curvature[:, second, first] = mixed
    return centre[:, 0], (up - down) / (2 * _SPACING), curvature / _SPACING**2


def _step(
    gradient: np.ndarray, curvature: np.ndarray, radius: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best move within `radius` along each principal axis, and the gain that it promises."""
    bends, axes = np.linalg.eigh(curvature)
    slopes = np.einsum("npa,np->na", axes, gradient)
    lengths = np.minimum(np.abs(slopes) / np.maximum(np.abs(bends), 1e-300), radius[:, None])
    # On a saddle, such as a limit that is no maximum, there is no slope to follow.
    lengths = np.where(bends < -1e-2, np.maximum(lengths, 0.1 * radius[:, None]), lengths)
    gain = (np.abs(slopes) * lengths - 0.5 * bends * lengths**2).sum(axis=1)
    return np.einsum("npa,na->np", axes, np.copysign(lengths, slopes)), gain


def _advance(
    objective: Objective,
    points: np.ndarray,
    values: np.ndarray,
    radius: np.ndarray,
    active: np.ndarray,
    step: np.ndarray,
) -> None:
    """Move each problem to the best stride of its step, and adapt its radius."""
    tried = points[active, None] + _STRIDES[:, None] * step[:, None]
    found = np.fmax(objective(tried, active), -np.inf)
    best = found.argmax(axis=1)
    gain = found.max(axis=1) - values[active]
    better = gain > 0
    points[active[better]] = tried[better, best[better]]
    values[active[better]] += gain[better]
    length = np.abs(step).max(axis=1)
    kept = np.where(best < 2, np.maximum(radius[active], 2 * length), _STRIDES[best] * length)
    # Gains far below the promise are rounding noise, and must not keep a search alive.
    radius[active] = np.where(gain > 0.1 * _GAIN, np.minimum(kept, 2.0), 0.02 * length)


def _shadowed(points: np.ndarray, values: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """Searches that have come close to a better one."""
    near = np.abs(points[:, None] - points).max(axis=2) < _SAME_PLACE
    rank = np.argsort(np.argsort(-values, kind="stable"))
    return (near & alive & (rank < rank[:, None])).any(axis=1)

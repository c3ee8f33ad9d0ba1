"""Newton's method for many maximisations at once, with derivatives by finite differences.

Likelihoods are cheapest in batches, so each step scores one stencil of points for every
unfinished problem in one call. A stencil lies along its problem's last principal axes: otherwise
the errors of the steep directions would swamp the curvature along a ridge.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

# Points (problems, points each, dimensions) and the problems' numbers → values (problems, points).
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]
Surface = Callable[[np.ndarray], np.ndarray]  # points (n, dimensions) → values (n,)

_SPACING = 1e-3  # coordinates are scaled so that 1 is a large move
_STRIDES = np.array([1.0, 1.8, 0.4, 0.1])  # multiples of the Newton step that are tried
_PATIENCE = 6  # steps that together gain under 1,000 tolerances are a crawl along a level ridge
_MOST_STEPS = 200
_SAME_PLACE = 0.1


class Peaks(NamedTuple):
    """For each problem: where it ended, the value and minus the Hessian, and if it settled."""

    points: np.ndarray
    values: np.ndarray
    curvatures: np.ndarray
    settled: np.ndarray


def climb(objective: Objective, starts: np.ndarray, tolerance: float = 1e-7) -> np.ndarray:
    """Where each problem has its local maximum, to within `tolerance` of the value."""
    search = _Climb(objective, starts, tolerance, needs_values=False)
    while search.step():
        pass
    return search.points


def distinct_peaks(surface: Surface, starts: np.ndarray, tolerance: float = 1e-7) -> Peaks:
    """The maxima of one surface, best first. A search stops when it comes near a better one."""
    search, distinct = _Climb(_shared(surface), starts, tolerance), np.ones(len(starts), bool)
    while search.step():
        near = np.abs(search.points[:, None] - search.points).max(axis=2) < _SAME_PLACE
        rank = np.argsort(np.argsort(-search.values, kind="stable"))
        distinct &= ~(near & distinct & (rank < rank[:, None])).any(axis=1)
        search.active = search.active[distinct[search.active]]
    best_first = np.argsort(-search.values, kind="stable")
    return search.peaks(best_first[distinct[best_first]])


def curvature_at(surface: Surface, point: np.ndarray) -> np.ndarray:
    """Minus the Hessian. Mirrored stencils cancel each other's first-order errors."""
    objective, both, axes = _shared(surface), np.arange(2), np.eye(len(point))
    eigenvalues, axes = np.linalg.eigh(
        _derivatives(objective, point[None], both[:1], axes[None])[2][0]
    )
    # Longer steps along the flat axes keep their small curvature clear of rounding.
    lengths = np.clip(30 / np.sqrt(np.abs(eigenvalues) + 1), 1, 10)
    stencils = np.array([axes, -axes]) * lengths
    local = _derivatives(objective, np.array([point, point]), both, stencils)[2].mean(axis=0)
    return (axes / lengths) @ local @ (axes / lengths).T


def _shared(surface: Surface) -> Objective:
    return lambda points, _: surface(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


class _Climb:
    def __init__(
        self, objective: Objective, starts: np.ndarray, tolerance: float, needs_values: bool = True
    ) -> None:
        n, size = starts.shape
        self.objective, self.tolerance, self.needs_values = objective, tolerance, needs_values
        self.points, self.values, self.active = starts.copy(), np.empty(n), np.arange(n)
        self.axes, self.eigenvalues = np.tile(np.eye(size), (n, 1, 1)), np.zeros((n, size))
        self.radius, self.history = np.ones(n), list[np.ndarray]()

    def step(self) -> bool:
        """Move the unfinished problems, and say whether there were any."""
        active = self.active
        if not active.size or len(self.history) == _MOST_STEPS:
            return False
        found = _derivatives(self.objective, self.points[active], active, self.axes[active])
        self.values[active] = found[0]
        self.eigenvalues[active], turn = np.linalg.eigh(found[2])
        self.axes[active] = self.axes[active] @ turn
        move, promise = self._move(np.einsum("npa,np->na", turn, found[1]))
        going = (promise > self.tolerance) & (self.radius[active] > 1e-6)
        self.history.append(self.values.copy())
        if len(self.history) > _PATIENCE:
            going &= (self.values - self.history[-1 - _PATIENCE])[active] > 1e3 * self.tolerance
        if not self.needs_values:
            # Near a sharp peak a step squares the error, so the last one needs no check.
            last = going & (promise < 1e3 * self.tolerance) & (self.eigenvalues[active, 0] > 1)
            self.points[active[last]] += move[last]
            going &= ~last
        self.active = active[going]
        if going.any():
            self._advance(move[going])
        return bool(going.any())

    def peaks(self, which: np.ndarray) -> Peaks:
        axes = self.axes[which]
        curvatures = (axes * self.eigenvalues[which, None]) @ axes.transpose(0, 2, 1)
        return Peaks(
            self.points[which], self.values[which], curvatures, ~np.isin(which, self.active)
        )

    def _move(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best move within the radius along each principal axis, and the gain it promises."""
        eigenvalues, radius = self.eigenvalues[self.active], self.radius[self.active, None]
        lengths = np.minimum(np.abs(slopes) / np.maximum(np.abs(eigenvalues), 1e-200), radius)
        # On a saddle, such as a limit that is no maximum, there is no slope to follow.
        lengths = np.where(eigenvalues < -1e-2, np.maximum(lengths, 0.1 * radius), lengths)
        promise = (np.abs(slopes) * lengths - 0.5 * eigenvalues * lengths**2).sum(axis=1)
        return np.einsum(
            "npa,na->np", self.axes[self.active], np.copysign(lengths, slopes)
        ), promise

    def _advance(self, move: np.ndarray) -> None:
        """Take the best stride of each move, and adapt the radius."""
        active = self.active
        tried = self.points[active, None] + _STRIDES[:, None] * move[:, None]
        found = np.fmax(self.objective(tried, active), -np.inf)
        best, gain = found.argmax(axis=1), found.max(axis=1) - self.values[active]
        better = gain > 0
        self.points[active[better]] = tried[better, best[better]]
        self.values[active[better]] += gain[better]
        length = np.abs(move).max(axis=1)
        kept = np.where(
            best < 2, np.maximum(self.radius[active], 2 * length), _STRIDES[best] * length
        )
        self.radius[active] = np.where(better, np.minimum(kept, 2.0), 0.02 * length)


@cache
def _stencil(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, a step each way along each axis, and one along each pair of axes."""
    axes, (first, second) = _SPACING * np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros(size), axes, -axes, axes[first] + axes[second]]), first, second


def _derivatives(
    objective: Objective, points: np.ndarray, problems: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, and the gradients and minus the Hessians along `axes` (a column each)."""
    size = points.shape[1]
    offsets, first, second = _stencil(size)
    found = np.fmax(
        objective(points[:, None] + offsets @ axes.transpose(0, 2, 1), problems), -1e100
    )
    centre, up, down, pairs = np.split(found, [1, 1 + size, 1 + 2 * size], axis=1)
    curvature = np.empty((len(problems), size, size))
    curvature[:, range(size), range(size)] = 2 * centre - up - down
    mixed = up[:, first] + up[:, second] - pairs - centre
    curvature[:, first, second] = curvature[:, second, first] = mixed
    return centre[:, 0], (up - down) / (2 * _SPACING), curvature / _SPACING**2

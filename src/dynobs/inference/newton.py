"""Newton's method for many maximisations at once, with derivatives by finite differences.

Likelihoods are cheapest in batches, so each step scores one stencil of points for every
unfinished problem in one call. A stencil lies along its problem's last principal axes: otherwise
the errors of the steep directions would swamp the curvature along a ridge.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

# Points (problems, points each, dimensions) and the problems' numbers → values (problems, points).
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]
Function = Callable[[np.ndarray], np.ndarray]  # points (n, dimensions) → values (n,)

_SPACING = 1e-3  # coordinates are scaled so that 1 is a large move
_STRIDES = np.array([1.0, 1.8, 0.4, 0.1])  # multiples of the Newton step that are tried
_PATIENCE = 6  # steps that together gain almost nothing are a crawl along a level ridge
_MOST_STEPS = 200
_SAME_PLACE = 0.1
_IMPOSSIBLE = -1e100  # stands for −∞, which has no differences


class Peaks(NamedTuple):
    """For each problem: where it ended, the value and minus the Hessian, and if it settled."""

    points: np.ndarray
    values: np.ndarray
    curvatures: np.ndarray
    settled: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Peaks"]) -> "Peaks":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def distinct(self) -> np.ndarray:
        return _near_a_better(self.points, self.values).sum(axis=1) == 0

    def best_first(self, kept: np.ndarray) -> "Peaks":
        order = np.argsort(-self.values, kind="stable")
        return Peaks(*(each[order[kept[order]]] for each in self))


def climb(
    objective: Objective, starts: np.ndarray, tolerance: float = 1e-7, trusted: float = 1e-4
) -> Peaks:
    """Each problem's local maximum, to within `tolerance` of the value.

    Near a sharp peak a step squares the error. So one that promises less than `trusted` is the
    last, and is taken without a check.
    """
    search = _Climb(objective, starts, tolerance, trusted)
    while search.step():
        pass
    return search.peaks()


def distinct_peaks(function: Function, starts: np.ndarray, tolerance: float = 1e-7) -> Peaks:
    """The maxima of one function, best first. A search stops when it comes near a better one."""
    search, distinct = _Climb(_shared(function), starts, tolerance), np.ones(len(starts), bool)
    while search.step():
        distinct &= ~(_near_a_better(search.points, search.values) & distinct).any(axis=1)
        search.active = search.active[distinct[search.active]]
    return search.peaks().best_first(distinct)


def _near_a_better(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    rank = np.argsort(np.argsort(-values, kind="stable"))
    return (np.abs(points[:, None] - points).max(axis=2) < _SAME_PLACE) & (rank < rank[:, None])


def curvature_at(function: Function, point: np.ndarray) -> np.ndarray:
    """Minus the Hessian. Mirrored stencils cancel each other's first-order errors."""
    objective, both, axes = _shared(function), np.arange(2), np.eye(len(point))
    eigenvalues, axes = np.linalg.eigh(
        _derivatives(objective, point[None], both[:1], axes[None])[2][0]
    )
    # Longer steps along the flat axes keep their small curvature clear of rounding.
    lengths = np.clip(30 / np.sqrt(np.abs(eigenvalues) + 1), 1, 10)
    stencils = np.array([axes, -axes]) * lengths
    local = _derivatives(objective, np.array([point, point]), both, stencils)[2].mean(axis=0)
    return (axes / lengths) @ local @ (axes / lengths).T


def _shared(function: Function) -> Objective:
    return lambda points, _: function(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


class _Climb:
    def __init__(
        self, objective: Objective, starts: np.ndarray, tolerance: float, trusted: float = 0.0
    ) -> None:
        n, size = starts.shape
        self.objective, self.tolerance, self.trusted = objective, tolerance, trusted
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
        lengths, promises = self._lengths(np.einsum("npa,np->na", turn, found[1]))
        promise, flat = promises.sum(axis=1), self.eigenvalues[active] < 1
        going = (promise > self.tolerance) & (self.radius[active] > max(1e-6, self.tolerance))
        self.history.append(self.values.copy())
        patience = _PATIENCE // 2 if self.tolerance > 1e-3 else _PATIENCE
        if len(self.history) > patience:
            gained = self.values[active] - self.history[-1 - patience][active]
            going &= gained > (self.trusted / 2 or 1e3 * self.tolerance)
        last = going & (promise < self.trusted) & ((promises * flat).sum(axis=1) < self.tolerance)
        move = np.einsum("npa,na->np", self.axes[active], lengths * ~(flat & last[:, None]))
        self.points[active[last]] += move[last]
        self.values[active[last]] += promise[last]
        going &= ~last
        self.active = active[going]
        if going.any():
            self._advance(move[going])
        return bool(going.any())

    def peaks(self) -> Peaks:
        curvatures = (self.axes * self.eigenvalues[:, None]) @ self.axes.mT
        settled = np.ones(len(self.points), bool)
        settled[self.active] = False
        return Peaks(self.points, self.values, curvatures, settled)

    def _lengths(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best move within the radius along each principal axis, and the gain it promises."""
        eigenvalues, radius = self.eigenvalues[self.active], self.radius[self.active, None]
        lengths = np.minimum(np.abs(slopes) / np.maximum(np.abs(eigenvalues), 1e-200), radius)
        # On a saddle, such as a limit that is no maximum, there is no slope to follow.
        lengths = np.where(eigenvalues < -1e-2, np.maximum(lengths, 0.1 * radius), lengths)
        promises = np.abs(slopes) * lengths - 0.5 * eigenvalues * lengths**2
        return np.copysign(lengths, slopes), promises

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


def _without_cliffs(found: np.ndarray, size: int) -> np.ndarray:
    """A stencil's values, with stand-ins for impossible points that lead no search towards them."""
    known = np.where(np.isfinite(found) & np.isfinite(found[:, :1]), found, np.nan)
    centre, up, down, pairs = np.split(known, [1, 1 + size, 1 + 2 * size], axis=1)
    centre, (_, first, second) = np.nan_to_num(centre, nan=_IMPOSSIBLE), _stencil(size)
    up, down = (
        np.where(np.isnan(own), np.fmin(centre, np.fmin(other, 2 * centre - other)), own)
        for own, other in ((up, down), (down, up))
    )
    pairs = np.where(np.isnan(pairs), up[:, first] + up[:, second] - centre, pairs)
    return np.hstack([centre, up, down, pairs])


def _derivatives(
    objective: Objective, points: np.ndarray, problems: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, and the gradients and minus the Hessians along `axes` (a column each)."""
    size = points.shape[1]
    offsets, first, second = _stencil(size)
    found = objective(points[:, None] + offsets @ axes.mT, problems)
    if not np.isfinite(found).all():
        found = _without_cliffs(found, size)
    centre, up = found[:, :1], found[:, 1 : 1 + size]
    down, pairs = found[:, 1 + size : 1 + 2 * size], found[:, 1 + 2 * size :]
    curvature = np.empty((len(problems), size, size))
    curvature[:, range(size), range(size)] = 2 * centre - up - down
    mixed = up[:, first] + up[:, second] - pairs - centre
    curvature[:, first, second] = curvature[:, second, first] = mixed
    return centre[:, 0], (up - down) / (2 * _SPACING), curvature / _SPACING**2

"""Newton's method for many maximisations at once, with derivatives by finite differences.

Likelihoods are cheapest in batches, so each step scores one stencil of points for every
unfinished problem in one call. A stencil lies along its problem's last principal axes: otherwise
the errors of the steep directions would swamp the curvature along a ridge.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from dynobs.inference.newton_kernels import (
    State,
    advance,
    derivatives,
    propose,
    stencils,
    unrivalled,
)

# Points (problems, points each, dimensions) and the problems' numbers → values (problems, points).
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]
Function = Callable[[np.ndarray], np.ndarray]  # points (n, dimensions) → values (n,)

_MOST_STEPS = 200
_FLAT = 8.0  # a curvature, at which the standard error is about a third of a large move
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
        return unrivalled(self.points, self.values, np.ones(len(self.values), bool))

    def best_first(self, kept: np.ndarray) -> "Peaks":
        order = np.argsort(-self.values, kind="stable")
        return Peaks(*(each[order[kept[order]]] for each in self))


def climb(
    objective: Objective,
    starts: np.ndarray,
    tolerance: float = 1e-7,
    trusted: float = 1e-4,
    rough: Objective | None = None,
) -> Peaks:
    """Each problem's local maximum, to within `tolerance` of the value.

    Near a sharp peak a step squares the error. So one that promises less than `trusted` is the
    last, and is taken without a check. `rough` is a quicker objective for whole stencils.
    """
    search = _Climb(objective, rough, starts, tolerance, trusted)
    while search.step():
        pass
    return search.peaks()


def distinct_peaks(
    function: Function, starts: np.ndarray, tolerance: float = 1e-7, rough: Objective | None = None
) -> Peaks:
    """The maxima of one function, best first. A search stops when it comes near a better one."""
    search = _Climb(_shared(function), rough, starts, tolerance)
    distinct = np.ones(len(starts), bool)
    while search.step():
        distinct = unrivalled(search.state.points, search.state.values, distinct)
        search.active = search.active[distinct[search.active]]
    return search.peaks().best_first(distinct)


def curvature_at(function: Function, point: np.ndarray) -> np.ndarray:
    """Minus the Hessian. Mirrored stencils cancel each other's first-order errors."""

    def along(*axes: np.ndarray) -> np.ndarray:
        points, each = np.array([point] * len(axes)), np.arange(len(axes))
        found = _on_stencils(_shared(function), points, np.array(axes, order="C"), each)
        return derivatives(found, len(point))[1].mean(axis=0)

    eigenvalues, axes = np.linalg.eigh(along(np.eye(len(point))))
    # Longer steps along the flat axes keep their small curvature clear of rounding.
    lengths = np.clip(30 / np.sqrt(np.abs(eigenvalues) + 1), 1, 10)
    return (axes / lengths) @ along(axes * lengths, -axes * lengths) @ (axes / lengths).T


def _shared(function: Function) -> Objective:
    return lambda points, _: function(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


class _Climb:
    def __init__(
        self,
        objective: Objective,
        rough: Objective | None,
        starts: np.ndarray,
        tolerance: float,
        trusted: float = 0.0,
    ) -> None:
        self.objective, self.rough, self.tolerances = objective, rough, (tolerance, trusted)
        self.state, self.active, self.count = State.at(starts), np.arange(len(starts)), 0

    def step(self) -> bool:
        """Move the unfinished problems, and say whether there were any."""
        state = self.state
        if not self.active.size or self.count == _MOST_STEPS:
            return False
        found = _on_stencils(self.rough or self.objective, state.points, state.axes, self.active)
        self.active, strides = propose(state, self.active, found, self.count, *self.tolerances)
        self.count += 1
        if self.active.size:
            advance(state, self.active, strides, self.objective(strides, self.active))
        return bool(self.active.size)

    def peaks(self) -> Peaks:
        points, values, axes, eigenvalues, *_ = self.state
        settled = np.ones(len(points), bool)
        settled[self.active] = False
        return Peaks(points, values, (axes * eigenvalues[:, None]) @ axes.mT, settled)


def _on_stencils(
    objective: Objective, points: np.ndarray, axes: np.ndarray, active: np.ndarray
) -> np.ndarray:
    found = objective(stencils(points, axes, active), active)
    return found if np.isfinite(found).all() else _without_cliffs(found, points.shape[1])


def size_of(stencils: np.ndarray) -> int:
    """The count of axes along which stencils (problems, points, dimensions) lie."""
    return (math.isqrt(8 * stencils.shape[1] + 1) - 3) // 2


def by_scores(terms: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A log-likelihood on whole stencils, from its terms (units, problems, points) on their axes.

    The steps along pairs of axes are most of a stencil. The mixed derivatives that they measure
    are about the covariances of the units' slopes (their *scores*), as in Fisher scoring.
    """
    size, found = terms.shape[2] // 2, np.einsum("u,ups->ps", counts, terms)
    centre, up, down = found[:, :1], found[:, 1 : 1 + size], found[:, 1 + size :]
    scores = (terms[..., 1 : 1 + size] - terms[..., 1 + size :]).transpose(1, 0, 2)
    mean = (up - down)[:, None] / counts.sum()
    covariance = ((scores.mT * counts) @ scores - counts.sum() * mean.mT * mean) / 4
    # Far from a peak they can exceed the measured curvatures, and must shrink to fit those.
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    shares = np.sqrt(np.clip((2 * centre - up - down) / (variances + 1e-300), 0, 1))
    first, second = _pairs(size)
    mixed = covariance[:, first, second] * shares[:, first] * shares[:, second]
    return np.hstack([found, up[:, first] + up[:, second] - centre - mixed])


def beside_flat_axes(found: np.ndarray) -> np.ndarray:
    """A mask of the stencils' steps along pairs of axes, one of which has little curvature."""
    size, needed = size_of(found), np.zeros(found.shape, bool)
    is_steep = np.diagonal(derivatives(found, size)[1], axis1=1, axis2=2) > _FLAT
    needed[:, 1 + 2 * size :] = ~np.logical_and(*(is_steep[:, each] for each in _pairs(size)))
    return needed


@cache
def _pairs(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size, 1)


def _without_cliffs(found: np.ndarray, size: int) -> np.ndarray:
    """A stencil's values, with stand-ins for impossible points that lead no search towards them."""
    known = np.where(np.isfinite(found) & np.isfinite(found[:, :1]), found, np.nan)
    centre, up, down, pairs = np.split(known, [1, 1 + size, 1 + 2 * size], axis=1)
    centre, (first, second) = np.nan_to_num(centre, nan=_IMPOSSIBLE), _pairs(size)
    up, down = (
        np.where(np.isnan(own), np.fmin(centre, np.fmin(other, 2 * centre - other)), own)
        for own, other in ((up, down), (down, up))
    )
    pairs = np.where(np.isnan(pairs), up[:, first] + up[:, second] - centre, pairs)
    return np.hstack([centre, up, down, pairs])

"""Maximum likelihood: many starts, a check of the limits, and maxima of reweighted trials."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynobs.inference import newton, quasi_newton
from dynobs.inference.coordinates import Angles
from dynobs.inference.newton import Peaks
from dynobs.inference.starts import explore
from dynobs.inference.surface import Surface, possible
from dynobs.models import Likelihood

VAGUE = 3.0  # a standard error, in prior SDs, at which the data barely limit a parameter
_NEGLIGIBLE = 1e-5  # a difference of log-likelihoods
_ABSURD = 8.0  # prior SDs from the prior's median
_HANDICAP = 20.0  # in log-likelihood; spurious peaks gained up to 10 in simulated sessions
_LEAST_CURVATURE = 1e-4  # that of an SD a hundred times the prior's


class Maximum(NamedTuple):
    values: np.ndarray
    log_likelihood: float
    settled: bool
    peaks: np.ndarray  # the values (n, free) at this peak, and then at the others that were found


class Search(Surface):
    """One subject's log-likelihood, in `Angles`."""

    def __init__(self, likelihood: Likelihood, angles: Angles | None = None) -> None:
        super().__init__(likelihood)
        self.angles = angles or Angles.of(likelihood.space)
        self._curvatures: dict[bytes, np.ndarray] = {}

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.angles.values(points)

    def points(self, values: np.ndarray) -> np.ndarray:
        return self.angles.points(values)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.fmax(self.likelihood.total(self.values(points)), -np.inf)

    def gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        values = self.values(point)
        total, gradient = possible(*self.likelihood.gradient(values))
        return total, gradient * self.angles.slope(point, values)

    def merit(self, points: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The log-likelihoods of peaks, less a handicap for those with absurdly large weights.

        Given a lapse, huge weights can make a step that sorts a few more trials by chance. Such
        a peak is spurious, so an ordinary one is preferred unless it is far lower.
        """
        weights = [not (each.is_scale or each.is_place) for each in self.likelihood.space.free]
        apart = np.abs(points - self._usual)[:, weights]
        return totals - _HANDICAP * (apart > _ABSURD).any(axis=1)

    @cached_property
    def _usual(self) -> np.ndarray:
        return self.points(self.likelihood.space.quantiles([0.5]))

    def curvature_of(self, maximum: Maximum) -> np.ndarray:
        """Minus the Hessian at a maximum, which is measured only once."""
        key, point = maximum.values.tobytes(), self.points(maximum.values)
        if key not in self._curvatures:
            self._curvatures[key] = self.curvature(point) if point.size else np.empty((0, 0))
        return self._curvatures[key]

    def reweighted(self, start: np.ndarray, counts: np.ndarray) -> Peaks:
        """The peak nearest to the values `start`, for each column of counts (units, n)."""
        rows, point = np.ascontiguousarray(counts.T, float), self.points(start)
        if self.is_large:
            searches = (Search(_with_counts(self.likelihood, own), self.angles) for own in rows)
            return Peaks.joined(search.peaks(point[None], 1e-5) for search in searches)

        def objective(points: np.ndarray, problems: np.ndarray) -> np.ndarray:
            each, values = self.likelihood.map_blocks, self.values(points)
            if (points == points[0]).all():  # the first step, which all problems share
                own = rows[problems]
                sums = each(lambda _, terms: np.einsum("pu,us->ps", own, terms), values[0])
                return np.hstack(list(sums))
            owner = np.repeat(problems, points.shape[1])
            sums = each(
                lambda block, terms: np.einsum("su,us->s", rows[owner[block]], terms),
                values.reshape(len(owner), -1),
            )
            return np.concatenate(list(sums)).reshape(points.shape[:2])

        return newton.climb(objective, np.tile(point, (len(rows), 1)))

    def holding(
        self, starts: np.ndarray, held: np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rough maxima and their values, with coordinate `held[i]` kept as it is in start i.

        `curvature` is that of the overall maximum, and shapes the moves.
        """
        size = starts.shape[1]
        if size == 1:
            return starts, self(starts)
        if self.is_large:
            return self._holding_by_gradients(starts, held, quasi_newton.whitening(curvature))
        others = np.arange(size - 1) + (np.arange(size - 1) >= held[:, None])
        axes = np.linalg.eigh(curvature[others[:, :, None], others[:, None]])[1]
        bases = axes.mT @ np.eye(size)[others]

        def objective(moves: np.ndarray, problems: np.ndarray) -> np.ndarray:
            points = starts[problems, None] + moves @ bases[problems]
            return self(points.reshape(-1, size)).reshape(moves.shape[:2])

        def rough(moves: np.ndarray, problems: np.ndarray) -> np.ndarray:
            return self.along_ridges(starts[problems, None] + moves @ bases[problems])

        quicker = rough if self.has_scores else None
        found = newton.climb(objective, np.zeros(others.shape), 2e-3, 0.05, quicker)
        return starts + (found.points[:, None] @ bases)[:, 0], found.values

    def _holding_by_gradients(
        self, starts: np.ndarray, held: np.ndarray, axes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        points, values = starts.copy(), np.empty(len(starts))
        inner = self.angles.limit - 0.02  # a limit is level, so a search could never leave it
        for number, (start, index) in enumerate(zip(starts, held, strict=True)):
            along = axes[index] / np.linalg.norm(axes[index])
            across = axes - np.outer(axes @ along, along)
            first = np.where(np.arange(len(start)) == index, start, np.clip(start, -inner, inner))
            points[number], values[number] = quasi_newton.ascend(self.gradient, first, across, 0.02)
        return points, values


def _with_counts(likelihood: Likelihood, counts: np.ndarray) -> Likelihood:
    """The likelihood whose units have these counts. One row of each unit carries its weight."""
    units, rows = np.unique(likelihood.units, return_index=True)
    weights = np.zeros(len(likelihood.units))
    weights[rows[units >= 0]] = counts[units[units >= 0]]
    return replace(likelihood, weights=weights)


def standard_errors(curvatures: np.ndarray) -> np.ndarray:
    """Those of the points (..., free), from minus the Hessians at their maxima."""
    eigenvalues, axes = np.linalg.eigh(curvatures)
    variances = 1 / np.maximum(eigenvalues, _LEAST_CURVATURE)
    return np.sqrt((axes**2 * variances[..., None, :]).sum(axis=-1))


def maximise(likelihood: Likelihood, starts: int | np.ndarray) -> Maximum:
    """The highest peak found from a count of starts, or from given ones (n, free)."""
    space, settled = likelihood.space, True
    quick = likelihood.maximise(likelihood.counts[:, None]) if space.names else None
    values = quick.values if quick else None if space.names else np.empty((1, 0))
    if values is not None and not isinstance(starts, int):  # a start may beat the short cut
        totals = likelihood.total(np.vstack([values, starts]))
        values = None if (totals > totals[0] + _NEGLIGIBLE).any() else values
    if values is None:
        search = Search(likelihood)
        if isinstance(starts, int):
            rough = explore(search, starts)
            merit = search.merit(rough.points, rough.values)
            close = (merit >= merit.max() - 1) & (np.argsort(np.argsort(-merit)) < 3)
            close[0] = True
            points, others = rough.points[close], rough.points[~close]
        else:
            points, others = search.points(starts), starts[:0]
        peaks = search.peaks(points)
        order = np.argsort(-search.merit(peaks.points, peaks.values), kind="stable")
        values = search.values(np.vstack([peaks.points[order], others]))
        settled = bool(peaks.settled[order[0]])
        values[0] = _onto_limits(search, values[0])
    return Maximum(values[0], float(likelihood.total(values[:1])[0]), settled, values)


def _losses_at_limits(search: Search, values: np.ndarray) -> np.ndarray:
    """The log-likelihood lost (2, free) by moving each parameter alone to each of its limits.

    Limits can be slow to score, so a move stops early if its first stretch already costs much.
    """
    angles, total, alone = search.angles, search.likelihood.total, np.eye(len(values), dtype=bool)
    ends = angles.interval(values, 0.3), np.array([angles.lower, angles.upper])
    near, far = (np.where(alone, each[:, None], values) for each in ends)
    found = total(np.vstack([values, *near]))
    with np.errstate(invalid="ignore"):  # if no point is possible, every loss is NaN
        losses = (found[0] - found[1:]).reshape(2, -1)
    cheap = losses < 0.01
    losses[cheap] = found[0] - total(far[cheap])
    return losses


def _onto_limits(search: Search, values: np.ndarray) -> np.ndarray:
    """Finish a search that was creeping towards a limit."""
    limits, total = np.array([search.angles.lower, search.angles.upper]), search.likelihood.total
    for _ in range(len(values)):
        free_move = _losses_at_limits(search, values) < _NEGLIGIBLE
        sides, indices = np.nonzero(free_move & ~free_move[::-1] & (values != limits).all(axis=0))
        if not indices.size:
            break
        # Two moves may interact, so they are taken together only if that costs nothing either.
        options = np.array([values, values, values])
        options[1, indices] = limits[sides, indices]
        options[2, indices[0]] = limits[sides[0], indices[0]]
        together = indices.size > 1 and np.subtract(*total(options[:2])) < _NEGLIGIBLE
        values = options[1 if together else 2]
    return values


def without_effect(search: Search, values: np.ndarray) -> np.ndarray:
    """The parameters that change nothing at this point, from one limit to the other."""
    return (np.abs(_losses_at_limits(search, values)) < _NEGLIGIBLE).all(axis=0)

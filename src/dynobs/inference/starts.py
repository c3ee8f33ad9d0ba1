"""Where searches begin, so that between them they find the best peak."""

from collections.abc import Callable

import numpy as np

from dynobs.inference.newton import Peaks
from dynobs.inference.surface import ROUGH, Surface
from dynobs.parameters import Space
from dynobs.parameters.constraints import bare
from dynobs.streams import stream

_SCREENED = 8  # draws from the priors, of which each start is the best
_WITHIN_REACH = 15.0  # an edge that is lower than the best peak by more hides no better one
_SCANNED = [0.001, 0.03, 0.2, 0.5, 0.8, 0.97, 0.999]  # quantiles of the priors
_MOST_SCANS = 6
_SCATTERED, _KEPT = 500, 3  # for each start: the points that are scored, and those searched from
_APART, _NUDGE = 0.5, 0.05  # in prior SDs


def explore(surface: Surface, n_starts: int) -> Peaks:
    """The peaks, roughly and best first. Where there may be several, there are more starts."""
    likelihood = surface.likelihood

    def starts(n: int) -> np.ndarray:
        found = screened_starts(likelihood.space, lambda v: surface(surface.points(v)), n)
        return surface.points(found)

    peaks = surface.peaks(starts(n_starts), ROUGH)
    if surface.is_large:
        return _scanned(surface, peaks)
    more = np.vstack([_near_edges(surface, peaks), scattered(surface, peaks, n_starts, _NUDGE)])
    if likelihood.rugged or not peaks.values[-1] > peaks.values[0] - 0.1:
        more = np.vstack([more, starts(5 * n_starts)])
    return with_more_starts(surface, peaks, more)


def with_more_starts(surface: Surface, peaks: Peaks, starts: np.ndarray) -> Peaks:
    """The known peaks, together with any that these further starts reach."""
    return surface.peaks(np.vstack([peaks.points, starts]), ROUGH) if len(starts) else peaks


def _near_edges(surface: Surface, peaks: Peaks) -> np.ndarray:
    """The best peak with one bounded parameter near its far end, where a narrow peak can hide."""
    space, best = surface.likelihood.space, surface.values(peaks.points[0])
    moved = [
        np.where(np.arange(len(best)) == index, end, best)
        for index, record in enumerate(space.free)
        for end in np.interp([0.001, 0.999], [0, 1], record.limits)
        if np.isfinite(record.support[1]) and abs(end - best[index]) > 0.02 * np.ptp(record.limits)
    ]
    points = surface.points(np.reshape(moved, (-1, len(best))))
    return points[surface(points) > peaks.values[0] - _WITHIN_REACH]


def scattered(surface: Surface, peaks: Peaks, n_starts: int, nudge: float = 0.0) -> np.ndarray:
    """The best peak with its erratic parameters anywhere in their range: the best such points.

    With a `nudge`, a point counts as its lowest neighbour does. That passes over spikes, which fit
    a few trials by mere chance and make bad estimates.
    """
    space, erratic = surface.likelihood.space, surface.likelihood.erratic
    moved = np.array([bare(name) in erratic for name in space.names])
    if not moved.any():
        return peaks.points[:0]
    shape = _SCATTERED * n_starts, len(moved)
    drawn = stream(0, "starts").uniform(space.lower, space.upper, shape)
    points, kept = np.where(moved, surface.points(drawn), peaks.points[0]), list[np.ndarray]()
    steps = nudge * np.eye(len(moved))[moved]
    around = [*steps, *-steps] if nudge else [0.0]
    lowest = np.min([surface(points + step) for step in around], axis=0)
    points = points[np.argsort(-lowest, kind="stable")]
    while len(points) and len(kept) < _KEPT * n_starts:
        kept.append(points[0])
        points = points[np.abs(points - points[0]).max(axis=1) > _APART]
    return np.array(kept)


def _scanned(surface: Surface, peaks: Peaks) -> Peaks:
    """Among many parameters, no random start is good for all. So each is also moved alone."""
    tried = surface.points(surface.likelihood.space.quantiles(_SCANNED))
    size = tried.shape[1]
    for _ in range(_MOST_SCANS):
        best = peaks.points[0]
        moved = np.where(np.eye(size, dtype=bool), tried[:, None], best)
        gains = surface(np.concatenate(moved)).reshape(-1, size) - peaks.values[0]
        if not gains.max() > 0.01:
            break
        together = np.where(gains.max(axis=0) > 0.01, tried[gains.argmax(0), range(size)], best)
        options = np.array([together, np.concatenate(moved)[gains.argmax()]])
        peaks = Peaks.joined([surface.peaks(options[[surface(options).argmax()]], ROUGH), peaks])
    return peaks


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

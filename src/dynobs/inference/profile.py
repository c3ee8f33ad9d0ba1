"""Profile-likelihood intervals.

A parameter's profile is the highest log-likelihood at each of its values, with the others free.
Its *score* is z = √(2 × the drop from the maximum), and an interval holds the values whose score
is within the level's normal quantile. Each profile is followed outwards to either side, and all
of them take their next step in one batch.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dynobs.inference.ml import Maximum, Search, maximise
from dynobs.inference.quasi_newton import whitening

SCORES = ndtri(0.5 + np.array([0.01, 0.38, 0.68, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999]) / 2)
# The scores at which a profile is measured, and how near to each it must come.
_TARGETS = ((1.0, 0.3), (1.96, 0.08), (2.58, 0.25), (3.3, 0.35))
_MOST_TRIES = 12  # for each target
_FINEST = 0.01  # of the distance from the maximum: a jump is placed no more closely
_MOST_GROWTH = 3.0  # of one step over the last
_MOST_PASSES, _MOST_RESTARTS = 3, 16
_HIGHER = 0.01  # in log-likelihood: a smaller gain over the maximum changes no conclusion
_WEAK = 0.5  # a standard error, in prior SDs
_DISTANT = 1.0  # in prior SDs
_PROMISING = 8.0  # the drop in log-likelihood within which a start is worth a search


class _Node(NamedTuple):
    point: np.ndarray
    score: float


class _Side:
    """One parameter's profile in one direction. Its nodes are in order, outwards."""

    def __init__(self, index: int, sign: int, origin: _Node, survey: "_Survey") -> None:
        self.index, self.sign, self.nodes = index, sign, [origin]
        self._wald = sign * survey.walds[index]  # the move that should add 1 to the score
        self._centre, self._end = sign * survey.points[0, index], survey.limit[index]

    def place(self, node: _Node) -> float:
        return self.sign * float(node.point[self.index])

    def walk(self) -> Generator[np.ndarray, _Node, None]:
        """Yield each point from which to maximise, and take in the maximum."""
        longest = np.inf
        for target, near in _TARGETS:
            for _ in range(_MOST_TRIES):
                last = self._last_within(target)
                inner, outer = self.nodes[last or 0], self.nodes[(last or 0) + 1 :][:1]
                if last is None or any(abs(n.score - target) < near for n in [inner, *outer]):
                    break
                if outer and self._span(inner) > (1 - _FINEST) * self._span(outer[0]):
                    break  # the profile jumps here
                if self.place(inner) > self._end - 1e-6:
                    return
                move = self._move(last, target, longest)
                node = yield inner.point + move
                length = abs(move[self.index])
                if outer or node.score < target + 1:
                    self.nodes.insert(last + 1, node)
                    longest *= 1.5
                elif length > _FINEST * self._span(inner):
                    # So long a step may have lost the ridge, and its score cannot be trusted.
                    share = (target - inner.score) / (node.score - inner.score)
                    longest = length * min(max(share, 0.25), 0.5)
                else:
                    self.nodes.append(node)

    def _span(self, node: _Node) -> float:
        return self.place(node) - self._centre

    def _last_within(self, score: float) -> int | None:
        return max((n for n, node in enumerate(self.nodes) if node.score <= score), default=None)

    def _move(self, last: int, target: float, longest: float) -> np.ndarray:
        """The secant step from a node to the target."""
        inner = self.nodes[last]
        if last + 1 < len(self.nodes):
            outer = self.nodes[last + 1]
            share = (target - inner.score) / (outer.score - inner.score)
            return min(max(share, 0.15), 0.85) * (outer.point - inner.point)
        if last:
            before = self.nodes[last - 1]
            share = (target - inner.score) / max(inner.score - before.score, 1e-9)
            move = min(share, _MOST_GROWTH) * (inner.point - before.point)
        else:
            move = (target - inner.score) * self._wald
        length = abs(move[self.index])
        return move * min(1.0, min(longest, self._end - self.place(inner)) / max(length, 1e-300))

    def reach(self, scores: np.ndarray) -> np.ndarray:
        """The furthest place within each score, or −∞ if there is none."""
        own = np.minimum.accumulate([node.score for node in self.nodes[::-1]])[::-1]
        places = [self.place(node) for node in self.nodes]
        found = np.interp(scores, own, places, left=-np.inf)
        if len(own) > 1 and own[-1] > own[-2]:
            slope = (places[-1] - places[-2]) / (own[-1] - own[-2])
            found += slope * np.maximum(scores - own[-1], 0)
        return np.minimum(found, self._end)


def profile_ends(
    search: Search,
    maximum: Maximum,
    wanted: np.ndarray,
    restarts: int = _MOST_RESTARTS,
    earlier: "_Survey | None" = None,
) -> tuple[Maximum, np.ndarray]:
    """The maximum, and the values (2, scores, free) that end the intervals at each of `SCORES`.

    The ends are NaN unless a parameter is `wanted`. As soon as a profile meets a higher point than
    the maximum, the maximum is sought again from there. The `earlier` points still count.
    """
    survey = _Survey(search, maximum)
    if earlier:
        survey.remember(earlier.points, earlier.totals)
    for _ in survey.steps(wanted):
        if restarts and (better := survey.better_maximum()):
            maximum = better._replace(peaks=np.vstack([better.peaks, maximum.peaks]))
            return profile_ends(search, maximum, wanted, restarts - 1, survey)
    return maximum, np.where(wanted, search.values(survey.ends()), np.nan)


def has_rivals(search: Search, maximum: Maximum) -> bool:
    """Whether a lower peak is nearly as high. A still higher one then often hides nearby."""
    drops = maximum.log_likelihood - search.likelihood.total(maximum.peaks[1:])
    return bool(((drops > _HIGHER) & (drops < SCORES[-1] ** 2 / 2)).any())


class _Survey:
    """The sides that have been followed, and every point that was met, with its log-likelihood."""

    def __init__(self, search: Search, maximum: Maximum) -> None:
        self.search, self.top = search, maximum.log_likelihood
        self.limit, self.points = search.angles.limit, search.points(maximum.peaks)
        self.totals, self.sides = search(self.points), list[_Side]()
        self.curvature = search.curvature_of(maximum)
        axes = whitening(self.curvature)
        errors = np.linalg.norm(axes, axis=1)
        self.walds = axes @ axes.T / errors[:, None]
        self.is_irregular = errors.max() > _WEAK or (self.scores(self.totals[1:]) < 3).any()
        self._tried = -np.inf  # the merit of the last start of `better_maximum`

    def steps(self, wanted: np.ndarray) -> Iterator[None]:
        """Follow the profiles, and pause after each batch of new points."""
        origins = {(k, sign): 0 for k in np.flatnonzero(wanted).tolist() for sign in (-1, 1)}
        for number in range(_MOST_PASSES):
            yield from self.follow(origins)
            if number == 0 and self.is_irregular and not self.search.is_large:
                self.try_other_ridges()
                yield
            if not (origins := self.overtaken(wanted)):
                return

    def better_maximum(self) -> Maximum | None:
        """The peak above the best point that was met, if it beats the maximum."""
        search, merit = self.search, self.search.merit(self.points, self.totals)
        if merit.max() <= max(merit[0], self._tried) + _HIGHER:
            return None
        self._tried = merit.max()
        found = maximise(search.likelihood, search.values(self.points[[merit.argmax()]]))
        own = search.merit(search.points(found.peaks[:1]), np.array([found.log_likelihood]))
        return found if own[0] > merit[0] else None

    def scores(self, totals: np.ndarray) -> np.ndarray:
        return np.sqrt(2 * np.clip(self.top - totals, 0, 1e6))

    def follow(self, origins: dict[tuple[int, int], int]) -> Iterator[None]:
        """Follow a side for each (parameter, sign), from the point that it names.

        Sides that rise above every known point go on alone. They climb a bent ridge better than
        Newton's method does, and a new maximum would make the other sides' work useless.
        """
        scores, starts, walks, rising = self.scores(self.totals), {}, {}, list[_Side]()
        for (index, sign), number in origins.items():
            origin = _Node(self.points[number], scores[number])
            side = _Side(index, sign, origin, self)
            self.sides.append(side)
            walks[side] = side.walk()
            with suppress(StopIteration):
                starts[side] = next(walks[side])
        while starts:
            going, best = rising or list(starts), self.totals.max()
            nodes = self._maximise([starts.pop(k) for k in going], [k.index for k in going])
            for side, node in zip(going, nodes, strict=True):
                with suppress(StopIteration):
                    starts[side] = walks[side].send(node)
            higher = self.totals[-len(going) :] > best + _HIGHER
            if not (rising := [side for side in compress(going, higher) if side in starts]):
                yield

    def _maximise(self, starts: list[np.ndarray], held: list[int]) -> list[_Node]:
        first = np.clip(starts, -self.limit, self.limit)
        points, totals = self.search.holding(first, np.array(held), self.curvature)
        points, suspect = self.search.angles.folded(points), totals > self.top + _HIGHER
        totals[suspect] = self.search(points[suspect])  # a last step is taken on trust
        self.remember(points, totals)
        return list(map(_Node, points, self.scores(totals).tolist()))

    def remember(self, points: np.ndarray, totals: np.ndarray) -> None:
        self.points, self.totals = np.vstack([self.points, points]), np.r_[self.totals, totals]

    def try_other_ridges(self) -> None:
        """At the ends of the 95% intervals, maximise again from distant points that fit well."""
        pool = self.points[self.scores(self.totals) < SCORES[-1]]
        starts, held = [], []
        for side in self.sides:
            end = min(side.nodes, key=lambda node: abs(node.score - 1.96))
            moved = np.where(np.arange(len(end.point)) == side.index, end.point, pool)
            moved = moved[np.abs(moved - end.point).max(axis=1) > _DISTANT]
            if len(moved) and side.place(end) < self.limit[side.index] - 1e-6:
                totals = self.search(moved)
                if totals.max() > self.top - _PROMISING:
                    starts.append(moved[totals.argmax()])
                    held.append(side.index)
        if starts:
            self._maximise(starts, held)

    def overtaken(self, wanted: np.ndarray) -> dict[tuple[int, int], int]:
        """New origins, where another peak or profile has reached further than a side did."""
        scores = self.scores(self.totals)
        beyond = np.array([-self.points, self.points]) > self._reach(scores + 0.15) + 1e-3
        beyond &= (scores < SCORES[-1])[:, None] & wanted
        return {
            (index, 2 * up - 1): int(np.where(beyond[up, :, index], scores, np.inf).argmin())
            for up, index in np.argwhere(beyond.any(axis=1)).tolist()
        }

    def ends(self) -> np.ndarray:
        """The lowest and highest points (2, scores, free) within each of `SCORES`."""
        places, scores = np.array([-self.points, self.points]), self.scores(self.totals)
        met = [places[:, scores <= each].max(axis=1, initial=-np.inf) for each in SCORES]
        return np.maximum(self._reach(SCORES), np.stack(met, axis=1)) * [[[-1]], [[1]]]

    def _reach(self, scores: np.ndarray) -> np.ndarray:
        """The furthest places (2, scores, free) of any side, downwards and upwards."""
        found = np.tile(-self.limit, (2, len(scores), 1))
        for side in self.sides:
            own = found[int(side.sign > 0), :, side.index]
            np.maximum(own, side.reach(scores), out=own)
        return found

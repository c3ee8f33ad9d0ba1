"""The Bayesian decision rule: from a belief to the threshold on the measurement.

The threshold is the measurement at which the two sides are equally probable. A belief weighs
some *components*, each of which is a known distribution of the stimulus. It is a vector of
weights that sum to 1, or, with two components, the weight of the second.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from dynobs.models.graph import Graph, Quantity
from dynobs.models.loops import item
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, broadcast, maximum, value_of, where
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import exp, log, rough_exp

_NEVER = 1e-200  # stands for a probability of 0, so that every threshold is finite
_FAR = 1e300
_CLOSE = 5e-3  # a last change in the log odds; the error is well below its fourth power


class Sides(NamedTuple):
    """Levels as kernels take them: the first `n_down` speak for the negative side."""

    levels: np.ndarray
    weights: np.ndarray  # (levels, components)
    n_down: int
    gap: float  # the two sides' mean levels differ by at least this


class Levels(NamedTuple):
    """Discrete stimuli. `sides` (components, levels) is P(level, positive) − P(level, negative)."""

    levels: np.ndarray
    sides: np.ndarray

    @property
    def p_positive(self) -> np.ndarray:
        """Each component's probability of the positive side."""
        return (1 + self.sides.sum(axis=1)) / 2

    def threshold(self, graph: Graph, belief: Quantity, sigma: Quantity) -> Quantity:
        """The threshold of an observer who assumes the noise `sigma`."""
        return graph.apply(level_threshold, constants=self.by_side(), belief=belief, sigma=sigma)

    def by_side(self) -> Sides:
        """A level of 0 stands on each side that it can favour."""
        zero = self.levels == 0
        down = (self.levels < 0) | (zero & (self.sides < 0).any(axis=0))
        up = (self.levels > 0) | (zero & (self.sides > 0).any(axis=0))
        return Sides(
            np.r_[self.levels[down], self.levels[up]],
            np.vstack([-self.sides[:, down].T, self.sides[:, up].T]).copy(),
            int(down.sum()),
            float(np.abs(self.levels[~zero]).min()),
        )


class Gaussians(NamedTuple):
    """Two normal categories at ±`mean` with SD `sd`, both given for each row."""

    mean: np.ndarray
    sd: np.ndarray
    p_positive: np.ndarray

    def threshold(self, graph: Graph, belief: Quantity, sigma: Quantity) -> Quantity:
        chance = positive_side(graph, belief, self.p_positive)
        return graph.apply(_gaussian_threshold, p=chance, sigma=sigma, mean=self.mean, sd=self.sd)


def positive_side(graph: Graph, belief: Quantity, p_positive: np.ndarray) -> Quantity:
    """The believed probability of the positive side."""
    if not belief.length:
        return belief
    return graph.apply(_expected, constants=p_positive.reshape(1, -1).copy(), belief=belief)


@inline
def _expected(belief: Any, chances: np.ndarray) -> Lanes:
    return _mixture(belief, chances, 0)


@inline
def log_odds_of(p: Lanes) -> Lanes:
    return log(maximum(p, _NEVER) / maximum(1.0 - p, _NEVER))


@inline
def _gaussian_threshold(p: Lanes, sigma: Lanes, mean: Lanes, sd: Lanes) -> Lanes:
    """c = −(sd² + σ²)·logit(p)/(2·mean) (Norton et al. 2019)."""
    return -(sd * sd + sigma * sigma) * log_odds_of(p) / (2.0 * mean)


def _mixture(belief: Any, table: np.ndarray, row: int) -> Lanes:
    """A row of `table` (rows, components), weighted by the belief."""


@overload(_mixture, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _mixture_by_type(belief: Any, table: Any, row: Any) -> Any:
    def of_many(belief: Any, table: np.ndarray, row: int) -> Lanes:
        found = table[row, 0] * item(belief, 0)
        for component in range(1, table.shape[1]):
            found += table[row, component] * item(belief, component)
        return found

    def of_two(belief: Any, table: np.ndarray, row: int) -> Lanes:
        return table[row, 0] * (1.0 - belief) + table[row, 1] * belief

    return of_many if isinstance(belief, types.BaseTuple) else of_two


@inline
def _one_side(
    y: Lanes, precision: Lanes, belief: Any, sides: Sides, start: int, stop: int, rough: bool
) -> Any:
    """A side's posterior mass, as mass·exp(top·precision), and three cumulants of its levels."""
    top, levels = broadcast(-_FAR), sides.levels
    for k in range(start, stop):
        top = maximum(top, y * levels[k] - 0.5 * levels[k] * levels[k])
    mass, first, second, third = broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for k in range(start, stop):
        level, prior = levels[k], maximum(_mixture(belief, sides.weights, k), _NEVER)
        exponent = (y * level - 0.5 * level * level - top) * precision
        part = prior * (rough_exp(exponent) if rough else exp(exponent))
        mass, plain = mass + part, value_of(part)
        first, second = first + plain * level, second + plain * (level * level)
        third += plain * (level * level * level)
    per_mass = 1.0 / value_of(mass)
    mean = first * per_mass
    variance = second * per_mass - mean * mean
    return mass, top, mean, variance, third * per_mass - mean * (3.0 * variance + mean * mean)


@inline
def log_odds(y: Lanes, precision: Lanes, belief: Any, sides: Sides, rough: bool) -> Any:
    """The log odds of the positive side after measuring y, and three derivatives by y·precision."""
    down = _one_side(y, precision, belief, sides, 0, sides.n_down, rough)
    up = _one_side(y, precision, belief, sides, sides.n_down, len(sides.levels), rough)
    odds = log(up[0] / down[0]) + (up[1] - down[1]) * precision
    return odds, maximum(up[2] - down[2], sides.gap), up[3] - down[3], up[4] - down[4]


class _EvenOdds(NamedTuple):
    belief: Any
    sides: Sides
    precision: Lanes
    variance: Lanes


@implements(newton_step, _EvenOdds)
def _householder_step(problem: Any, y: Lanes, count: int) -> Step:
    """Newton's step, corrected to the fourth order but by no more than a factor of two.

    With a `count` below 0 it is a rough one, to start the search.
    """
    levels, variance = problem.sides.levels, value_of(problem.variance)
    odds, slope, bend, twist = log_odds(
        y, problem.precision, problem.belief, problem.sides, count < 0
    )
    square, curving = slope * slope, value_of(odds) * bend
    above = square - 0.5 * curving
    below = slope * (square - curving) + value_of(odds) * value_of(odds) * twist * (1 / 6)
    is_tame = (above * slope < 2.0 * below) & (below < 2.0 * above * slope)
    step = odds * (variance * where(is_tame, above, 1.0) / where(is_tame, below, slope))
    return Step(odds, step, abs(step) > variance * (_CLOSE / (levels[-1] - levels[0])), None)


@inline
def level_threshold(belief: Any, sigma: Lanes, sides: Sides) -> Lanes:
    """The root of `log_odds`, which rises."""
    problem = _EvenOdds(belief, sides, 1.0 / (sigma * sigma), sigma * sigma)
    start = -newton_step(problem, broadcast(0.0), -1).size
    y, step = find_root(problem, start, broadcast(-_FAR), broadcast(_FAR))
    return y - step.size

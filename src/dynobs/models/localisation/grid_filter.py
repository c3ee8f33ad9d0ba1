"""The Bayesian learner's model, solved on a grid of θ, the dots' log precision.

At each point of the grid the light's reliability is known, so `rule` applies. With the source's
prior precision ρ and the squared distance D of the light from that prior's mean, the light has
the likelihood √c exp(−cD/2), where c = ρk and k is the pull. The pull and the odds of a common
cause are sums of these over the grid.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from dynobs.models.localisation.rule import (
    MOST_STEPS,
    NOISE,
    PRECISION,
    PRIOR_ODDS,
    PRIOR_PRECISION,
    SHRINK,
    KnownReliability,
    assess,
    bracketed,
    crossing,
    rough_crossing,
    rule_at,
)
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter, store_at
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
    where,
)
from dynobs.numerics.special import exp, log, logistic

# Floors, far below any mass that a cloud can revive, keep clear of slow subnormal numbers.
_NOTHING, DEEPEST, _MOST_EXPONENT = 1e-250, 575.0, 200.0
# A point takes part in the decision above these masses. A wide gap favours the low precisions.
_FAINT_BELOW, _FAINT_ABOVE = 1e-25, 1e-12
_RELIABILITY, _OFFSET, _PEAK = range(3)


class Grid(NamedTuple):
    theta: np.ndarray
    precision: np.ndarray  # exp(θ)
    visual: np.ndarray
    variance: np.ndarray
    n_dots: np.ndarray


class Gridded(NamedTuple):
    """The filter's result for `WIDTH` sets."""

    grid: Grid
    windows: np.ndarray  # (rows, 2): the points that matter
    weights: np.ndarray  # (rows, points, sets): the belief once the dots' spread is seen
    facts: np.ndarray  # (rows, 3, sets)
    posterior: np.ndarray  # (rows, points): the first set's belief after each row


class _Branch(NamedTuple):
    beliefs: Gridded
    row: int
    precision: Lanes  # ρ
    offset: Lanes  # from the branch's log evidence to the log-odds


@inline
def _usual_pull(branch: _Branch) -> Lanes:
    reliability = parameter(branch.beliefs.facts, branch.row, _RELIABILITY, 0)
    return reliability / (branch.precision + reliability)


@inline
def _weigh(
    branch: _Branch, square: Lanes, first: int, stop: int, parts: np.ndarray, keeping: bool
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The pull's mean and variance, the log-odds, and the sum of the points' `parts`."""
    grid, row = branch.beliefs.grid, branch.row
    rate, usual = 0.5 * branch.precision * square, _usual_pull(branch)
    share = grid.n_dots[row] / (grid.n_dots[row] + 1)
    mass = linear = squared = broadcast(0.0)
    for point in range(first, stop):
        reliability = share * grid.precision[point]
        pull = reliability / (branch.precision + reliability)
        fit = exp(maximum(-_MOST_EXPONENT, minimum(_MOST_EXPONENT, rate * (usual - pull))))
        part = parameter(branch.beliefs.weights, row, point, 0) * sqrt(pull) * fit
        mass, linear, squared = mass + part, linear + part * pull, squared + part * pull * pull
        if keeping:
            store_at(parts, 0, point, 0, part)
    mean, evidence = linear / mass, log(mass * sqrt(branch.precision)) - rate * usual
    return mean, squared / mass - mean * mean, branch.offset + evidence, mass


@inline
def _in_window(branch: _Branch, square: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    windows, row = branch.beliefs.windows, branch.row
    return _weigh(branch, square, windows[row, 0], windows[row, 1], branch.beliefs.weights, False)


@inline
def _see_spread(
    beliefs: Gridded, row: int, start: bool, last: np.ndarray, walk: np.ndarray, cell: int
) -> None:
    """Let the last belief drift, and weigh it by the likelihood of the dots' spread."""
    grid, weights = beliefs.grid, beliefs.weights
    size, own, half = len(grid.theta), -np.log(grid.variance[row]), (grid.n_dots[row] - 1) / 2
    reach, top = walk.shape[1] - 2, broadcast(-1e300)
    for point in range(size):
        apart, prior = grid.theta[point] - own, broadcast(_NOTHING)
        if start:
            prior = exp(-0.5 * apart * apart / (1.0 + parameter(walk, cell, reach + 1, 0)))
        for other in range(max(0, point - reach), 0 if start else min(size, point + reach + 1)):
            prior += parameter(walk, cell, abs(point - other), 0) * parameter(last, 0, other, 0)
        height = log(prior) + half * (apart - grid.variance[row] * grid.precision[point])
        store_at(weights, row, point, 0, height)
        top = maximum(top, height)
    mass = precision = broadcast(0.0)
    for point in range(size):
        weight = exp(maximum(parameter(weights, row, point, 0) - top, -DEEPEST))
        store_at(weights, row, point, 0, weight)
        mass, precision = mass + weight, precision + weight * grid.precision[point]
    first, stop, per_mass = size, 0, 1.0 / mass
    for point in range(size):
        weight = parameter(weights, row, point, 0) * per_mass
        store_at(weights, row, point, 0, weight)
        first = min(first, point) if any_lane(weight > _FAINT_BELOW) else first
        stop = point + 1 if any_lane(weight > _FAINT_ABOVE) else stop
    beliefs.windows[row, 0], beliefs.windows[row, 1] = first, stop
    share = grid.n_dots[row] / (grid.n_dots[row] + 1)
    store_at(beliefs.facts, row, _RELIABILITY, 0, share * precision * per_mass)


@inline
def _add(belief: np.ndarray, kept: Lanes, parts: np.ndarray, gain: Lanes) -> None:
    for point in range(belief.shape[1]):
        mixed = kept * parameter(belief, 0, point, 0) + gain * parameter(parts, 0, point, 0)
        store_at(belief, 0, point, 0, maximum(mixed, _NOTHING))


@kernel
def run_filter(
    beliefs: Gridded,
    starts: np.ndarray,
    cells: np.ndarray,
    ears: np.ndarray,
    walk: np.ndarray,
    auditory: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill `beliefs`. The belief handed on is a mean over internal sounds, as in `variational`.

    `walk` (cells, lengths + 1, sets) is the relative chance of each length of step, and then 1/κ.
    """
    size = len(beliefs.grid.theta)
    room = np.zeros((3, 1, size, WIDTH))
    belief, apart, fused = room[0], room[1], room[2]
    for row in range(len(starts)):
        cell, visual = cells[row], beliefs.grid.visual[row]
        _see_spread(beliefs, row, starts[row], belief, walk, cell)
        branch = _Branch(beliefs, row, parameter(ears, cell, PRIOR_PRECISION, 0), broadcast(0.0))
        _, _, evidence, apart_mass = _weigh(
            branch, broadcast(visual * visual), 0, size, apart, True
        )
        offset = parameter(ears, cell, PRIOR_ODDS, 0) - evidence
        branch = _Branch(beliefs, row, parameter(ears, cell, PRECISION, 0), offset)
        store_at(beliefs.facts, row, _OFFSET, 0, offset)
        centre = parameter(ears, cell, SHRINK, 0) * auditory[row] - visual
        separate, kept = broadcast(1.0), broadcast(0.0)
        for node in range(0 if np.isnan(auditory[row]) else len(weights)):
            gap = centre + parameter(ears, cell, NOISE, 0) * noise[min(row, len(noise) - 1), node]
            _, _, odds, mass = _weigh(branch, gap * gap, 0, size, fused, True)
            common = weights[node] * logistic(maximum(odds, -_MOST_EXPONENT))
            _add(belief, kept, fused, common / mass)
            separate, kept = separate - common, broadcast(1.0)
            if node == 0:
                peak = odds + 0.5 * branch.precision * _usual_pull(branch) * gap * gap
                store_at(beliefs.facts, row, _PEAK, 0, peak)
        _add(belief, kept, apart, maximum(separate, 0.0) / apart_mass)
        for point in range(size):
            beliefs.posterior[row, point] = belief[0, point, 0]


@overload(rule_at)
def _rule_at(beliefs: Any, ears: Any, cell: Any, row: Any, first: Any) -> Any:
    """Not by `implements`, whose helpers count no references and so cannot return arrays."""

    def on_grid(beliefs: Any, ears: Any, cell: Any, row: Any, first: Any) -> Any:
        precision = parameter(ears, cell, PRECISION, 0)
        return _Branch(beliefs, row, precision, parameter(beliefs.facts, row, _OFFSET, 0))

    return on_grid if getattr(beliefs, "instance_class", None) is Gridded else None


@implements(assess, _Branch)
def _assess(rule: Any, gap: Lanes) -> Any:
    pull, _, odds, _ = _in_window(rule, gap * gap)
    return pull, odds


@implements(crossing, _Branch)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """Bracketed Newton steps on u (1 − kπ) = |target|, from the answer for a known reliability."""
    usual, wanted, beliefs = _usual_pull(rule), abs(target), rule.beliefs
    peak = parameter(beliefs.facts, rule.row, _PEAK, 0)
    nearly = KnownReliability(usual, 1.0 / (1.0 - usual), rule.precision * usual, peak)
    low, high = wanted, wanted * (1.0 + beliefs.grid.precision[-1] / rule.precision)
    gap = minimum(rough_crossing(nearly, wanted, boost), high)
    for _ in range(MOST_STEPS):
        pull, variance, odds, _ = _in_window(rule, gap * gap)
        common, exponent = logistic(odds + boost), rule.precision * gap * gap
        kept = 1.0 - pull * common
        excess = gap * kept - wanted
        step = excess / (kept + exponent * common * (variance + pull * pull * (1.0 - common)))
        going = abs(step) * (1.0 + exponent * pull * common) > 1e-4 * gap
        low, high = where(excess < 0.0, gap, low), where(excess < 0.0, high, gap)
        gap = where(going, bracketed(gap - step, low, high), gap - step)
        if not any_lane(going):
            break
    return copysign(gap, target)

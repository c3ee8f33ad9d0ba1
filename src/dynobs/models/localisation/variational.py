"""The Bayesian learner's variational inference (Beierholm et al. 2020, Appendix 2).

Both causal branches are one problem: the source has a normal prior of precision ρ whose mean is
a distance √D from the light. With a common cause that prior is the posterior given the sound,
so D is the squared gap; with two causes it is the spatial prior, so D = V².

Let x = μ_θ − μ_θ,t−1, c = n/(n + 1) and Q = (n − 1) s². Eqs. 48 and 56 make all explicit in x:

    w = (n + 1)/2 − κ′x,    τ_θ = κ′ + w,    ε = 1/(2 τ_θ),
    E = E[λ] = exp(μ_θ + ε),    k = cE/(ρ + cE)

and leave one equation, linear in D:

    2 w exp(ε) − EQ − 1 − E/(ρ + E) = D ρ k (1 − k).

The free energy of eqs. 107 and 119 is then, up to terms that the branches share,

    F = [n x − ε − EQ − Dρk − κ′(x² + 2ε) + log(ερ/(ρ + E))]/2.
"""

from typing import Any, NamedTuple

import numpy as np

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
    closed_form_crossing,
    crossing,
    rule_at,
)
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import keep, parameter
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import Lanes, copysign, maximum, minimum, some, spread, where
from dynobs.numerics.special import exp, log, logistic

# What the filter keeps of each row: the belief before it, the log-odds less the common cause's
# free energy, the common-cause solution at the first node of the sound, and the belief after it.
_MEAN, _STIFFNESS, _OFFSET, _SHIFT, _DISTANCE, _DRIFT, _PULL, _ODDS, MEAN, VARIANCE = range(10)
_FAR = 1e3  # beyond any change of log precision


class Clouds(NamedTuple):
    visual: np.ndarray
    variance: np.ndarray
    n_dots: np.ndarray


class Filtered(NamedTuple):
    clouds: Clouds
    states: np.ndarray  # (rows, 10, sets)


class _Branch(NamedTuple):
    mean: Lanes  # μ_θ,t−1
    stiffness: Lanes  # κ′
    precision: Lanes  # ρ
    n_dots: float
    scatter: float  # Q


class _Point(NamedTuple):
    """The equation at one x: it reads `room` = D·`cost`."""

    shift: Lanes  # x
    half_variance: Lanes  # ε
    creep: Lanes  # dε/dx
    misfit: Lanes  # EQ
    trust: Lanes  # E/(ρ + E)
    pull: Lanes
    room: Lanes
    room_slope: Lanes
    cost: Lanes


class _Solution(NamedTuple):
    shift: Lanes
    distance: Lanes
    drift: Lanes  # dx/dD
    pull: Lanes
    energy: Lanes
    variance: Lanes  # 1/τ_θ


class _Rule(NamedTuple):
    branch: _Branch
    offset: Lanes
    known: _Solution  # a start for searches, with the log-odds as its energy


@inline
def _point(branch: _Branch, shift: Lanes) -> _Point:
    stiffness, precision, n = branch.stiffness, branch.precision, branch.n_dots
    weight = 0.5 * (n + 1) - stiffness * shift
    half_variance = 0.5 / (stiffness + weight)
    creep = 2.0 * stiffness * half_variance * half_variance
    inflation, expected = 2.0 * exp(half_variance), exp(branch.mean + shift + half_variance)
    cloud = expected * (n / (n + 1))
    both = 1.0 / ((precision + expected) * (precision + cloud))
    trust, pull = expected * (precision + cloud) * both, cloud * (precision + expected) * both
    misfit = expected * branch.scatter
    room = weight * inflation - misfit - 1.0 - trust
    growth = (1.0 + creep) * (misfit + trust - trust * trust)
    slope = inflation * (weight * creep - stiffness) - growth
    cost = precision * precision * pull * (precision + expected) * both
    return _Point(shift, half_variance, creep, misfit, trust, pull, room, slope, cost)


@inline
def _slope(point: _Point, distance: Lanes) -> Lanes:
    """d(room − D·cost)/dx."""
    return point.room_slope - distance * point.cost * (1.0 + point.creep) * (1.0 - 2.0 * point.pull)


@inline
def _energy(branch: _Branch, point: _Point, distance: Lanes) -> tuple[Lanes, Lanes]:
    """F and ∂F/∂x."""
    shift, half, creep, stiffness = point.shift, point.half_variance, point.creep, branch.stiffness
    value = shift * (branch.n_dots - stiffness * shift) - half * (1.0 + 2.0 * stiffness)
    value += log(half * (1.0 - point.trust)) - point.misfit
    value -= distance * branch.precision * point.pull
    slope = branch.n_dots - creep + 2.0 * stiffness * (half - shift - creep)
    slope -= (1.0 + creep) * (point.misfit + distance * point.cost + point.trust)
    return 0.5 * value, 0.5 * slope


@inline
def _ceiling(branch: _Branch) -> Lanes:
    """The x at which w is 0. Every solution lies below."""
    return 0.5 * (branch.n_dots + 1) / branch.stiffness


@inline
def _start(branch: _Branch, known: _Solution, distance: Lanes) -> Lanes:
    move = (distance - known.distance) * known.drift
    return minimum(known.shift + move / (1.0 + 0.5 * abs(move)), _ceiling(branch))


@inline
def _solve(branch: _Branch, distance: Lanes, shift: Lanes, rough: bool) -> _Solution:
    """The branch's fixed point, by bracketed steps from `shift`.

    A `rough` one, good to about 1e-5, serves for a node of the mean over the sound.
    """
    low, high = spread(-_FAR), _ceiling(branch)
    for count in range(MOST_STEPS):
        point = _point(branch, shift)
        excess = point.room - distance * point.cost
        fall = maximum(-_slope(point, distance), 1e-3)
        # Most of the curvature is the misfit's, which gives Halley's correction almost free.
        damped = maximum(fall * fall + 0.5 * excess * point.misfit, 0.25 * fall * fall)
        step = maximum(-2.0, minimum(2.0, excess * fall / damped))
        going = abs(step) > (1e-2 if rough else 3e-4 if count else 1e-6)
        if not some(going):
            break
        low, high = where(excess > 0.0, shift, low), where(excess > 0.0, high, shift)
        shift = where(going, bracketed(shift + step, low, high, going), shift)
    # The last step is small enough to take by Taylor's series.
    energy, energy_slope = _energy(branch, point, distance)
    energy_slope -= 0.25 * fall * step
    pull = point.pull * (1.0 + (1.0 - point.pull) * (1.0 + point.creep) * step)
    variance = 2.0 * (point.half_variance + point.creep * step)
    drift = -point.cost / fall
    return _Solution(shift + step, distance, drift, pull, energy + energy_slope * step, variance)


@inline
def _branch(clouds: Clouds, row: int, mean: Lanes, stiffness: Lanes, precision: Lanes) -> _Branch:
    n = clouds.n_dots[row]
    return _Branch(mean, stiffness, precision, n, (n - 1) * clouds.variance[row])


@inline
def _first_guess(branch: _Branch) -> Lanes:
    """x if the dots alone spoke, shrunk towards the prior."""
    ceiling = _ceiling(branch)
    alone = -branch.mean - np.log(branch.scatter / (branch.n_dots - 0.5))
    shift = alone * ceiling / (1.0 + ceiling)
    return minimum(shift * (1.0 - 0.5 * shift / (ceiling * (1.0 + ceiling) + abs(shift))), ceiling)


@kernel
def run_filter(
    clouds: Clouds,
    starts: np.ndarray,
    cells: np.ndarray,
    ears: np.ndarray,
    walk_variance: np.ndarray,
    auditory: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Beliefs about θ = log λ (rows, 10, sets).

    The belief handed on is the weighted mean over internal sounds `auditory + σ_A·noise`. `noise`
    (1 or rows, nodes) holds quadrature nodes for a likelihood, or one draw a row for a simulation.
    """
    states = np.empty((len(starts), 10, ears.shape[2]))
    for first in range(0, ears.shape[2], WIDTH):
        mean, variance = spread(0.0), spread(1.0)
        for row in range(len(starts)):
            cell, visual = cells[row], clouds.visual[row]
            if starts[row]:
                mean, variance = spread(-np.log(clouds.variance[row])), spread(1.0)
            stiffness = 1.0 / (parameter(walk_variance, cell, 0, first) + variance)
            prior_precision = parameter(ears, cell, PRIOR_PRECISION, first)
            branch = _branch(clouds, row, mean, stiffness, prior_precision)
            apart = _solve(branch, spread(visual * visual), _first_guess(branch), False)
            shift, variance = apart.shift, apart.variance
            if not np.isnan(auditory[row]):
                precision = parameter(ears, cell, PRECISION, first)
                branch = _branch(clouds, row, mean, stiffness, precision)
                offset = parameter(ears, cell, PRIOR_ODDS, first) - apart.energy
                centre = parameter(ears, cell, SHRINK, first) * auditory[row] - visual
                known = apart
                for node in range(len(weights)):
                    draw = noise[min(row, len(noise) - 1), node]
                    gap = centre + parameter(ears, cell, NOISE, first) * draw
                    start = _start(branch, known, gap * gap) if node else apart.shift
                    fused = _solve(branch, gap * gap, start, True)
                    # Eqs. 124 and 125: the moments of the two branches' mixture.
                    common, apart_by = logistic(offset + fused.energy), fused.shift - apart.shift
                    wider = fused.variance - apart.variance + (1.0 - common) * apart_by * apart_by
                    shift += weights[node] * common * apart_by
                    variance += weights[node] * common * wider
                    if node == 0:
                        known = fused
                _keep_rule(states, row, first, branch, offset, known)
            mean += shift
            keep(states, row, MEAN, first, mean)
            keep(states, row, VARIANCE, first, variance)
    return states


@inline
def _keep_rule(
    states: np.ndarray, row: int, first: int, branch: _Branch, offset: Lanes, known: _Solution
) -> None:
    keep(states, row, _MEAN, first, branch.mean)
    keep(states, row, _STIFFNESS, first, branch.stiffness)
    keep(states, row, _OFFSET, first, offset)
    keep(states, row, _SHIFT, first, known.shift)
    keep(states, row, _DISTANCE, first, known.distance)
    keep(states, row, _DRIFT, first, known.drift)
    keep(states, row, _PULL, first, known.pull)
    keep(states, row, _ODDS, first, offset + known.energy)


@implements(rule_at, Filtered)
def _rule_at(beliefs: Any, ears: np.ndarray, cell: int, row: int, first: int) -> Any:
    states = beliefs.states
    mean, stiffness = (
        parameter(states, row, _MEAN, first),
        parameter(states, row, _STIFFNESS, first),
    )
    branch = _branch(beliefs.clouds, row, mean, stiffness, parameter(ears, cell, PRECISION, first))
    known = _Solution(
        parameter(states, row, _SHIFT, first),
        parameter(states, row, _DISTANCE, first),
        parameter(states, row, _DRIFT, first),
        parameter(states, row, _PULL, first),
        parameter(states, row, _ODDS, first),
        spread(0.0),
    )
    return _Rule(branch, parameter(states, row, _OFFSET, first), known)


@implements(assess, _Rule)
def _assess(rule: Any, gap: Lanes) -> Any:
    fused = _solve(rule.branch, gap * gap, _start(rule.branch, rule.known, gap * gap), False)
    return fused.pull, rule.offset + fused.energy


@implements(crossing, _Rule)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """D is explicit in x, so one bracketed search over x solves D (1 − kπ)² = target²."""
    branch, known = rule.branch, rule.known
    curvature = branch.precision * known.pull
    peak = known.energy + 0.5 * curvature * known.distance
    nearly = KnownReliability(known.pull, 1.0 / (1.0 - known.pull), curvature, peak)
    gap = closed_form_crossing(nearly, abs(target), boost, 0.3)
    shift = _start(branch, known, gap * gap)
    low, high = spread(-_FAR), _ceiling(branch)
    for _ in range(MOST_STEPS):
        point = _point(branch, shift)
        per_cost = 1.0 / point.cost
        distance = point.room * per_cost
        distance_slope = _slope(point, distance) * per_cost
        energy, odds_slope = _energy(branch, point, distance)
        odds_slope -= 0.5 * branch.precision * point.pull * distance_slope
        common = logistic(rule.offset + energy + boost)
        taken = point.pull * common
        kept = 1.0 - taken
        turning = (1.0 - common) * odds_slope
        kept_slope = -taken * ((1.0 - point.pull) * (1.0 + point.creep) + turning)
        half_bend = taken * turning * (common - 0.5) * odds_slope  # the logistic's, by far the most
        # Halley's step for D·kept² − target².
        excess = distance * kept * kept - target * target
        swing = distance * kept_slope
        fall = maximum(
            -kept * (distance_slope * kept + swing + swing), 1e-3 * per_cost * kept * kept
        )
        bend = (
            swing + 2.0 * kept * distance_slope
        ) * kept_slope + 2.0 * distance * kept * half_bend
        step = excess * fall / maximum(fall * fall - excess * bend, 0.25 * fall * fall)
        step = maximum(-2.0, minimum(2.0, step))
        reach = abs(step) * (1.0 + abs(odds_slope))
        going = (reach > 0.5) | (reach * reach * taken > 3e-6 * kept)
        if not some(going):
            break
        low, high = where(excess > 0.0, shift, low), where(excess > 0.0, high, shift)
        shift = where(going, bracketed(shift + step, low, high, going), shift)
    return copysign(target / (kept + (kept_slope + half_bend * step) * step), target)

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

    F = [n x − ε − EQ − Dρk − κ′(x² + 2ε)]/2 + log √(ερ/(ρ + E)).

Its first term is the *energy* and the square root the *width*. Odds need no logarithm of that.
"""

from typing import Any, NamedTuple

from dynobs.models.localisation.rule import (
    Assessment,
    KnownReliability,
    assessment,
    crossing,
    rough_crossing,
)
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, broadcast, maximum, minimum, sqrt
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import exp, exp_of_small, log

_FAR = 1e3  # beyond any change of log precision


class Branch(NamedTuple):
    mean: Lanes  # μ_θ,t−1
    stiffness: Lanes  # κ′
    precision: Lanes  # ρ
    n_dots: Lanes
    share: Lanes  # c
    scatter: Lanes  # Q


class Point(NamedTuple):
    """The equation at one x: it reads `room` = D·`cost`."""

    shift: Lanes  # x
    half_variance: Lanes  # ε
    creep: Lanes  # dε/dx
    misfit: Lanes  # EQ
    trust: Lanes  # E/(ρ + E)
    width: Lanes
    pull: Lanes
    room: Lanes
    room_slope: Lanes
    cost: Lanes


class Anchor(NamedTuple):
    """A solution from which to start the search for others."""

    shift: Lanes
    distance: Lanes
    drift: Lanes  # dx/dD


class Solution(NamedTuple):
    anchor: Anchor
    pull: Lanes
    energy: Lanes
    width: Lanes
    variance: Lanes  # 1/τ_θ
    pull_slope: Lanes  # dk/dD
    energy_slope: Lanes  # dF/dD


@inline
def point_at(branch: Branch, shift: Lanes) -> Point:
    stiffness, precision, n = branch.stiffness, branch.precision, branch.n_dots
    weight = 0.5 * (n + 1) - stiffness * shift
    half_variance = 0.5 / (stiffness + weight)
    creep = 2.0 * stiffness * half_variance * half_variance
    inflation, expected = (
        2.0 * exp_of_small(half_variance),
        exp(branch.mean + shift + half_variance),
    )
    cloud = expected * branch.share
    per_source, per_cloud = 1.0 / (precision + expected), 1.0 / (precision + cloud)
    trust, pull = expected * per_source, cloud * per_cloud
    misfit = expected * branch.scatter
    room = weight * inflation - misfit - 1.0 - trust
    growth = (1.0 + creep) * (misfit + trust - trust * trust)
    slope = inflation * (weight * creep - stiffness) - growth
    cost, width = (
        precision * precision * pull * per_cloud,
        sqrt(half_variance * precision * per_source),
    )
    return Point(shift, half_variance, creep, misfit, trust, width, pull, room, slope, cost)


@inline
def slope_at(point: Point, distance: Lanes) -> Lanes:
    """d(room − D·cost)/dx."""
    return point.room_slope - distance * point.cost * (1.0 + point.creep) * (1.0 - 2.0 * point.pull)


@inline
def energy_at(branch: Branch, point: Point, distance: Lanes) -> tuple[Lanes, Lanes]:
    """The energy, and ∂F/∂x."""
    shift, half, creep, stiffness = point.shift, point.half_variance, point.creep, branch.stiffness
    value = shift * (branch.n_dots - stiffness * shift) - half * (1.0 + 2.0 * stiffness)
    value -= point.misfit + distance * branch.precision * point.pull
    slope = branch.n_dots - creep + 2.0 * stiffness * (half - shift - creep)
    slope -= (1.0 + creep) * (point.misfit + distance * point.cost + point.trust)
    return 0.5 * value, 0.5 * slope


@inline
def common_cause(odds: Lanes, width: Lanes) -> Lanes:
    """The probability for the log-odds `odds + log(width)`."""
    return width / (width + exp(-odds))


@inline
def ceiling_of(branch: Branch) -> Lanes:
    """The x at which w is 0. Every solution lies below."""
    return 0.5 * (branch.n_dots + 1) / branch.stiffness


@inline
def start_from(branch: Branch, known: Anchor, distance: Lanes) -> Lanes:
    move = (distance - known.distance) * known.drift
    return minimum(known.shift + move / (1.0 + 0.5 * abs(move)), ceiling_of(branch))


class _FixedPoint(NamedTuple):
    branch: Branch
    distance: Lanes
    rough: bool


@implements(newton_step, _FixedPoint)
def _fixed_point_step(problem: Any, shift: Lanes, count: int) -> Step:
    point = point_at(problem.branch, shift)
    excess = problem.distance * point.cost - point.room
    fall = maximum(-slope_at(point, problem.distance), 1e-3)
    # Most of the curvature is the misfit's, which gives Halley's correction almost free.
    damped = maximum(fall * fall - 0.5 * excess * point.misfit, 0.25 * fall * fall)
    step = maximum(-2.0, minimum(2.0, excess * fall / damped))
    going = abs(step) > (1e-2 if problem.rough else 3e-4 if count else 1e-6)
    return Step(excess, step, going, (point, fall))


@inline
def solve(branch: Branch, distance: Lanes, start: Lanes, rough: bool) -> Solution:
    """The branch's fixed point. A `rough` one, good to 1e-5, serves in a mean over the sound."""
    problem = _FixedPoint(branch, distance, rough)
    shift, last = find_root(problem, start, broadcast(-_FAR), ceiling_of(branch))
    (point, fall), step = last.found, -last.size
    # The last step is small enough to take by Taylor's series.
    energy, energy_slope = energy_at(branch, point, distance)
    pull_slope, drift = point.pull * (1.0 - point.pull) * (1.0 + point.creep), -point.cost / fall
    pull = point.pull + pull_slope * step
    return Solution(
        Anchor(shift + step, distance, drift),
        pull,
        energy + (energy_slope - 0.25 * fall * step) * step,
        point.width,
        2.0 * (point.half_variance + point.creep * step),
        pull_slope * drift,
        energy_slope * drift - 0.5 * branch.precision * pull,
    )


@inline
def first_guess(branch: Branch, alone: float) -> Lanes:
    """x if the dots alone spoke, shrunk towards the prior."""
    ceiling = ceiling_of(branch)
    shift = (alone - branch.mean) * (ceiling / (1.0 + ceiling))
    return minimum(shift * (1.0 - 0.5 * shift / (ceiling * (1.0 + ceiling) + abs(shift))), ceiling)


class VariationalRule(NamedTuple):
    branch: Branch  # of a common cause
    offset: Lanes  # the log-odds, less that branch's free energy
    anchor: Anchor
    pull: Lanes  # at the anchor
    odds: Lanes


@implements(assessment, VariationalRule)
def _assessment(rule: Any, square: Lanes) -> Any:
    fused = solve(rule.branch, square, start_from(rule.branch, rule.anchor, square), False)
    odds = rule.offset + fused.energy + log(fused.width)
    return Assessment(fused.pull, odds, fused.pull_slope, fused.energy_slope)


class _Crossing(NamedTuple):
    branch: Branch
    offset: Lanes
    boost: float
    target: Lanes


@implements(newton_step, _Crossing)
def _crossing_step(problem: Any, shift: Lanes, count: int) -> Step:
    """Halley's step for D·kept² − target², where kept = 1 − kπ. It also finds `kept` there."""
    branch, point = problem.branch, point_at(problem.branch, shift)
    per_cost = 1.0 / point.cost
    distance = point.room * per_cost
    distance_slope = slope_at(point, distance) * per_cost
    energy, odds_slope = energy_at(branch, point, distance)
    odds_slope -= 0.5 * branch.precision * point.pull * distance_slope
    common = common_cause(problem.offset + energy + problem.boost, point.width)
    taken, turning = point.pull * common, (1.0 - common) * odds_slope
    kept = 1.0 - taken
    kept_slope = -taken * ((1.0 - point.pull) * (1.0 + point.creep) + turning)
    half_bend = taken * turning * (common - 0.5) * odds_slope  # the logistic's, by far the most
    excess, swing = distance * kept * kept - problem.target * problem.target, distance * kept_slope
    fall = maximum(-kept * (distance_slope * kept + swing + swing), 1e-3 * per_cost * kept * kept)
    bend = (swing + 2.0 * kept * distance_slope) * kept_slope + 2.0 * distance * kept * half_bend
    step = excess * fall / maximum(fall * fall - excess * bend, 0.25 * fall * fall)
    step = maximum(-2.0, minimum(2.0, step))
    reach = abs(step) * (1.0 + abs(odds_slope))
    going = (reach > 0.5) | (reach * reach * taken > 3e-6 * kept)
    return Step(-excess, -step, going, kept + (kept_slope + half_bend * step) * step)


@implements(crossing, VariationalRule)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """D is explicit in x, so one search over x solves D (1 − kπ)² = target²."""
    branch, curvature = rule.branch, rule.branch.precision * rule.pull
    peak = rule.odds + 0.5 * curvature * rule.anchor.distance
    nearly = KnownReliability(rule.pull, 1.0 / (1.0 - rule.pull), curvature, peak)
    gap = rough_crossing(nearly, abs(target), boost)
    start = start_from(branch, rule.anchor, gap * gap)
    problem = _Crossing(branch, rule.offset, boost, target)
    kept = find_root(problem, start, broadcast(-_FAR), ceiling_of(branch))[1].found
    return target / abs(kept)

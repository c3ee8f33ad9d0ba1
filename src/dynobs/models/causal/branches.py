"""Observers who take one branch on each trial: they fuse the cues, or they keep them apart.

This covers selection, matching, the fixed criterion, the two baselines and unity reports. Within a
branch, the own estimate e is normal. So is a second, independent variable y: the measurements'
difference when they are fused, and otherwise the other cue's estimate. Then

    log-odds = peak + growth·e²/2 − curvature·(y − tilt·e)²/2.

A button limits e or y to an interval, and a continuous report updates it by Bayes' rule. What
remains is one integral over e, of the probability over y that the branch is taken.
"""

import math
from typing import Any, NamedTuple

from dynobs.models.causal.cues import (
    EITHER,
    FAR,
    REACH,
    SAME,
    Cue,
    Cues,
    evaluate,
    fused_sd,
    normal_density,
    peak_growth,
    rule_given,
    smaller_side,
    with_borders,
    with_cues,
)
from dynobs.models.causal.quadrature import (
    KINKED,
    SMOOTH,
    Care,
    Features,
    grid_for,
    integrand,
    integrate,
    node_at,
    opening,
)
from dynobs.models.causal.sharing import add_moments
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from dynobs.numerics.special import ROOT_TWO_PI, clip, exp, normal_mass, normal_tail, square

POSTERIOR, MATCHING, CRITERION = range(3)  # how the observer decides that the cause is common
_LARGEST = 300.0  # log-odds, so that a product of two odds is finite


class Branch(NamedTuple):
    """The probability of the reports and of `judgement`, if the estimates are this branch's."""

    fused: bool
    judgement: int
    decision: int


class Unity(NamedTuple):
    """P(same), as `smaller_side` gives it."""

    decision: int


class Inference(NamedTuple):
    """For measurements at the means: the fused estimate, both segregated ones and the log-odds."""

    decision: int


class _Normal(NamedTuple):
    """A normal variable, limited to an interval, times a constant."""

    mean: Lanes
    sd: Lanes
    lower: Lanes
    upper: Lanes
    factor: Lanes


class _Odds(NamedTuple):
    peak: Lanes
    growth: Lanes
    curvature: Lanes
    tilt: Lanes


@implements(evaluate, Branch)
def _branch(task: Any, cues: Cues, moments: Any) -> Lanes:
    return branch_probability(task, cues, moments)


@inline
def branch_probability(task: Any, cues: Cues, moments: Any) -> Lanes:
    """If `moments` has rows, they serve all reports between the own borders (see `sharing`)."""
    own, (e, y) = cues.own, _variables(cues, task.fused)
    margin = own.motor_sd * (REACH if len(moments) else 0.0)
    e = _reported(e, with_borders(own, own.lower - margin, own.upper + margin))
    if task.fused:
        e = _reported(e, cues.other)
    else:
        y = _reported(y, cues.other)
    if task.judgement == EITHER:
        return e.factor * y.factor * _mass(e, e.lower, e.upper) * _mass(y, y.lower, y.upper)
    sign = broadcast(1.0 if task.judgement == SAME else -1.0)
    odds = _log_odds(cues, task.fused, task.decision)
    if not (task.fused or len(moments)):
        # The two estimates have like parts, and the integrand is smoother over the narrower one.
        swap = ~_is_limited(e) & (_is_limited(y) | (y.sd < e.sd))
        mirrored = _log_odds(with_cues(cues, cues.other, own), False, task.decision)
        growth = where(swap, mirrored.growth, odds.growth)
        curvature = where(swap, mirrored.curvature, odds.curvature)
        peak, tilt = where(swap, mirrored.peak, odds.peak), where(swap, mirrored.tilt, odds.tilt)
        e, y, odds = _either(swap, y, e), _either(swap, e, y), _Odds(peak, growth, curvature, tilt)
    return e.factor * y.factor * _judged(_Judged(e, y, odds, sign, task.decision, own, moments))


@implements(evaluate, Unity)
def _unity(task: Any, cues: Cues, more: Any) -> Lanes:
    """The trapezoid rule over w.

    If the peak is below 0, nothing is called the same within |e| < size. Then e² = size² + w², in
    which the integrand is smooth and even on each side of 0. Otherwise e = w.
    """
    e, y = _variables(cues, True)
    odds, size, hole = _log_odds(cues, True, task.decision), broadcast(FAR), broadcast(0.0)
    if task.decision == POSTERIOR:
        size = minimum(sqrt(2.0 * abs(odds.peak) / odds.growth), FAR)
        hole = where(odds.peak < 0.0, size * size, 0.0)
    low, high = e.mean - REACH * e.sd, e.mean + REACH * e.sd
    low = copysign(sqrt(maximum(low * low - hole, 0.0)), low)
    high = copysign(sqrt(maximum(high * high - hole, 0.0)), high)
    slope = (abs(odds.tilt) + sqrt(odds.growth / odds.curvature)) / y.sd
    features = Features(
        1.5 / square(e.sd) + 1.2 * slope * slope, broadcast(0.0), 6.0 / square(size)
    )
    grid = grid_for(low, high, features, 3.0)
    same, different, power, ratio = broadcast(0.0), broadcast(0.0), grid.first, exp(grid.step)
    # The less likely judgement is found directly. 0.23 is half the median of a squared normal.
    sign = where(_odds_at(odds, e.mean, y.mean) > 0.23 * odds.curvature * y.sd * y.sd, -1.0, 1.0)
    while any_lane(power <= grid.last):
        w, weight = node_at(grid, power)
        place = copysign(sqrt(hole + w * w), w)
        weight *= where(hole > 0.0, w / place, 1.0) * normal_density(place - e.mean, e.sd)
        found = weight * _taken(place, y, odds, sign, task.decision)
        same += where(sign > 0.0, found, weight - found)
        different += where(sign > 0.0, weight - found, found)
        power *= ratio
    return smaller_side(same, where(hole > 0.0, maximum(1.0 - same, 0.0), different))


@implements(evaluate, Inference)
def _inference(task: Any, cues: Cues, more: Any) -> Lanes:
    e, y = _variables(cues, True)
    store(more[0], 0, cues.own.shrink * cues.own.mean)
    store(more[1], 0, cues.other.shrink * cues.other.mean)
    store(more[2], 0, _odds_at(_log_odds(cues, True, task.decision), e.mean, y.mean))
    return e.mean


@inline
def _variables(cues: Cues, fused: bool) -> tuple[_Normal, _Normal]:
    own, other = cues.own, cues.other
    e_mean, e_sd = own.shrink * own.mean, own.shrink * own.sd
    y_mean, y_sd = other.shrink * other.mean, other.shrink * other.sd
    if fused:
        e_mean += rule_given(cues, other.mean).pull * (other.mean - e_mean)
        y_mean, y_sd = own.mean - other.mean, sqrt(square(own.sd) + square(other.sd))
        e_sd = fused_sd(cues)
    one = 1.0 + 0.0 * e_sd
    far = FAR * one
    return _Normal(e_mean, e_sd, -far, far, one), _Normal(y_mean, y_sd, -far, far, one)


@inline
def _reported(x: _Normal, cue: Cue) -> _Normal:
    """What is known of an estimate after its report. `factor` gains a continuous one's density."""
    slip, sd = cue.lower - x.mean, sqrt(square(x.sd) + square(cue.motor_sd))
    mean, factor = x.mean + slip * square(x.sd / sd), x.factor * normal_density(slip, sd)
    pointed = _Normal(mean, x.sd * cue.motor_sd / sd, x.lower, x.upper, factor)
    lower, upper = maximum(x.lower, cue.lower), minimum(x.upper, cue.upper)
    return _either(cue.lower == cue.upper, pointed, _Normal(x.mean, x.sd, lower, upper, x.factor))


@inline
def _either(mask: Any, x: _Normal, y: _Normal) -> _Normal:
    return _Normal(
        where(mask, x.mean, y.mean),
        where(mask, x.sd, y.sd),
        where(mask, x.lower, y.lower),
        where(mask, x.upper, y.upper),
        where(mask, x.factor, y.factor),
    )


@inline
def _is_limited(x: _Normal) -> Any:
    return (x.lower > -0.5 * FAR) | (x.upper < 0.5 * FAR)


@inline
def _mass(x: _Normal, lower: Lanes, upper: Lanes) -> Lanes:
    return mass_between((lower - x.mean) / x.sd, (upper - x.mean) / x.sd)


@inline
def mass_between(lower: Lanes, upper: Lanes) -> Lanes:
    """P(lower < Z < upper), or 0 for an empty interval."""
    found = normal_mass(clip(lower, -30.0, 30.0), clip(upper, -30.0, 30.0))
    return found.factor


@inline
def judged_mass(lower: Lanes, upper: Lanes, left: Lanes, right: Lanes, sign: Lanes) -> Lanes:
    """The mass between `lower` and `upper` that is inside (sign 1) or outside (left, right)."""
    same = sign > 0.0
    if not any_lane((lower > -1e15) | (upper < 1e15)):  # without limits, two tails are enough
        left_sign, right_sign = copysign(1.0, left), copysign(1.0, right)
        outside = right_sign * normal_tail(right) - left_sign * normal_tail(left)
        straddles = 0.5 * (right_sign - left_sign)
        return where(same, straddles - outside, (1.0 - straddles) + outside)
    found = mass_between(
        where(same, maximum(lower, left), lower), minimum(upper, where(same, right, left))
    )
    if any_lane(~same):
        found += where(same, 0.0, mass_between(maximum(lower, right), upper))
    return found


@inline
def _log_odds(cues: Cues, fused: bool, decision: int) -> _Odds:
    """Write the rule's peak + g·v²/2 − c·u²/2 in terms of e and y, and complete the square.

    The criterion is the same with u as the measurements' difference, and g = 0.
    """
    own, other, rule = cues.own, cues.other, rule_given(cues, broadcast(0.0))
    # The own measurement is x_e·e + x_y·y, and the other is v_e·e + v_y·y.
    x_e, x_y, v_e, v_y = 1.0 / own.shrink, broadcast(0.0), broadcast(0.0), 1.0 / other.shrink
    if fused:
        both = own.precision + other.precision
        x_e = v_e = 1.0 + cues.prior_precision / both
        x_y, v_y = other.precision / both, -own.precision / both
    peak, g, c, shrink = rule.peak, peak_growth(cues), rule.curvature, own.shrink
    if decision == CRITERION:
        c = 1.0 / square(own.sd)
        peak, g, shrink = 0.5 * c * square(cues.criterion), broadcast(0.0), broadcast(1.0)
    u_e, u_y = shrink * x_e - v_e, shrink * x_y - v_y
    curvature = maximum(c * u_y * u_y - g * v_y * v_y, 1e-15 * c * u_y * u_y)
    tilt = (g * v_e * v_y - c * u_e * u_y) / curvature
    growth = g * v_e * v_e - c * u_e * u_e + curvature * tilt * tilt
    return _Odds(peak, where(g > 0.0, maximum(growth, 1e-15 * g), 0.0), curvature, tilt)


@inline
def _odds_at(odds: _Odds, e: Lanes, y: Lanes) -> Lanes:
    return odds.peak + 0.5 * (odds.growth * e * e - odds.curvature * square(y - odds.tilt * e))


class _Judged(NamedTuple):
    """P(e and y are within their limits, and the observer says same (sign 1) or different)."""

    e: _Normal
    y: _Normal
    odds: _Odds
    sign: Lanes
    decision: int
    own: Cue
    moments: Any


@inline
def _judged(problem: _Judged) -> Lanes:
    e, y, odds, shared = problem.e, problem.y, problem.odds, len(problem.moments) > 0
    low, high = maximum(e.lower, e.mean - REACH * e.sd), minimum(e.upper, e.mean + REACH * e.sd)
    # With a threshold on the odds, limits on y make kinks, and a narrow y makes steep steps.
    rough = _is_limited(y) | (abs(odds.tilt) * e.sd > 5.0 * y.sd)
    tolerance = broadcast(SMOOTH) if problem.decision == MATCHING else where(rough, KINKED, SMOOTH)
    root = (
        opening(odds.peak, odds.growth, e.sd) if problem.decision == POSTERIOR else broadcast(FAR)
    )
    longest = 14.0 * problem.own.motor_sd if shared else broadcast(FAR)
    return integrate(problem, low, high, Care(tolerance, longest, root, shared))


@implements(integrand, _Judged)
def _judged_density(problem: Any, e: Lanes, weight: Lanes) -> Lanes:
    own, found = problem.own, normal_density(e - problem.e.mean, problem.e.sd)
    found *= _taken(e, problem.y, problem.odds, problem.sign, problem.decision)
    if len(problem.moments):
        slip = clip((e - 0.5 * (own.lower + own.upper)) / own.motor_sd, -30.0, 30.0)
        term = weight * found * normal_density(slip, 1.0) / own.motor_sd
        add_moments(problem.moments, term, slip, broadcast(0.0), broadcast(0.0))
    return found


@inline
def _taken(e: Lanes, y: _Normal, odds: _Odds, sign: Lanes, decision: int) -> Lanes:
    """P(y is within its limits, and the observer says same (sign 1) or different), given e."""
    per_sd = 1.0 / y.sd  # from here on, y is a z-score
    best, centre = odds.peak + 0.5 * odds.growth * e * e, (odds.tilt * e - y.mean) * per_sd
    lower, upper = (y.lower - y.mean) * per_sd, (y.upper - y.mean) * per_sd
    curvature = odds.curvature * y.sd * y.sd
    if decision == MATCHING:
        return _matched(_Matched(best, centre, curvature, sign), lower, upper)
    radius = sqrt(maximum(best, 0.0) * (2.0 / curvature))
    return judged_mass(lower, upper, centre - radius, centre + radius, sign)


class _Matched(NamedTuple):
    """The density of a z-score, times the probability that matching then takes the branch."""

    best: Lanes
    centre: Lanes
    curvature: Lanes
    sign: Lanes


@inline
def _against(problem: Any, z: Lanes) -> Lanes:
    """The odds against the branch."""
    odds = problem.best - 0.5 * problem.curvature * square(z - problem.centre)
    return exp(minimum(-problem.sign * odds, _LARGEST))


@implements(integrand, _Matched)
def _matched_density(problem: Any, z: Lanes, weight: Lanes) -> Lanes:
    return normal_density(z, 1.0) / (1.0 + _against(problem, z))


@inline
def _matched(problem: _Matched, lower: Lanes, upper: Lanes) -> Lanes:
    """The integral between two z-scores.

    Without limits, the trapezoid rule is far quicker: on an even grid, the exponential of a
    quadratic follows from two multiplications a node, unless it would overflow.
    """
    best, centre, curvature, sign = problem
    if any_lane((lower > -1e15) | (upper < 1e15)):
        care = Care(SMOOTH, FAR, broadcast(FAR), False)
        return integrate(problem, maximum(lower, -REACH), minimum(upper, REACH), care)
    overflows = any_lane(abs(best) + 0.5 * curvature * square(abs(centre) + REACH) > _LARGEST)
    needed, count = REACH * sqrt(1.2 + 0.4 * curvature * (2.0 * clip(best, 0.0, 50.0) + 3.0)), 8
    while count < 400 and any_lane(needed > count):
        count += 1
    step, bend = REACH / count, sign * curvature
    above = below = _against(problem, broadcast(0.0))
    up, down = exp(bend * step * (0.5 * step - centre)), exp(bend * step * (0.5 * step + centre))
    result, curve = 1.0 / (1.0 + above), up * down
    weight, ratio = 1.0, math.exp(-0.5 * step * step)
    fade = ratio * ratio
    for node in range(1, count + 1):
        if overflows:
            above, below = _against(problem, node * step), _against(problem, -node * step)
        else:
            above, below, up, down = above * up, below * down, up * curve, down * curve
        weight, ratio = weight * ratio, ratio * fade
        result += weight * (2.0 + above + below) / ((1.0 + above) * (1.0 + below))
    return result * (step / ROOT_TWO_PI)

"""Model averaging with both measurements hidden.

Given the other cue's measurement v, the observer is the one of `localisation.rule`, whose estimate
rises with the gap u. The results are that observer's, averaged over v by the trapezoid rule, whose
error falls exponentially for a smooth integrand.

The coefficients of the rates (see `Features`) were chosen against far finer grids, for relative
errors near 1e-9 for buttons and 1e-7 for densities.
"""

from typing import Any, NamedTuple

from dynobs.models.causal.cues import (
    REACH,
    Cues,
    evaluate,
    fused_sd,
    peak_growth,
    rule_given,
    smaller_side,
)
from dynobs.models.causal.quadrature import Features, Grid, grid_for, node_at
from dynobs.models.causal.sharing import add_moments
from dynobs.models.localisation.rule import assessment, crossing, even_gap, parting, steepness
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
    value_of,
    where,
)
from dynobs.numerics.special import ROOT_TWO_PI, clip, exp, logistic, normal_tail, square

_MARGIN = 32.0  # squared SDs past an integrand's highest point, where it is 1e-7 of that
_MOST_NODES = 2000  # over the gap
_WIDENING = 6.0  # see `grid_for`


class Below(NamedTuple):
    """P(estimate < own.upper), or −P(estimate > own.upper) where that is the smaller."""


class Density(NamedTuple):
    """The density of a continuous report, or with `both` the joint density of the two cues'.

    If the own borders differ, the further results serve all reports between them (see `sharing`).
    """

    both: bool


@inline
def _features(cues: Cues, target: Lanes, blur: Lanes, fineness: float) -> Features:
    """Of the probability, given v, that the estimate plus noise of SD `blur` is below `target`.

    The narrow feature lies where the cues are fused: with a sharp other cue, the estimate then
    hardly moves with u.
    """
    own, other = cues.own, cues.other
    sd, furthest = own.shrink * own.sd, abs(other.mean) + 3.0 * other.sd
    rule = rule_given(cues, furthest)
    # The cues come apart as v moves, unless the observer is certain.
    doubt = where(abs(cues.prior_odds) < 1e3, 1.0, 0.0)
    apart = doubt * rule.curvature * steepness(rule.peak)
    slope = minimum(rule.pull * (1.0 + 0.5 * maximum(rule.peak, 0.0)), 1.0)
    rate = 0.9 * other.precision + 0.25 * (apart + doubt * square(peak_growth(cues) * furthest))
    rate += 0.5 * doubt * slope * slope / (sd * sd + blur * blur)
    pull = maximum(rule.pull * logistic(rule.peak), 1e-9)
    variance = blur * blur + square(1.0 - pull) / (1.0 / (sd * sd) + 1.5 * apart)
    radius = even_gap(rule_given(cues, target))
    place = target - (1.0 - pull) * clip((own.shrink * own.mean - target) / pull, -radius, radius)
    return Features(fineness * rate, place, fineness * 0.7 * pull * pull / variance)


@inline
def button_features(cues: Cues) -> Features:
    return _features(cues, cues.own.upper, broadcast(0.0), 1.65)


@inline
def _grid(cues: Cues, features: Features, reach: Lanes) -> Grid:
    mean, sd = cues.other.mean, cues.other.sd
    return grid_for(mean - reach * sd, mean + reach * sd, features, _WIDENING)


@inline
def _reach(distance: Lanes) -> Lanes:
    """The SDs that hold an integral whose integrand has a point at this squared distance."""
    return sqrt(minimum(value_of(distance) + _MARGIN, REACH**2))


@inline
def gap_score(cues: Cues, v: Lanes, gap: Lanes) -> Lanes:
    """The z-score of the own measurement."""
    own = cues.own
    return (v + gap - own.shrink * own.mean) * (1.0 / (own.shrink * own.sd))


@inline
def estimates(cues: Cues, rule: Any, v: Lanes, gap: Lanes) -> tuple[Lanes, Lanes]:
    """The averaged estimates of the own and of the other cue's place."""
    pull, odds, _, _ = assessment(rule, gap * gap)
    common, alone = logistic(odds), cues.other.shrink * v
    return v + gap - pull * gap * common, alone + common * (v - alone + (1.0 - pull) * gap)


@inline
def gap_window(cues: Cues, rule: Any, v: Lanes, reach: Lanes, blur: Lanes) -> tuple[Lanes, Lanes]:
    """The gaps within `reach` SDs of their mean, and of the own report."""
    own = cues.own
    low = high = own.shrink * own.mean - v
    for side in range(2):  # a loop, so that the search is compiled once
        target = own.upper + reach * blur if side else own.lower - reach * blur
        gap = crossing(rule, clip(target - v, -1e12 * own.sd, 1e12 * own.sd), 0.0)
        if side:
            high = minimum(gap, high + reach * own.shrink * own.sd)
        else:
            low = maximum(gap, low - reach * own.shrink * own.sd)
    return low, high


@inline
def gap_at_border(cues: Cues, v: Lanes) -> Lanes:
    return crossing(rule_given(cues, v), cues.own.upper - v, 0.0)


@inline
def weighted_tails(z: Lanes, weight: Lanes) -> tuple[Lanes, Lanes]:
    """weight·Φ(z) and weight·Φ(−z)."""
    tail, is_low = weight * normal_tail(z), copysign(1.0, z) < 0.0
    return where(is_low, tail, weight - tail), where(is_low, weight - tail, tail)


@implements(evaluate, Below)
def _below(task: Any, cues: Cues, more: Any) -> Lanes:
    other = cues.other
    reach = _reach(square(gap_score(cues, other.mean, gap_at_border(cues, other.mean))) + 6.0)
    grid = _grid(cues, button_features(cues), reach)
    below, above, power, ratio = broadcast(0.0), broadcast(0.0), grid.first, exp(grid.step)
    while any_lane(power <= grid.last):
        v, weight = node_at(grid, power)
        weight *= exp(-0.5 * square(v - other.mean) * other.precision)
        tails = weighted_tails(gap_score(cues, v, gap_at_border(cues, v)), weight)
        below, above, power = below + tails[0], above + tails[1], power * ratio
    return smaller_side(below, above)


@implements(evaluate, Density)
def _density(task: Any, cues: Cues, moments: Any) -> Lanes:
    own, other, rule = cues.own, cues.other, rule_given(cues, cues.other.mean)
    blur = maximum(own.motor_sd, 1e-4 * fused_sd(cues))  # no less noise would change the result
    report = 0.5 * (own.lower + own.upper)
    # Two points bound the distance: one without motor error, and one without sensory error.
    exact = gap_score(cues, other.mean, crossing(rule, report - other.mean, 0.0))
    slip = estimates(cues, rule, other.mean, own.shrink * own.mean - other.mean)[0] - report
    half = (report - own.lower) / blur
    reach = _reach(minimum(square(exact) + half * half, square(abs(slip) / blur + half)))
    rate, place, narrow = _features(cues, report, blur, 1.0)
    scale = 1.0 / (other.sd * own.shrink * own.sd * blur * ROOT_TWO_PI**3)
    if len(moments):  # each report has its own narrow feature
        rate, narrow = rate + narrow, 0.0 * narrow
    if task.both:
        reach, rate = broadcast(REACH), rate + 2.0 / square(other.motor_sd)
        scale /= other.motor_sd * ROOT_TWO_PI
    grid = _grid(cues, Features(rate, place, narrow), reach)
    result, power, ratio = broadcast(0.0), grid.first, exp(grid.step)
    while any_lane(power <= grid.last):
        v, weight = node_at(grid, power)
        distance = square(v - other.mean) * other.precision
        left = sqrt(maximum(reach * reach - value_of(distance), 0.0))
        weight *= scale * exp(-0.5 * distance)
        result += _over_gap(task, cues, v, weight, left, blur, moments)
        power *= ratio
    return result


@inline
def _over_gap(
    task: Any, cues: Cues, v: Lanes, weight: Lanes, reach: Lanes, blur: Lanes, moments: Any
) -> Lanes:
    """The trapezoid sum over the gap, for one v."""
    rule, report = rule_given(cues, v), 0.5 * (cues.own.lower + cues.own.upper)
    gap, high = gap_window(cues, rule, v, reach, blur)
    rate = _gap_rate(cues, rule, gap, high, blur)
    if task.both:
        rate += square((1.0 + 0.5 * clip(rule.peak, 0.0, 20.0)) / cues.other.motor_sd)
    rate *= clip(reach * reach * (1 / _MARGIN), 0.2, 1.0)  # a small share needs less precision
    spacing = value_of(maximum(1.0 / sqrt(rate), (high - gap) * (1 / _MOST_NODES)))
    result, weight, per_blur = broadcast(0.0), weight * spacing, 1.0 / blur
    last_term, last_slip = broadcast(0.0), broadcast(0.0)
    for node in range(_MOST_NODES):
        own, other = estimates(cues, rule, v, gap)
        slip = (own - report) * per_blur
        exponent = square(gap_score(cues, v, gap)) + slip * slip
        if task.both:
            exponent += square((other - cues.other.lower) * (1.0 / cues.other.motor_sd))
        term = where(gap < high, weight * exp(-0.5 * exponent), 0.0)
        result, gap = result + term, gap + spacing
        if node % 2:
            add_moments(moments, term, slip, last_term, last_slip)
        last_term, last_slip = term, slip
        if (node % 2 or not len(moments)) and not any_lane(gap < high):
            break
    return result


@inline
def _gap_rate(cues: Cues, rule: Any, low: Lanes, high: Lanes, blur: Lanes) -> Lanes:
    """The rate at the place between two gaps where the estimate is steepest."""
    gap, common, rate = parting(rule, low, high)
    slope = 1.0 - rule.pull * common * (1.0 - (1.0 - common) * rule.curvature * gap * gap)
    sd = cues.own.shrink * cues.own.sd
    return 0.85 * (1.0 / (sd * sd) + square(slope * (1.0 / blur))) + 0.2 * rate

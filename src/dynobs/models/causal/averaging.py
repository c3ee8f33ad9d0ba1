"""Model averaging with both measurements hidden.

Given the other cue's measurement v, the observer is the one of `localisation.rule`, whose estimate
rises with the gap u. The results are that observer's, averaged over v by the trapezoid rule, whose
error falls exponentially for smooth integrands. The spacings follow the integrand's sharpest
feature, and move smoothly with the parameters. Their constants were chosen for errors near 1e-8.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.causal.cues import (
    REACH,
    Cues,
    clip,
    evaluate,
    fused_sd,
    peak_growth,
    rule_given,
    square,
)
from dynobs.models.localisation.rule import assess, crossing
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    value_of,
    where,
)
from dynobs.numerics.special import ROOT_TWO_PI, exp, log, logistic, normal_cdf

_MARGIN = 38.0  # squared SDs past an integrand's highest point, at which it is 6e-9 of that


class Below(NamedTuple):
    """P(estimate < own.upper), or −P(estimate > own.upper) where that is the smaller."""

    tune: Any


class Density(NamedTuple):
    """The density of a continuous report, or with `both` the joint density of the two cues'.

    If the own borders differ, the results serve all reports between them: see `near_reports`.
    """

    both: bool
    tune: Any


class _Grid(NamedTuple):
    """Nodes v = centre + scale·asinh(squeeze·sinh τ), for evenly spaced τ.

    Far from the centre they are evenly spaced, and at the centre they are `squeeze` times as far
    apart. So a feature that is n times as narrow costs only about log n more nodes.
    """

    centre: Lanes
    scale: Lanes
    squeeze: Lanes
    step: Lanes  # of τ
    first: Lanes  # exp τ
    last: Lanes


@inline
def _exp_asinh(x: Lanes) -> Lanes:
    larger = abs(x) + sqrt(1.0 + x * x)
    return where(x < 0.0, 1.0 / larger, larger)


@inline
def _sinh(x: Lanes) -> Lanes:
    return 0.5 * (exp(x) - exp(-x))


@inline
def _steepness(peak: Lanes) -> Lanes:
    """The squared slope of the log-odds in u where the cues come apart, over the curvature."""
    return 2.0 * clip(peak, 0.0, 200.0) + 3.0


@inline
def _grid(
    cues: Cues, target: Lanes, blur: Lanes, reach: Lanes, least_rate: Lanes, even: Any, T: Any
) -> _Grid:
    """Nodes for the estimate `target`. A rate is one over the squared width of a feature.

    A sharp other cue makes one narrow feature: near v = target the cues are fused, and the estimate
    hardly moves with u. In `even` lanes, the nodes are everywhere as close as that needs.
    """
    other, sd = cues.other, cues.own.shrink * cues.own.sd
    furthest = abs(other.mean) + 3.0 * other.sd
    rule = rule_given(cues, furthest)
    doubt = where(abs(cues.prior_odds) < 1e3, 1.0, 0.0)
    parting = doubt * rule.curvature * _steepness(rule.peak)
    rate = (
        T[0] * other.precision
        + T[1] * (parting + doubt * square(peak_growth(cues) * furthest))
        + least_rate
    )
    pull = rule.pull * logistic(rule.peak)
    narrow = pull * pull / (blur * blur + square(1.0 - pull) / (1.0 / (sd * sd) + T[2] * parting))
    radius = sqrt(2.0 * maximum(rule_given(cues, target).peak, 0.0) / rule.curvature)
    spike = target - (1.0 - pull) * clip(cues.own.shrink * cues.own.mean - target, -radius, radius)
    low, high = other.mean - reach * other.sd, other.mean + reach * other.sd
    centre = clip(spike, low, high)
    narrow = T[3] * narrow
    narrow = where(even, narrow, 1.0 / (1.0 / narrow + square((spike - centre) / T[4])))
    spacing = maximum(1.0 / sqrt(rate + where(even, narrow, 0.0)), 1e-3 * other.sd)
    squeeze = clip(1.0 / (spacing * sqrt(rate + narrow)), 1e-6, 1.0)
    scale = maximum(T[4] * spacing, 0.1 * other.sd)
    first = _exp_asinh(_sinh((low - centre) / scale) / squeeze)
    last = _exp_asinh(_sinh((high - centre) / scale) / squeeze)
    return _Grid(
        value_of(centre),
        value_of(scale),
        value_of(squeeze),
        value_of(spacing / scale),
        value_of(first),
        value_of(last),
    )


@inline
def _node(grid: _Grid, power: Lanes) -> tuple[Lanes, Lanes]:
    """The place and the weight of the node at exp τ = `power`. Past the last, the weight is 0."""
    inside, power = power <= grid.last, minimum(power, grid.last)
    inverse = 1.0 / power
    x = 0.5 * grid.squeeze * (power - inverse)
    root = sqrt(1.0 + x * x)
    weight = grid.scale * grid.step * 0.5 * grid.squeeze * (power + inverse) / root
    return grid.centre + grid.scale * copysign(log(abs(x) + root), x), where(inside, weight, 0.0)


@inline
def gap_score(cues: Cues, other: Lanes, gap: Lanes) -> Lanes:
    """The z-score of the own measurement."""
    own = cues.own
    return (other + gap - own.shrink * own.mean) * (1.0 / (own.shrink * own.sd))


@inline
def _reach(distance: Lanes) -> Lanes:
    """The SDs that hold an integral whose integrand has a point at this squared distance."""
    return sqrt(minimum(value_of(distance) + _MARGIN, REACH**2))


@implements(evaluate, Below)
def _below(task: Any, cues: Cues, more: Any) -> Lanes:
    other, border = cues.other, cues.own.upper
    gap = crossing(rule_given(cues, other.mean), border - other.mean, 0.0)
    reach = _reach(square(gap_score(cues, other.mean, gap)))
    grid = _grid(cues, border, broadcast(0.0), reach, broadcast(0.0), reach < 0.0, task.tune)
    below, above, power, ratio = broadcast(0.0), broadcast(0.0), grid.first, exp(grid.step)
    while any_lane(power <= grid.last):
        v, weight = _node(grid, power)
        weight *= exp(-0.5 * square(v - other.mean) * other.precision)
        z = gap_score(cues, v, crossing(rule_given(cues, v), border - v, 0.0))
        tail = weight * normal_cdf(-abs(z))
        below += where(z < 0.0, tail, weight - tail)
        above += where(z < 0.0, weight - tail, tail)
        power *= ratio
    return where(below < above, below, -maximum(above, 1e-300)) / (below + above)


@inline
def estimates(cues: Cues, rule: Any, other: Lanes, gap: Lanes) -> tuple[Lanes, Lanes]:
    """The averaged estimates of the own and of the other cue's place."""
    pull, odds = assess(rule, gap)
    common, alone = logistic(odds), cues.other.shrink * other
    return other + gap - pull * gap * common, alone + common * (other - alone + (1.0 - pull) * gap)


@implements(evaluate, Density)
def _density(task: Any, cues: Cues, moments: Any) -> Lanes:
    own, other = cues.own, cues.other
    blur = maximum(own.motor_sd, 1e-4 * fused_sd(cues))  # no less noise would change the result
    report, rule = 0.5 * (own.lower + own.upper), rule_given(cues, other.mean)
    # Two points that bound the distance: no motor error, and no sensory error.
    exact = gap_score(cues, other.mean, crossing(rule, report - other.mean, 0.0))
    slip = estimates(cues, rule, other.mean, own.shrink * own.mean - other.mean)[0] - report
    reach = _reach(minimum(square(exact), square(slip / blur)))
    least_rate = broadcast(0.0)
    if task.both or len(moments):
        reach = broadcast(REACH)
    if task.both:
        least_rate = 2.0 / square(other.motor_sd)
    grid = _grid(cues, report, blur, reach, least_rate, own.upper > own.lower, task.tune)
    scale = 1.0 / (other.sd * own.shrink * own.sd * blur * ROOT_TWO_PI**3)
    if task.both:
        scale /= other.motor_sd * ROOT_TWO_PI
    result, power, ratio = broadcast(0.0), grid.first, exp(grid.step)
    while any_lane(power <= grid.last):
        v, weight = _node(grid, power)
        distance = square(v - other.mean) * other.precision
        left = sqrt(maximum(reach * reach - value_of(distance), 0.0))
        result += _given(task, cues, v, weight * scale, distance, left, blur, moments)
        power *= ratio
    return result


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
def _gap_spacing(task: Any, cues: Cues, rule: Any, low: Lanes, high: Lanes, blur: Lanes) -> Lanes:
    """The spacing that the steepest place between two gaps needs."""
    T = task.tune
    peak = maximum(rule.peak, 0.0)
    steepest = sqrt((2.0 * peak + 4.0 / (1.0 + 0.3 * peak)) / rule.curvature)
    gap = clip(steepest, maximum(low, -high), maximum(-low, high))
    odds, exponent = assess(rule, gap)[1], rule.curvature * gap * gap
    common = logistic(odds)
    slope = 1.0 - rule.pull * common * (1.0 - (1.0 - common) * exponent)
    parting = (
        clip(2.5 - 0.1 * abs(odds), 0.0, 1.0)
        * rule.curvature
        * minimum(exponent + 3.0, _steepness(peak))
    )
    rate = (
        T[5] * (1.0 / square(cues.own.shrink * cues.own.sd) + square(slope / blur)) + T[6] * parting
    )
    if task.both:
        rate += square((1.0 + 0.5 * clip(peak, 0.0, 20.0)) / cues.other.motor_sd)
    return value_of(maximum(1.0 / sqrt(rate), 5e-4 * (high - low)))


@inline
def _given(
    task: Any,
    cues: Cues,
    v: Lanes,
    weight: Lanes,
    distance: Lanes,
    reach: Lanes,
    blur: Lanes,
    moments: Any,
) -> Lanes:
    """The trapezoid sum over the gap, for one v."""
    rule, report = rule_given(cues, v), 0.5 * (cues.own.lower + cues.own.upper)
    gap, high = gap_window(cues, rule, v, reach, blur)
    spacing = _gap_spacing(task, cues, rule, gap, high, blur)
    result, weight, per_blur = broadcast(0.0), weight * spacing, 1.0 / blur
    while any_lane(gap < high):
        own, other = estimates(cues, rule, v, gap)
        slip = (own - report) * per_blur
        exponent = distance + square(gap_score(cues, v, gap)) + slip * slip
        if task.both:
            exponent += square((other - cues.other.lower) * (1.0 / cues.other.motor_sd))
        term = where(gap < high, weight * exp(-0.5 * exponent), 0.0)
        result, gap = result + term, gap + spacing
        for power in range(len(moments)):
            term *= slip
            store(moments, power * WIDTH, load(moments, power * WIDTH) + term)
    return result


def terms_needed(half_width: float) -> int:
    """For an error of 1e-11 in `near_reports`, this many motor SDs from the middle."""
    return int(half_width**2 + 9.5 * half_width + 12)


@kernel
def near_reports(moments: np.ndarray, ends: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The densities (sets, reports) of many reports of one condition, from one integral.

    Measure the estimate s and a report r from the job's middle, in motor SDs. Then
    exp(−(s − r)²/2) = exp(−r²/2)·Σ rᵏ/k!·sᵏ·exp(−s²/2), and `Density` has integrated the last two
    factors (the fast Gauss transform). `offsets` holds r, and each job has those up to its end.
    """
    result, n_sets = np.zeros_like(offsets), len(offsets)
    for job, end in enumerate(ends):
        start = ends[job - 1] if job else 0
        for chosen in range(n_sets):
            block, lane = divmod(job * n_sets + chosen, WIDTH)
            found, r = result[chosen, start:end], offsets[chosen, start:end]
            for power in range(moments.shape[1] - 1, -1, -1):
                moment, share = moments[block, power, lane], 1.0 / (power + 1)
                for each in range(len(r)):
                    found[each] = found[each] * (r[each] * share) + moment
    return result * np.exp(-0.5 * offsets * offsets)

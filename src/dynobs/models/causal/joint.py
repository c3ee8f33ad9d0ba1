"""Model averaging, when one presentation has several reports.

Both places are posterior means, so their Jacobian in the measurements has the sign of a covariance
matrix. Hence each estimate rises with its own measurement, and the curve on which one estimate is
at a border meets the other's curve exactly once, at a *corner* (a, v). By Green's theorem,

    P(both below their borders) = P(own below its border, other measurement < v)
                                + P(other below its border, own measurement < a)
                                − P(own measurement < a, other measurement < v).

This holds for any density, and so also for the trials that are judged the same or different.
"""

from typing import Any, NamedTuple

from dynobs.models.causal.averaging import estimates, gap_score, gap_window
from dynobs.models.causal.branches import (
    POSTERIOR,
    Branch,
    branch_probability,
    judged_mass,
    mass_between,
)
from dynobs.models.causal.cues import (
    DIFFERENT,
    EITHER,
    FAR,
    REACH,
    SAME,
    Cues,
    evaluate,
    normal_density,
    peak_growth,
    rule_given,
    with_borders,
    with_cues,
)
from dynobs.models.causal.quadrature import KINKED, SMOOTH, Care, integrand, integrate, opening
from dynobs.models.localisation.rule import assessment, crossing, even_gap
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
    value_of,
    where,
)
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import ROOT_TWO_PI, clip, exp, logistic, square


class BothBelow(NamedTuple):
    """P(each estimate is below its cue's upper border, and `judgement`)."""

    judgement: int


class Pointed(NamedTuple):
    """The density of continuous reports, times the probability of the rest of the reports.

    If there is a button, it is the own report.
    """

    own: bool
    other: bool
    judgement: int


class _Corner(NamedTuple):
    cues: Cues


class _Curve(NamedTuple):
    cues: Cues
    judgement: int


class _OverOther(NamedTuple):
    task: Pointed
    cues: Cues


class _OverGap(NamedTuple):
    task: Pointed
    cues: Cues
    rule: Any
    other: Lanes
    scale: Lanes


@implements(evaluate, BothBelow)
def _both_below(task: Any, cues: Cues, more: Any) -> Lanes:
    own, other, ends = cues.own, cues.other, broadcast(40.0)
    odds = find_root(_Corner(cues), broadcast(0.0), -ends, ends)[0]
    a, v = _corner_at(cues, odds)
    # The sum is stationary in the corner, which therefore needs no tangents.
    a = value_of(where(other.upper > 0.5 * FAR, -FAR, where(own.upper > 0.5 * FAR, FAR, a)))
    v = value_of(where(other.upper > 0.5 * FAR, FAR, where(own.upper > 0.5 * FAR, -FAR, v)))
    below = with_cues(
        cues,
        with_borders(own, own.lower, a * own.shrink),
        with_borders(other, other.lower, v * other.shrink),
    )
    result = -branch_probability(Branch(False, task.judgement, POSTERIOR), below, more)
    for _ in range(2):
        result += _along_curve(_Curve(cues, task.judgement), v)
        cues, v = with_cues(cues, cues.other, cues.own), a
    return result


@inline
def _corner_at(cues: Cues, odds: Lanes) -> tuple[Lanes, Lanes]:
    """The measurements that would put both estimates on their borders, at these log-odds."""
    own, other, prior = cues.own, cues.other, cues.prior_precision
    common, apart = logistic(odds), logistic(-odds)
    fused = (own.precision + prior) * own.upper + (other.precision + prior) * other.upper
    fused /= own.precision + other.precision + prior * (1.0 + common)
    a, v = (own.upper - common * fused) / apart, (other.upper - common * fused) / apart
    return a / own.shrink, v / other.shrink


@implements(newton_step, _Corner)
def _corner_step(problem: Any, odds: Lanes, count: int) -> Step:
    """An infinite step makes the search bisect."""
    a, v = _corner_at(problem.cues, odds)
    found = assessment(rule_given(problem.cues, v), square(problem.cues.own.shrink * a - v)).odds
    return Step(value_of(odds - found), broadcast(FAR), broadcast(count) < 40.0, None)


@inline
def _root(cues: Cues, judgement: int) -> Lanes:
    """Where the interval of gaps that is called the same opens."""
    found = opening(rule_given(cues, broadcast(0.0)).peak, peak_growth(cues), cues.other.sd)
    return broadcast(FAR) if judgement == EITHER else found


@inline
def _along_curve(curve: _Curve, end: Lanes) -> Lanes:
    """P(own estimate below its border, the judgement, other measurement < `end`).

    The integrand has kinks where the odds on the curve are even. The pull is half its full size
    there, so that the gap is linear in v, and the kinks are the roots of a quadratic.
    """
    cues = curve.cues
    rule, border, reach = rule_given(cues, broadcast(0.0)), cues.own.upper, REACH * cues.other.sd
    low, high = cues.other.mean - reach, minimum(end, cues.other.mean + reach)
    c = rule.curvature / square(1.0 - 0.5 * rule.pull)
    leading, constant = c - peak_growth(cues), c * border * border - 2.0 * rule.peak
    q = c * border + copysign(sqrt(maximum(square(c * border) - leading * constant, 0.0)), border)
    first, second = clip(q / leading, low, high), clip(constant / q, low, high)
    care, result = Care(KINKED, FAR, _root(cues, curve.judgement), False), broadcast(0.0)
    for piece in range(2 if curve.judgement == EITHER else 0, 3):
        top = high if piece == 2 else maximum(first, second) if piece else minimum(first, second)
        result, low = result + integrate(curve, low, top, care), top
    return result


@implements(integrand, _Curve)
def _below_curve(problem: Any, v: Lanes, weight: Lanes) -> Lanes:
    cues, lowest = problem.cues, broadcast(-FAR)
    rule, bounded = rule_given(cues, v), cues.own.upper < 0.5 * FAR
    gap = crossing(rule, where(bounded, cues.own.upper - v, 0.0), 0.0)
    z = where(bounded, gap_score(cues, v, gap), FAR)
    density = normal_density(v - cues.other.mean, cues.other.sd)
    if problem.judgement == EITHER:
        return density * mass_between(lowest, z)
    even = even_gap(rule)
    left, right = gap_score(cues, v, -even), gap_score(cues, v, even)
    sign = broadcast(1.0 if problem.judgement == SAME else -1.0)
    return density * judged_mass(lowest, z, left, right, sign)


@inline
def _longest(task: Any, cues: Cues, sd: Lanes, spread: Lanes) -> Lanes:
    """A panel whose nodes cannot miss a continuous report. `spread` widens the own one."""
    longest = broadcast(FAR)
    if task.own:
        longest = 80.0 * (cues.own.motor_sd + spread)
    if task.other:
        longest = minimum(longest, 80.0 * cues.other.motor_sd)
    return maximum(longest, 0.3 * sd)


@inline
def _unit(task: Any, cues: Cues) -> Lanes:
    """Densities are multiplied by this within the integrals, whose tolerances have no unit."""
    own, other = cues.own.shrink * cues.own.sd, cues.other.shrink * cues.other.sd
    return (own if task.own else broadcast(1.0)) * (other if task.other else broadcast(1.0))


@implements(evaluate, Pointed)
def _pointed(task: Any, cues: Cues, more: Any) -> Lanes:
    own, other, reach = cues.own, cues.other, REACH * cues.other.sd
    spread = own.shrink * own.sd / rule_given(cues, other.mean).stretch
    # A button, or a report with little motor noise, makes steps where it meets the judgement.
    smooth = (own.lower == own.upper) & (3.0 * own.motor_sd > other.sd)
    longest = _longest(task, cues, other.sd, spread)
    care = Care(where(smooth, SMOOTH, KINKED), longest, _root(cues, task.judgement), False)
    found = integrate(_OverOther(task, cues), other.mean - reach, other.mean + reach, care)
    return found / _unit(task, cues)


@implements(integrand, _OverOther)
def _over_other(problem: Any, v: Lanes, weight: Lanes) -> Lanes:
    task, cues = problem.task, problem.cues
    own, other, rule = cues.own, cues.other, rule_given(cues, v)
    reach = sqrt(maximum(REACH**2 - value_of(square(v - other.mean) * other.precision), 0.0))
    low, high = gap_window(cues, rule, v, reach, own.motor_sd * (1.0 if task.own else 0.0))
    even = even_gap(rule) if task.judgement != EITHER else broadcast(FAR)
    longest = _longest(task, cues, own.shrink * own.sd, broadcast(0.0))
    care, result = Care(SMOOTH, longest, broadcast(FAR), False), broadcast(0.0)
    scale = normal_density(v - other.mean, other.sd) * other.sd * _unit(task, cues)
    for side in range(2 if task.judgement == DIFFERENT else 1):
        first, last = maximum(low, -even), minimum(high, even)
        if task.judgement == DIFFERENT:
            first, last = (maximum(low, even), high) if side else (low, minimum(high, -even))
        result += integrate(_OverGap(task, cues, rule, v, scale), first, last, care)
    return result / other.sd


@implements(integrand, _OverGap)
def _over_gap(problem: Any, gap: Lanes, weight: Lanes) -> Lanes:
    task, cues = problem.task, problem.cues
    own, other = cues.own, cues.other
    own_estimate, other_estimate = estimates(cues, problem.rule, problem.other, gap)
    exponent = square(gap_score(cues, problem.other, gap))
    scale = problem.scale / (own.shrink * own.sd * ROOT_TWO_PI)
    if task.own:
        exponent += square((own_estimate - own.lower) * (1.0 / own.motor_sd))
        scale /= own.motor_sd * ROOT_TWO_PI
    if task.other:
        exponent += square((other_estimate - other.lower) * (1.0 / other.motor_sd))
        scale /= other.motor_sd * ROOT_TWO_PI
    return scale * exp(-0.5 * exponent)

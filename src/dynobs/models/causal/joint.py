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
    rule_given,
    square,
    with_borders,
    with_cues,
)
from dynobs.models.causal.quadrature import integrand, integrate
from dynobs.models.localisation.rule import assess, crossing
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, broadcast, maximum, minimum, sqrt, value_of, where
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import ROOT_TWO_PI, exp, logistic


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
    result = -branch_probability(Branch(False, task.judgement, POSTERIOR), below)
    for _ in range(2):
        mean, reach = cues.other.mean, REACH * cues.other.sd
        result += integrate(
            _Curve(cues, task.judgement), mean - reach, minimum(v, mean + reach), 1.01 * reach
        )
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
    found = assess(rule_given(problem.cues, v), problem.cues.own.shrink * a - v)[1]
    return Step(value_of(odds - found), broadcast(FAR), broadcast(count) < 40.0, None)


@inline
def _even_gap(rule: Any) -> Lanes:
    return sqrt(2.0 * maximum(rule.peak, 0.0) / rule.curvature)


@inline
def _other_density(cues: Cues, v: Lanes) -> Lanes:
    other = cues.other
    return exp(-0.5 * square(v - other.mean) * other.precision) / (other.sd * ROOT_TWO_PI)


@implements(integrand, _Curve)
def _below_curve(problem: Any, v: Lanes) -> Lanes:
    cues, lowest = problem.cues, broadcast(-FAR)
    rule, bounded = rule_given(cues, v), cues.own.upper < 0.5 * FAR
    gap = crossing(rule, where(bounded, cues.own.upper - v, 0.0), 0.0)
    z = where(bounded, gap_score(cues, v, gap), FAR)
    if problem.judgement == EITHER:
        return _other_density(cues, v) * mass_between(lowest, z)
    left, right = gap_score(cues, v, -_even_gap(rule)), gap_score(cues, v, _even_gap(rule))
    sign = broadcast(1.0 if problem.judgement == SAME else -1.0)
    return _other_density(cues, v) * judged_mass(lowest, z, left, right, sign)


@inline
def _longest(task: Any, cues: Cues, sd: Lanes, spread: Lanes) -> Lanes:
    """A panel whose nodes cannot miss a continuous report. `spread` widens the own one."""
    longest = 1.01 * REACH * sd
    if task.own:
        longest = minimum(longest, 40.0 * (cues.own.motor_sd + spread))
    if task.other:
        longest = minimum(longest, 20.0 * cues.other.motor_sd)
    return maximum(longest, 0.05 * sd)


@implements(evaluate, Pointed)
def _pointed(task: Any, cues: Cues, more: Any) -> Lanes:
    own, other, reach = cues.own, cues.other, REACH * cues.other.sd
    spread = own.shrink * own.sd / rule_given(cues, other.mean).stretch
    longest = _longest(task, cues, other.sd, spread)
    result = integrate(_OverOther(task, cues), other.mean - reach, other.mean + reach, longest)
    if task.own:
        result /= own.shrink * own.sd
    if task.other:
        result /= other.shrink * other.sd
    return result


@implements(integrand, _OverOther)
def _over_other(problem: Any, v: Lanes) -> Lanes:
    task, cues = problem.task, problem.cues
    own, rule = cues.own, rule_given(cues, v)
    reach = sqrt(
        maximum(REACH**2 - value_of(square(v - cues.other.mean) * cues.other.precision), 0.0)
    )
    low, high = gap_window(cues, rule, v, reach, own.motor_sd * (1.0 if task.own else 0.0))
    even = _even_gap(rule) if task.judgement != EITHER else broadcast(FAR)
    longest, result = (
        _longest(task, cues, 2.0 * own.shrink * own.sd, broadcast(0.0)),
        broadcast(0.0),
    )
    for side in range(2 if task.judgement == DIFFERENT else 1):
        first, last = maximum(low, -even), minimum(high, even)
        if task.judgement == DIFFERENT:
            first, last = (maximum(low, even), high) if side else (low, minimum(high, -even))
        result += integrate(_OverGap(task, cues, rule, v), first, last, longest)
    return result * _other_density(cues, v)


@implements(integrand, _OverGap)
def _over_gap(problem: Any, gap: Lanes) -> Lanes:
    """A report's density is taken for each SD of its cue's estimate, so that it has no unit."""
    task, cues = problem.task, problem.cues
    own, other = cues.own, cues.other
    own_estimate, other_estimate = estimates(cues, problem.rule, problem.other, gap)
    exponent = square(gap_score(cues, problem.other, gap))
    scale = 1.0 / (own.shrink * own.sd * ROOT_TWO_PI)
    if task.own:
        exponent += square((own_estimate - own.lower) * (1.0 / own.motor_sd))
        scale *= own.shrink * own.sd / (own.motor_sd * ROOT_TWO_PI)
    if task.other:
        exponent += square((other_estimate - other.lower) * (1.0 / other.motor_sd))
        scale *= other.shrink * other.sd / (other.motor_sd * ROOT_TWO_PI)
    return scale * exp(-0.5 * exponent)

"""The inference rule: from an internal sound to the two estimates and the odds between them.

Everything is measured from the light V. Let m be the segregated estimate, which is linear in the
internal sound, and u = m − V the *gap*. Then

    fused estimate = V + (1 − k) u,    segregated estimate = V + u,

with the light's pull k in (0, 1), and both k and the log-odds of a common cause depend on u²
alone. `assessment` and `crossing` are all that a response rule needs of an observer; here they are
for one who knows the light's reliability (Beierholm et al. 2020, eqs. 3 to 7).
"""

from typing import Any, NamedTuple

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
from dynobs.numerics.special import SMALLEST, clip, exp, log, rough_exp

CERTAIN = 1e30  # log-odds that no evidence overturns
_PRECISE = 2e-5  # Halley's error is cubic, so this leaves about 1e-8 of a unit of log-odds


@inline
def auditory_terms(
    sigma_auditory: Lanes, sigma_prior: Lanes, p_common: Lanes, forced: Lanes
) -> tuple[Lanes, ...]:
    """What the rule needs of the parameters, in the order of `TERMS`.

    m is normal with mean shrink·sound and SD `gap_sd`. `precision` is the observer's about the
    sound's place, given the sound alone. `forced` is 1 for fusion, −1 for segregation, or else 0.
    """
    prior_precision, heard = 1.0 / (sigma_prior * sigma_prior), 1.0 / sigma_auditory
    precision = heard * heard + prior_precision
    odds = where(forced == 0.0, prior_log_odds(p_common), forced * CERTAIN)
    return heard * heard / precision, heard / precision, precision, prior_precision, odds


TERMS = ("shrink", "gap_sd", "precision", "prior_precision", "prior_odds")


@inline
def prior_log_odds(p: Lanes) -> Lanes:
    odds = log(maximum(p, SMALLEST)) - log(maximum(1.0 - p, SMALLEST))
    return where(p > 0.0, where(p < 1.0, odds, CERTAIN), -CERTAIN)


class Scene(NamedTuple):
    """What the rule on one row depends on, besides the learner's belief."""

    light: Lanes  # V, measured from the mean of the spatial prior
    n_dots: Lanes
    share: Lanes  # the cloud's reliability for each unit of one dot's: n/(n + 1)
    scatter: Lanes  # the dots' sum of squares
    precision: Lanes
    prior_precision: Lanes
    prior_odds: Lanes


class Assessment(NamedTuple):
    """The rule at one gap. The slopes are by u²."""

    pull: Lanes
    odds: Lanes  # the log-odds of a common cause
    pull_slope: Lanes
    odds_slope: Lanes


def rule_at(kind: Any, belief: Any, scene: Scene) -> Any:
    """The rule for a kind of belief, and the segregated visual estimate as a share of V."""


def assessment(rule: Any, square: Lanes) -> Any:
    """The `Assessment` at a squared gap."""


def crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """The gap at which the averaged estimate is V + target. `boost` is added to the log-odds."""


class PointBelief(NamedTuple):
    """The belief is one number, the precision of a dot."""

    length: int = 0


class KnownReliability(NamedTuple):
    """log-odds = peak − curvature·u²/2."""

    pull: Lanes
    stretch: Lanes  # 1/(1 − pull)
    curvature: Lanes
    peak: Lanes


@inline
def known_reliability(
    reliability: Lanes, visual: Lanes, precision: Lanes, prior_precision: Lanes, prior_odds: Lanes
) -> KnownReliability:
    fused, seen = precision + reliability, prior_precision + reliability
    pull, apart = reliability / fused, prior_precision * reliability / seen
    narrowing = precision * seen / (prior_precision * fused)
    peak = prior_odds + 0.5 * (log(narrowing) + apart * (visual * visual))
    return KnownReliability(pull, fused / precision, precision * pull, peak)


@implements(rule_at, PointBelief)
def _rule_at(kind: Any, belief: Any, scene: Scene) -> Any:
    reliability, prior = scene.share * belief, scene.prior_precision
    rule = known_reliability(reliability, scene.light, scene.precision, prior, scene.prior_odds)
    return rule, reliability / (reliability + prior)


@implements(assessment, KnownReliability)
def _assessment(rule: Any, square: Lanes) -> Any:
    slope = -0.5 * rule.curvature
    return Assessment(rule.pull, rule.peak + slope * square, broadcast(0.0), slope)


@implements(crossing, KnownReliability)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    return copysign(closed_form_crossing(rule, abs(target), boost), target)


@inline
def _halley_step(
    rule: Any, target: Lanes, boost: float, gap: Lanes, rough: bool
) -> tuple[Lanes, Lanes]:
    """The excess and the step for u (1 − k π(u)) = t, as (u − t)·odds against = t − (1 − k) u."""
    kept, rate, beyond = 1.0 - rule.pull, rule.curvature * gap, gap - target
    surprise = minimum(rate * (0.5 * gap) - (rule.peak + boost), 200.0)
    against = rough_exp(surprise) if rough else exp(surprise)
    excess = beyond * against + (kept * gap - target)
    slope = against * (1.0 + beyond * rate) + kept
    half_bend = against * (rate + 0.5 * beyond * (rate * rate + rule.curvature))
    square = slope * slope
    return excess, excess * slope / maximum(square - excess * half_bend, 0.25 * square)


@inline
def rough_crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """One step from where the odds are even, kept between the two estimates' gaps."""
    low, high = target, target * rule.stretch
    even = sqrt(maximum(rule.peak + boost, 0.0) * (2.0 / rule.curvature))
    gap = minimum(high, maximum(low, even))
    return minimum(high, maximum(gap - _halley_step(rule, target, boost, gap, True)[1], low))


class _Crossing(NamedTuple):
    rule: KnownReliability
    target: Lanes
    boost: float


@implements(newton_step, _Crossing)
def _crossing_step(problem: Any, gap: Lanes, count: int) -> Step:
    """The search ends when a step's square, in units of log-odds, is below `_PRECISE`."""
    rule = problem.rule
    excess, step = _halley_step(rule, problem.target, problem.boost, gap, False)
    going = step * step * (rule.curvature * (1.0 + rule.curvature * gap * gap)) > _PRECISE
    return Step(excess, step, going, None)


@inline
def closed_form_crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """The gap for a target ≥ 0. A posterior mean rises with its measurement, so there is one."""
    start = rough_crossing(rule, target, boost)
    gap, step = find_root(_Crossing(rule, target, boost), start, target, target * rule.stretch)
    return gap - step.size


class _EvenOdds(NamedTuple):
    rule: Any
    exists: Any


@implements(newton_step, _EvenOdds)
def _even_step(problem: Any, square: Lanes, count: int) -> Step:
    at = assessment(problem.rule, square)
    step = where(problem.exists, at.odds / minimum(at.odds_slope, -1e-100), 0.0)
    return Step(-at.odds, step, (abs(at.odds) > 1e-5) & (abs(step) > 1e-12 * square), None)


@inline
def even_gap(rule: Any) -> Lanes:
    """The gap at which the odds are even. The search is in u², in which they are nearly linear."""
    zero = broadcast(0.0)
    peak = assessment(rule, zero).odds
    exists = (peak > 0.0) & (peak < 0.1 * CERTAIN)
    square, step = find_root(_EvenOdds(rule, exists), zero, zero, broadcast(1e200))
    found = sqrt(where(step.going, square, square - step.size))
    return where(exists, found, where(peak > 0.0, CERTAIN, 0.0))


@inline
def nearly_known(rule: Any, gap: Lanes) -> KnownReliability:
    """The rule for a known reliability that agrees with any rule near a gap, without tangents."""
    at = assessment(rule, gap * gap)
    pull, curvature = value_of(at.pull), maximum(-2.0 * value_of(at.odds_slope), 1e-100)
    peak = value_of(at.odds) + 0.5 * curvature * gap * gap
    return KnownReliability(pull, 1.0 / (1.0 - pull), curvature, peak)


@inline
def steepness(peak: Lanes) -> Lanes:
    """The squared slope of the log-odds in u where the cues come apart, over the curvature."""
    return 2.0 * clip(peak, 0.0, 200.0) + 3.0


@inline
def parting(rule: KnownReliability, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Where, between two gaps, the averaged estimate is steepest as the cues come apart.

    Returns the size of that gap, the probability of a common cause there, and 1/width² of its fall.
    """
    peak = maximum(rule.peak, 0.0)
    steepest = sqrt((2.0 * peak + 4.0 / (1.0 + 0.3 * peak)) * (1.0 / rule.curvature))
    gap = clip(steepest, maximum(low, -high), maximum(-low, high))
    odds, exponent = assessment(rule, gap * gap).odds, rule.curvature * gap * gap
    doubt = clip(2.5 - 0.1 * abs(odds), 0.0, 1.0)
    rate = doubt * rule.curvature * minimum(exponent + 3.0, steepness(peak))
    return gap, 1.0 / (1.0 + rough_exp(-odds)), rate

"""The inference rule: from an internal sound to the two estimates and the odds between them.

Everything is measured from the light V. Let m be the segregated estimate, which is linear in the
internal sound, and u = m − V the *gap*. Then

    fused estimate = V + (1 − k) u,    segregated estimate = V + u,

with the light's pull k in (0, 1), and both k and the log-odds of a common cause depend on u²
alone. `assess` and `crossing` are all that a response rule needs of an observer; here they are
for one who knows the light's reliability (Beierholm et al. 2020, eqs. 3 to 7).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from dynobs.numerics.blocks import parameter
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
)
from dynobs.numerics.roots import MOST_STEPS, Step, bracketed, find_root, newton_step  # noqa: F401
from dynobs.numerics.special import exp, log, rough_exp

CERTAIN = 1e30  # log-odds that no evidence overturns
_PRECISE = 2e-5  # Halley's error is cubic, so this leaves about 1e-8 of a unit of log-odds

# The order of `hearing`'s arrays.
SHRINK, NOISE, PRECISION, PRIOR_PRECISION, PRIOR_ODDS = range(5)


def hearing(
    sigma_auditory: np.ndarray, sigma_prior: np.ndarray, p_common: np.ndarray
) -> tuple[np.ndarray, ...]:
    """What the rule needs of the parameters.

    m is normal with mean SHRINK·auditory and SD NOISE; PRECISION is the observer's about the
    sound's place, given the sound alone.
    """
    prior_precision = sigma_prior**-2.0
    precision = sigma_auditory**-2.0 + prior_precision
    shrink = sigma_auditory**-2.0 / precision
    odds = np.clip(logit(p_common), -CERTAIN, CERTAIN)
    return shrink, shrink * sigma_auditory, precision, prior_precision, odds


def rule_at(beliefs: Any, ears: np.ndarray, cell: int, row: int, first: int) -> Any:
    """The rule on one row, for the sets from `first` on. `ears` is `padded(*hearing(...))`."""


def assess(rule: Any, gap: Lanes) -> Any:
    """The pull and the log-odds of a common cause."""


def crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """The gap at which the averaged estimate is V + target. `boost` is added to the log-odds."""


class Reliabilities(NamedTuple):
    """A learner's point estimates."""

    visual: np.ndarray
    share: np.ndarray  # the cloud's reliability for each unit of one dot's: n/(n + 1)
    precision: np.ndarray  # of one dot, (rows, 1, sets)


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


@implements(rule_at, Reliabilities)
def _rule_at(beliefs: Any, ears: np.ndarray, cell: int, row: int, first: int) -> Any:
    return known_reliability(
        beliefs.share[row] * parameter(beliefs.precision, row, 0, first),
        broadcast(beliefs.visual[row]),
        parameter(ears, cell, PRECISION, first),
        parameter(ears, cell, PRIOR_PRECISION, first),
        parameter(ears, cell, PRIOR_ODDS, first),
    )


@implements(assess, KnownReliability)
def _assess(rule: Any, gap: Lanes) -> Any:
    return rule.pull, rule.peak - 0.5 * rule.curvature * gap * gap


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

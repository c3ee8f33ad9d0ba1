"""The probability of a report over the hidden sound, for any inference rule (see `rule`).

The axis of the gap u falls into *pieces*, in each of which the reported estimate is monotone. So a
button owns one interval of each piece, whose probability is a difference of two normal tails.
Matching and continuous reports need an integral over that interval (see `integrals`).
"""

from typing import Any, NamedTuple

from dynobs.models.localisation.rule import CERTAIN, assessment, crossing, even_gap
from dynobs.models.localisation.visual_estimate import visual_crossing
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, maximum, minimum, where
from dynobs.numerics.special import Probability, exp, logistic, normal_mass

FAR = 1e30  # stands for an infinite border


class Trial(NamedTuple):
    """One report and the gap's distribution. Places are measured from the light."""

    lower: Lanes  # a button's borders; a continuous report is both
    upper: Lanes
    motor: Lanes
    mean: Lanes
    sd: Lanes
    alone: Lanes  # the segregated visual estimate
    same: Lanes  # 1 or 0 for a judgement of unity, or else NaN
    centre: Lanes  # the gaps that the fixed criterion calls "same" are centre ± radius
    radius: Lanes


class AveragedSound(NamedTuple):
    """A posterior mean rises with its measurement, so this estimate is one piece."""

    of_light: bool = False
    matching: bool = False
    averaged: bool = True


class AveragedLight(NamedTuple):
    """Three pieces: it falls from the segregated estimate, rises, and falls back."""

    of_light: bool = True
    matching: bool = False
    averaged: bool = True


class Switched(NamedTuple):
    """The fused estimate, and then the segregated one above and below the fused gaps."""

    of_light: bool
    matching: bool
    by_criterion: bool
    averaged: bool = False


class Intervals(NamedTuple):
    estimate: Any


def n_pieces(estimate: Any) -> Any:
    """How many pieces there are."""


def passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    """The gap at which a piece's estimate passes a border, or the end nearest to doing so."""


def estimate_at(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    """A piece's estimate at a gap, and the probability that the observer takes it."""


def limits_of(estimate: Any, rule: Any, trial: Trial) -> Any:
    """The gaps between which the first piece applies. The others apply above and below."""


@implements(n_pieces, AveragedSound)
def _one_piece(estimate: Any) -> int:
    return 1


@implements(n_pieces, AveragedLight)
@implements(n_pieces, Switched)
def _several_pieces(estimate: Any) -> int:
    return 2 if estimate.matching else 3


@inline
def _crossing(rule: Any, border: Lanes, boost: float) -> Lanes:
    finite = abs(border) < 0.5 * FAR
    if not any_lane(finite):
        return border
    return where(finite, crossing(rule, where(finite, border, 0.0), boost), border)


@implements(passes, AveragedSound)
def _sound_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    return _crossing(rule, border, 0.0)


@implements(passes, AveragedLight)
def _light_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    return visual_crossing(rule, trial.alone, border, piece, trial.mean, trial.sd)


@implements(passes, Switched)
def _branch_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    if piece == 0:
        return _crossing(rule, border, 2 * CERTAIN)
    return where(border < trial.alone, -FAR, FAR) if estimate.of_light else border


@implements(estimate_at, AveragedSound)
@implements(estimate_at, AveragedLight)
def _averaged(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    at, apart = assessment(rule, gap * gap), trial.alone if estimate.of_light else gap
    return apart + logistic(at.odds) * ((1.0 - at.pull) * gap - apart), broadcast(1.0)


@implements(estimate_at, Switched)
def _branch(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    at, apart = assessment(rule, gap * gap), trial.alone if estimate.of_light else gap
    chance = logistic(-at.odds if piece else at.odds) if estimate.matching else broadcast(1.0)
    return apart if piece else (1.0 - at.pull) * gap, chance


@implements(limits_of, AveragedSound)
@implements(limits_of, AveragedLight)
def _no_limits(estimate: Any, rule: Any, trial: Trial) -> Any:
    return None


@implements(limits_of, Switched)
def _fused_gaps(estimate: Any, rule: Any, trial: Trial) -> Any:
    if estimate.matching or estimate.by_criterion:
        return trial.centre - trial.radius, trial.centre + trial.radius, estimate.matching
    even = even_gap(rule) + 0.0 * trial.radius
    return -even, even, False


@inline
def interval(
    estimate: Any, rule: Any, trial: Trial, piece: int, lower: Lanes, upper: Lanes
) -> tuple[Lanes, Lanes]:
    """The gaps at which a piece's estimate lies between two places."""
    first = second = 0.0 * trial.sd
    for side in range(2):  # a loop, so that the search is compiled once
        first, second = second, passes(estimate, rule, trial, piece, upper if side else lower)
    return minimum(first, second), maximum(first, second)


@inline
def within(limits: Any, trial: Trial, piece: int, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes]:
    """The part of an interval in which a piece applies, and agrees with a judgement of unity."""
    if limits is None:
        return low, high
    below, above, everywhere = limits
    if not everywhere:
        low = maximum(low, below if piece == 0 else above if piece == 1 else low)
        high = minimum(high, above if piece == 0 else high if piece == 1 else below)
    return low, where(trial.same == (1.0 if piece else 0.0), low, high)


@inline
def plus(a: Probability, b: Probability) -> Probability:
    if not any_lane(a.exponent + b.exponent < 0.0):
        return Probability(a.factor + b.factor, a.exponent + b.exponent)
    first, second = where(a.factor > 0.0, a.exponent, -FAR), where(b.factor > 0.0, b.exponent, -FAR)
    top = maximum(first, second)
    factor = a.factor * exp(first - top) + b.factor * exp(second - top)
    return Probability(factor, where(factor > 0.0, top, 0.0))


def probability(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    """The `Probability` of a report before lapses, or the density of a continuous one."""


@implements(probability, Intervals)
def _sum_of_masses(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    estimate, per_sd = read_out.estimate, 1.0 / trial.sd
    limits, found = limits_of(estimate, rule, trial), Probability(0.0 * per_sd, 0.0 * per_sd)
    for piece in range(n_pieces(estimate)):
        low, high = interval(estimate, rule, trial, piece, trial.lower, trial.upper)
        low, high = within(limits, trial, piece, low, high)
        if any_lane(high > low):
            mass = normal_mass((low - trial.mean) * per_sd, (high - trial.mean) * per_sd)
            found = plus(found, mass) if piece else mass
    return found

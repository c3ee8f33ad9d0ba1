"""The probability of a report over the hidden sound, for any inference rule (see `rule`).

The axis of the gap u falls into *pieces*, in each of which the reported estimate is monotone. So a
button owns one interval of each piece, whose probability is a difference of two normal tails.
Matching and continuous reports need an integral over that interval.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.rule import CERTAIN, Scene, assessment, crossing, even_gap, rule_at
from dynobs.models.localisation.visual_estimate import visual_crossing
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, load, maximum, minimum, sqrt, where
from dynobs.numerics.special import (
    ROOT_TWO_PI,
    Probability,
    exp,
    log_with_lapse,
    logistic,
    normal_mass,
)

FAR = 1e30  # stands for an infinite border

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_REACH = 6.5  # SDs beyond the best point of an integrand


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


class Integrals(NamedTuple):
    estimate: Any
    continuous: bool


class Joint(NamedTuple):
    """Reports of one presentation: a place, perhaps a second one, and perhaps unity."""

    own: Integrals
    other: Integrals
    judge: Switched
    terms: np.ndarray  # (terms, 3): the pieces of those three that can occur together


class Task(NamedTuple):
    kind: Any  # of the belief
    read_out: Any
    offsets: np.ndarray  # (2, WIDTH) added to the borders, so that each lane can take a button


@inline
def log_likelihood(
    task: Task,
    belief: Any,
    n_dots: Lanes,
    share: Lanes,
    scatter: Lanes,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
    criterion: Lanes,
    lower: Lanes,
    upper: Lanes,
    same: Lanes,
    sigma_motor: Lanes,
    other_lower: Lanes,
    other_upper: Lanes,
    other_motor: Lanes,
    lapse: Lanes,
    guess: Lanes,
) -> Lanes:
    seen = light - prior_mean
    scene = Scene(seen, n_dots, share, scatter, precision, prior_precision, prior_odds)
    rule, trust = rule_at(task.kind, belief, scene)
    mean, alone = shrink * (sound - prior_mean) - seen, (trust - 1.0) * seen
    shared = mean, gap_sd, alone, same, (shrink - 1.0) * seen, shrink * criterion
    lower, upper = lower + load(task.offsets, 0), upper + load(task.offsets, WIDTH)
    trial = Trial(lower - light, upper - light, sigma_motor, *shared)
    other = Trial(other_lower - light, other_upper - light, other_motor, *shared)
    return log_with_lapse(_probability(task.read_out, rule, trial, other), lapse, lapse * guess)


@inline
def inference(
    kind: Any,
    belief: Any,
    n_dots: Lanes,
    share: Lanes,
    scatter: Lanes,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
    noise: Lanes,
) -> tuple[Lanes, ...]:
    """The fused, auditory and visual estimates and the log-odds, for a z-score of the noise."""
    seen = light - prior_mean
    scene = Scene(seen, n_dots, share, scatter, precision, prior_precision, prior_odds)
    rule, trust = rule_at(kind, belief, scene)
    gap = shrink * (sound - prior_mean) + gap_sd * noise - seen
    at = assessment(rule, gap * gap)
    return light + (1.0 - at.pull) * gap, light + gap, prior_mean + trust * seen, at.odds


def _n_pieces(estimate: Any) -> Any:
    """How many pieces there are."""


def _passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    """The gap at which a piece's estimate passes a border, or the end nearest to doing so."""


def _estimate(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    """A piece's estimate at a gap, and the probability that the observer takes it."""


def _limits(estimate: Any, rule: Any, trial: Trial) -> Any:
    """The gaps between which the first piece applies. The others apply above and below."""


@implements(_n_pieces, AveragedSound)
def _one_piece(estimate: Any) -> int:
    return 1


@implements(_n_pieces, AveragedLight)
@implements(_n_pieces, Switched)
def _several_pieces(estimate: Any) -> int:
    return 2 if estimate.matching else 3


@inline
def _crossing(rule: Any, border: Lanes, boost: float) -> Lanes:
    finite = abs(border) < 0.5 * FAR
    if not any_lane(finite):
        return border
    return where(finite, crossing(rule, where(finite, border, 0.0), boost), border)


@implements(_passes, AveragedSound)
def _sound_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    return _crossing(rule, border, 0.0)


@implements(_passes, AveragedLight)
def _light_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    return visual_crossing(rule, trial.alone, border, piece, trial.mean, trial.sd)


@implements(_passes, Switched)
def _branch_passes(estimate: Any, rule: Any, trial: Trial, piece: int, border: Lanes) -> Lanes:
    if piece == 0:
        return _crossing(rule, border, 2 * CERTAIN)
    return where(border < trial.alone, -FAR, FAR) if estimate.of_light else border


@implements(_estimate, AveragedSound)
@implements(_estimate, AveragedLight)
def _averaged(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    at, apart = assessment(rule, gap * gap), trial.alone if estimate.of_light else gap
    return apart + logistic(at.odds) * ((1.0 - at.pull) * gap - apart), broadcast(1.0)


@implements(_estimate, Switched)
def _branch(estimate: Any, rule: Any, trial: Trial, piece: int, gap: Lanes) -> Any:
    at, apart = assessment(rule, gap * gap), trial.alone if estimate.of_light else gap
    chance = logistic(-at.odds if piece else at.odds) if estimate.matching else broadcast(1.0)
    return apart if piece else (1.0 - at.pull) * gap, chance


@implements(_limits, AveragedSound)
@implements(_limits, AveragedLight)
def _no_limits(estimate: Any, rule: Any, trial: Trial) -> Any:
    return None


@implements(_limits, Switched)
def _fused_gaps(estimate: Any, rule: Any, trial: Trial) -> Any:
    if estimate.matching or estimate.by_criterion:
        return trial.centre - trial.radius, trial.centre + trial.radius, estimate.matching
    even = even_gap(rule) + 0.0 * trial.radius
    return -even, even, False


@inline
def _interval(
    estimate: Any, rule: Any, trial: Trial, piece: int, lower: Lanes, upper: Lanes
) -> tuple[Lanes, Lanes]:
    """The gaps at which a piece's estimate lies between two places."""
    first = second = 0.0 * trial.sd
    for side in range(2):  # a loop, so that the search is compiled once
        first, second = second, _passes(estimate, rule, trial, piece, upper if side else lower)
    return minimum(first, second), maximum(first, second)


@inline
def _within(limits: Any, trial: Trial, piece: int, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes]:
    """The part of an interval in which a piece applies, and agrees with a judgement of unity."""
    if limits is None:
        return low, high
    below, above, everywhere = limits
    if not everywhere:
        low = maximum(low, below if piece == 0 else above if piece == 1 else low)
        high = minimum(high, above if piece == 0 else high if piece == 1 else below)
    return low, where(trial.same == (1.0 if piece else 0.0), low, high)


@inline
def _plus(a: Probability, b: Probability) -> Probability:
    if not any_lane(a.exponent + b.exponent < 0.0):
        return Probability(a.factor + b.factor, a.exponent + b.exponent)
    first, second = where(a.factor > 0.0, a.exponent, -FAR), where(b.factor > 0.0, b.exponent, -FAR)
    top = maximum(first, second)
    factor = a.factor * exp(first - top) + b.factor * exp(second - top)
    return Probability(factor, where(factor > 0.0, top, 0.0))


def _probability(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    """The `Probability` of a report before lapses, or the density of a continuous one."""


@implements(_probability, Intervals)
def _sum_of_masses(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    estimate, per_sd = read_out.estimate, 1.0 / trial.sd
    limits, found = _limits(estimate, rule, trial), Probability(0.0 * per_sd, 0.0 * per_sd)
    for piece in range(_n_pieces(estimate)):
        low, high = _interval(estimate, rule, trial, piece, trial.lower, trial.upper)
        low, high = _within(limits, trial, piece, low, high)
        if any_lane(high > low):
            mass = normal_mass((low - trial.mean) * per_sd, (high - trial.mean) * per_sd)
            found = _plus(found, mass) if piece else mass
    return found


@implements(_probability, Integrals)
def _sum_of_integrals(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    limits, zero = _limits(read_out.estimate, rule, trial), 0.0 * trial.sd
    found = Probability(zero, zero)
    for piece in range(_n_pieces(read_out.estimate)):
        low, high = _within(limits, trial, piece, *_window(read_out, rule, trial, piece))
        if any_lane(high > low):
            found = _plus(found, _integral(read_out, rule, trial, other, piece, low, high))
    return found


@implements(_probability, Joint)
def _sum_of_joint_integrals(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    limits, zero, terms = _limits(read_out.judge, rule, trial), 0.0 * trial.sd, read_out.terms
    found = Probability(zero, zero)
    for term in range(len(terms)):
        low, high = _within(limits, trial, terms[term, 2], zero - FAR, zero + FAR)
        if any_lane(high > low):
            own = _window(read_out.own, rule, trial, terms[term, 0])
            second = _window(read_out.other, rule, other, terms[term, 1])
            low = maximum(low, maximum(own[0], second[0]))
            high = minimum(high, minimum(own[1], second[1]))
        if any_lane(high > low):
            found = _plus(found, _integral(read_out, rule, trial, other, term, low, high))
    return found


@inline
def _window(read_out: Integrals, rule: Any, trial: Trial, piece: int) -> tuple[Lanes, Lanes]:
    """The gaps that hold all but a negligible share of a piece's integral."""
    estimate, continuous, zero = read_out.estimate, read_out.continuous, 0.0 * trial.sd
    least = _least_misfit(estimate, rule, trial, piece) if continuous else zero
    slack = sqrt(least + _REACH**2) * trial.motor if continuous else zero
    low, high = _interval(estimate, rule, trial, piece, trial.lower - slack, trial.upper + slack)
    if not continuous:
        z = maximum(0.0, maximum(low - trial.mean, trial.mean - high)) / trial.sd
        least = z * z
    reach = sqrt(least + _REACH**2) * trial.sd
    return maximum(low, trial.mean - reach), minimum(high, trial.mean + reach)


@inline
def _least_misfit(estimate: Any, rule: Any, trial: Trial, piece: int) -> Lanes:
    """A bound on the least z² + slip² of a continuous report, where the slip is in motor SDs."""
    first, stop = (0, _n_pieces(estimate)) if estimate.averaged else (piece, piece + 1)
    least = 0.0 * trial.sd + 1e100
    # The visual estimate may never reach the report, so the mean gap is tried too.
    for tried in range(first, stop + estimate.of_light):
        gap = _passes(estimate, rule, trial, tried, trial.lower) if tried < stop else trial.mean
        z, slip = (gap - trial.mean) / trial.sd, broadcast(0.0)
        if estimate.of_light:
            gap = where(abs(gap) < 0.5 * FAR, gap, trial.mean)
            slip = (_estimate(estimate, rule, trial, piece, gap)[0] - trial.lower) / trial.motor
        least = minimum(z * z + slip * slip, least)
    return least


def _report(read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, gap: Lanes) -> Any:
    """P(piece | u) p(report | u), as a factor and the squared slip of a continuous report."""


@implements(_report, Integrals)
def _one_report(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, gap: Lanes
) -> Any:
    estimate, chance = _estimate(read_out.estimate, rule, trial, piece, gap)
    per_motor = 1.0 / trial.motor if read_out.continuous else broadcast(0.0)
    slip = (estimate - trial.lower) * per_motor
    return chance * (per_motor * (1 / ROOT_TWO_PI)) if read_out.continuous else chance, slip * slip


@implements(_report, Joint)
def _two_reports(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, gap: Lanes
) -> Any:
    own = _report(read_out.own, rule, trial, other, read_out.terms[piece, 0], gap)
    second = _report(read_out.other, rule, other, trial, read_out.terms[piece, 1], gap)
    return own[0] * second[0], own[1] + second[1]


@inline
def _integral(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, low: Lanes, high: Lanes
) -> Probability:
    """∫ p(u) P(piece | u) p(report | u) du, as a running log-sum."""
    half, per_sd = 0.5 * maximum(high - low, 0.0), 1.0 / trial.sd
    start, total = where(high > low, low, trial.mean), 0.0 * per_sd
    peak = total - FAR
    for node in range(len(_NODES)):
        gap = start + half * (1.0 + _NODES[node])
        factor, square = _report(read_out, rule, trial, other, piece, gap)
        z = (gap - trial.mean) * per_sd
        exponent, weight = -0.5 * (z * z + square), _WEIGHTS[node] * factor
        higher = exponent > peak
        lesser = exp(where(higher, peak - exponent, exponent - peak))
        total = where(higher, total * lesser + weight, total + weight * lesser)
        peak = where(higher, exponent, peak)
    return Probability(total * half * per_sd * (1 / ROOT_TWO_PI), peak)

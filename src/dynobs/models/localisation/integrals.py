"""Matching and continuous reports, whose probabilities are integrals over the gap (see `pieces`).

Each integral has a window that holds nearly all of it, and as many nodes as its narrowest feature
needs. docs/localisation.md gives the errors.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.pieces import (
    FAR,
    Switched,
    Trial,
    estimate_at,
    interval,
    limits_of,
    n_pieces,
    passes,
    plus,
    probability,
    within,
)
from dynobs.models.localisation.rule import nearly_known, parting
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.gauss import fewest_nodes, node_of
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    maximum,
    minimum,
    sqrt,
    value_of,
    where,
)
from dynobs.numerics.special import ROOT_TWO_PI, Probability, clip, exp, log

_REACH = 6.3  # SDs beyond the best point of an integrand
_CONFLICT = 28.0  # squared SDs more for reports that may conflict, to reach below their floor


class Integrals(NamedTuple):
    estimate: Any
    continuous: bool


class Joint(NamedTuple):
    """Reports of one presentation: a place, perhaps a second one, and perhaps unity."""

    own: Integrals
    other: Integrals
    judge: Switched
    terms: np.ndarray  # (terms, 3): the pieces of those three that can occur together


@implements(probability, Integrals)
def _sum_of_integrals(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    limits, zero = limits_of(read_out.estimate, rule, trial), 0.0 * trial.sd
    found = Probability(zero, zero)
    least = _least_misfit(read_out, rule, trial, limits)
    for piece in range(n_pieces(read_out.estimate)):
        low, high = within(limits, trial, piece, *_window(read_out, rule, trial, piece, least))
        if any_lane(high > low):
            found = plus(found, _integral(read_out, rule, trial, other, piece, low, high))
    return found


@implements(probability, Joint)
def _sum_of_joint_integrals(read_out: Any, rule: Any, trial: Trial, other: Trial) -> Any:
    limits, zero, terms = limits_of(read_out.judge, rule, trial), 0.0 * trial.sd, read_out.terms
    found = Probability(zero, zero)
    least = _least_misfit(read_out.own, rule, trial, None) + _CONFLICT
    other_least = _least_misfit(read_out.other, rule, other, None) + _CONFLICT
    for term in range(len(terms)):
        low, high = within(limits, trial, terms[term, 2], zero - FAR, zero + FAR)
        if any_lane(high > low):
            own = _window(read_out.own, rule, trial, terms[term, 0], least)
            second = _window(read_out.other, rule, other, terms[term, 1], other_least)
            low = maximum(low, maximum(own[0], second[0]))
            high = minimum(high, minimum(own[1], second[1]))
        if any_lane(high > low):
            found = plus(found, _integral(read_out, rule, trial, other, term, low, high))
    return found


@inline
def _window(
    read_out: Integrals, rule: Any, trial: Trial, piece: int, least: Lanes
) -> tuple[Lanes, Lanes]:
    """The gaps that hold all but a negligible share of a piece's integral."""
    estimate, continuous = read_out.estimate, read_out.continuous
    slack = sqrt(least + _REACH**2) * trial.motor if continuous else 0.0 * trial.sd
    low, high = interval(estimate, rule, trial, piece, trial.lower - slack, trial.upper + slack)
    if not continuous:
        z = value_of(maximum(0.0, maximum(low - trial.mean, trial.mean - high)) / trial.sd)
        least = least + z * z
    reach = sqrt(least + _REACH**2) * trial.sd
    return maximum(low, trial.mean - reach), minimum(high, trial.mean + reach)


@inline
def _least_misfit(read_out: Integrals, rule: Any, trial: Trial, limits: Any) -> Lanes:
    """A bound on the least z² + slip² − 2 log P(piece) of a continuous report, over all pieces.

    The slip is in motor SDs. Each piece is tried at the mean gap, and then at the gap that would be
    best if its estimate were linear between there and the report.
    """
    if not read_out.continuous:
        return broadcast(0.0)
    estimate, least, zero = read_out.estimate, broadcast(1e100), 0.0 * trial.sd
    for piece in range(n_pieces(estimate)):
        low, high = within(limits, trial, piece, zero - FAR, zero + FAR)
        exact = passes(estimate, rule, trial, piece, trial.lower)
        apart, gap = where(abs(exact) < 0.5 * FAR, exact - trial.mean, 0.0), trial.mean
        for _ in range(2):
            inside = clip(gap, low, high)
            place, chance = estimate_at(estimate, rule, trial, piece, inside)
            z, slip = (inside - trial.mean) / trial.sd, (place - trial.lower) / trial.motor
            misfit = z * z + slip * slip - (2.0 * log(chance) if estimate.matching else zero)
            least = where(high > low, minimum(value_of(misfit), least), least)
            pull = slip * slip * trial.sd * trial.sd
            gap = trial.mean + apart * pull / (pull + apart * apart + 1e-300)
        if estimate.averaged and not estimate.of_light:
            least = minimum(value_of(apart * apart / (trial.sd * trial.sd)), least)
    return least


def _rate(read_out: Any, nearly: Any, trial: Trial, other: Trial, piece: int, span: Any) -> Lanes:
    """The sum of 1/width² over the features that a report gives an integrand within a span."""


@implements(_rate, Integrals)
def _one_rate(read_out: Any, nearly: Any, trial: Trial, other: Trial, piece: int, span: Any) -> Any:
    estimate, (gap, common, steepness) = read_out.estimate, parting(nearly, span[0], span[1])
    kept, turning = 1.0 - nearly.pull, common * (1.0 - common) * nearly.curvature * gap
    if not estimate.averaged:
        slope = broadcast(0.0 if estimate.of_light else 1.0) if piece else kept
    elif estimate.of_light:
        slope = kept + turning * (kept * gap + abs(value_of(trial.alone)))
    else:
        slope = 1.0 - nearly.pull * (common - turning * gap)
    blurred = slope / value_of(trial.motor) if read_out.continuous else broadcast(0.0)
    return blurred * blurred + (0.4 if estimate.averaged or estimate.matching else 0.0) * steepness


@implements(_rate, Joint)
def _two_rates(
    read_out: Any, nearly: Any, trial: Trial, other: Trial, piece: int, span: Any
) -> Any:
    own = _rate(read_out.own, nearly, trial, other, read_out.terms[piece, 0], span)
    return own + _rate(read_out.other, nearly, other, trial, read_out.terms[piece, 1], span)


def _report(read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, gap: Lanes) -> Any:
    """P(piece | u) p(report | u), as a factor and the squared slip of a continuous report."""


@implements(_report, Integrals)
def _one_report(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, gap: Lanes
) -> Any:
    estimate, chance = estimate_at(read_out.estimate, rule, trial, piece, gap)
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


def _fades(read_out: Any, piece: int) -> Any:
    """Whether the integrand fades to nothing at both ends of its window."""


@implements(_fades, Integrals)
def _one_fades(read_out: Any, piece: int) -> bool:
    estimate = read_out.estimate
    return read_out.continuous and (
        estimate.matching or (estimate.averaged and not estimate.of_light)
    )


@implements(_fades, Joint)
def _may_have_limits(read_out: Any, piece: int) -> bool:
    return False


@inline
def _n_nodes(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, low: Lanes, width: Lanes
) -> int:
    low, width, per_sd = value_of(low), value_of(width), 1.0 / value_of(trial.sd)
    nearly = nearly_known(rule, low + 0.5 * width)
    rate = per_sd * per_sd + _rate(read_out, nearly, trial, other, piece, (low, low + width))
    # In a tail, the density falls steeply even across a narrow window.
    fall = abs(low + 0.5 * width - value_of(trial.mean)) * width * per_sd * per_sd
    fades = _fades(read_out, piece)
    return fewest_nodes(sqrt(width * width * rate + (0.0 if fades else 1.6) * fall), fades)


@inline
def _integral(
    read_out: Any, rule: Any, trial: Trial, other: Trial, piece: int, low: Lanes, high: Lanes
) -> Probability:
    """∫ p(u) P(piece | u) p(report | u) du, as a running log-sum."""
    width, per_sd = maximum(high - low, 0.0), 1.0 / trial.sd
    start, total = where(high > low, low, trial.mean), 0.0 * per_sd
    peak, fades = total - FAR, _fades(read_out, piece)
    count = _n_nodes(read_out, rule, trial, other, piece, start, width)
    for node in range(count):
        place, share = node_of(node, count, fades)
        gap = start + width * place
        factor, square = _report(read_out, rule, trial, other, piece, gap)
        z = (gap - trial.mean) * per_sd
        exponent, weight = -0.5 * (z * z + square), share * factor
        higher = exponent > peak
        lesser = exp(where(higher, peak - exponent, exponent - peak))
        total = where(higher, total * lesser + weight, total + weight * lesser)
        peak = where(higher, exponent, peak)
    return Probability(total * width * per_sd * (1 / ROOT_TWO_PI), peak)

"""The response rules that need an integral over the gap: matching, and continuous reports."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.responses import Asked, Trial, even_gap, score
from dynobs.models.localisation.rule import (
    CERTAIN,
    assess,
    crossing,
)
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    broadcast,
    maximum,
    minimum,
    sqrt,
    where,
)
from dynobs.numerics.special import (
    ROOT_TWO_PI,
    SMALLEST,
    exp,
    log,
    log_add,
    logistic,
)

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_REACH = 6.5  # SDs beyond the best point of an integrand
_FUSED, _APART, _AVERAGED = range(3)


class Integrated(NamedTuple):
    asked: Asked
    averaging: bool
    matching: bool


@implements(score, Integrated)
def _score_integral(scheme: Any, rule: Any, trial: Trial) -> Lanes:
    selecting = not (scheme.averaging or scheme.matching)
    even = even_gap(rule, trial.sd) if selecting else broadcast(0.0)
    result = broadcast(-CERTAIN)
    # Selection reports the segregated estimate on either side of the fused interval.
    for piece in range(1 if scheme.averaging else 2 + selecting):
        branch = _AVERAGED if scheme.averaging else min(piece, _APART)
        low, high = _window(rule, trial, branch)
        if selecting:
            low = maximum(low, -even if piece == 0 else even if piece == 1 else low)
            high = minimum(high, even if piece == 0 else high if piece == 1 else -even)
        result = log_add(result, _log_integral(rule, trial, branch, scheme.matching, low, high))
    guess = trial.lapse * trial.guess
    log_guess = where(guess > SMALLEST, log(maximum(guess, SMALLEST)), -CERTAIN)
    return log_add(result + log(maximum(1.0 - trial.lapse, SMALLEST)), log_guess)


@inline
def _window(rule: Any, trial: Trial, branch: int) -> tuple[Lanes, Lanes]:
    """The gaps that hold all but a negligible share of a branch's integral."""
    boost = CERTAIN if branch == _FUSED else -CERTAIN if branch == _APART else 0.0
    continuous = trial.lower == trial.upper
    low, high, reach = broadcast(-1e100), broadcast(1e100), broadcast(0.0)
    for side in range(-1 if continuous else 0, 2):  # −1 finds the report itself
        border = trial.upper if side == 1 else trial.lower
        if math.isfinite(border):
            slack = (2 * side - 1) * reach * trial.motor
            gap = crossing(rule, border + slack, boost)
            low, high = (gap, high) if side == 0 else (low, gap) if side == 1 else (low, high)
            if side < 0:
                reach = _reach((gap - trial.mean) / trial.sd)
    if not continuous:
        reach = _reach(maximum(0.0, maximum(low - trial.mean, trial.mean - high)) / trial.sd)
    return maximum(low, trial.mean - reach * trial.sd), minimum(high, trial.mean + reach * trial.sd)


@inline
def _reach(z: Lanes) -> Lanes:
    return sqrt(z * z + _REACH**2)


@inline
def _log_integral(
    rule: Any, trial: Trial, branch: int, matching: bool, low: Lanes, high: Lanes
) -> Lanes:
    """log ∫ p(u) P(branch | u) p(response | estimate) du, as a running log-sum."""
    continuous = trial.lower == trial.upper
    half, per_sd = 0.5 * maximum(high - low, 0.0), 1.0 / trial.sd
    per_motor = 1.0 / trial.motor if continuous else broadcast(0.0)
    report = trial.lower if continuous else 0.0
    peak, total = broadcast(-CERTAIN), broadcast(0.0)
    for node in range(len(_NODES)):
        gap = low + half * (1.0 + _NODES[node])
        pull, odds = assess(rule, gap)
        chance = logistic(-odds if branch == _APART else odds)
        taken = (
            pull * chance if branch == _AVERAGED else pull if branch == _FUSED else broadcast(0.0)
        )
        z, slip = (gap - trial.mean) * per_sd, (gap * (1.0 - taken) - report) * per_motor
        height = -0.5 * (z * z + slip * slip)
        weight = _WEIGHTS[node] * (chance if matching else broadcast(1.0))
        lesser = exp(-abs(height - peak))
        total = where(height > peak, total * lesser + weight, total + weight * lesser)
        peak = maximum(height, peak)
    total *= (
        half * per_sd * (per_motor / ROOT_TWO_PI if continuous else broadcast(1.0)) / ROOT_TWO_PI
    )
    return where(total > SMALLEST, peak + log(maximum(total, SMALLEST)), -CERTAIN)

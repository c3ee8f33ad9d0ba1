"""Response rules: the probability of a response, over the hidden sound, for any inference rule.

Under averaging and selection the estimate rises with the gap u, so a button owns one interval of
u and its probability is a difference of two normal tails. Matching and continuous reports need
an integral over u.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.rule import (
    CERTAIN,
    MOST_STEPS,
    NOISE,
    SHRINK,
    assess,
    crossing,
    rule_at,
)
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    copysign,
    maximum,
    minimum,
    some,
    spread,
    sqrt,
    store,
    where,
)
from dynobs.numerics.special import (
    ROOT_TWO_PI,
    SMALLEST,
    exp,
    log,
    log_add,
    log_normal_mass,
    logistic,
)

LAPSE, MOTOR = 5, 6  # these follow `hearing`'s arrays

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_REACH = 6.5  # SDs beyond the best point of an integrand
_FUSED, _APART, _AVERAGED = range(3)


class Asked(NamedTuple):
    """Responses to score. A button is its two borders; a continuous report has both equal."""

    rows: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    guess: np.ndarray  # a lapse's probability, or density, of that response


class AveragedButtons(NamedTuple):
    asked: Asked


class SelectedButtons(NamedTuple):
    asked: Asked


class Integrated(NamedTuple):
    asked: Asked
    averaging: bool
    matching: bool


class _Trial(NamedTuple):
    """One response and the gap's distribution, measured from the light."""

    lower: float
    upper: float
    mean: Lanes
    sd: Lanes
    lapse: Lanes
    guess: float
    motor: Lanes


def _score(scheme: Any, rule: Any, trial: _Trial) -> Lanes:
    """The log-likelihood of one response."""


@kernel
def log_likelihoods(
    scheme: Any,
    beliefs: Any,
    ears: np.ndarray,
    cells: np.ndarray,
    auditory: np.ndarray,
    visual: np.ndarray,
) -> np.ndarray:
    """(responses asked, sets)."""
    asked, n_sets = scheme.asked, ears.shape[2]
    result = np.empty((len(asked.rows), n_sets))
    for unit, row in enumerate(asked.rows):
        cell = cells[row]
        for first in range(0, n_sets, WIDTH):
            trial = _Trial(
                asked.lower[unit] - visual[row],
                asked.upper[unit] - visual[row],
                parameter(ears, cell, SHRINK, first) * auditory[row] - visual[row],
                parameter(ears, cell, NOISE, first),
                parameter(ears, cell, LAPSE, first),
                asked.guess[unit],
                parameter(ears, cell, MOTOR, first),
            )
            rule = rule_at(beliefs, ears, cell, row, first)
            store(result, unit * n_sets + first, _score(scheme, rule, trial))
    return result


@kernel
def assessments(
    beliefs: Any, ears: np.ndarray, cells: np.ndarray, rows: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """The pull and the log-odds (2, rows asked) at given gaps, for the first set."""
    result = np.empty((2, len(rows), WIDTH))
    for unit, row in enumerate(rows):
        pull, odds = assess(rule_at(beliefs, ears, cells[row], row, 0), spread(gaps[unit]))
        store(result, unit * WIDTH, pull)
        store(result, (len(rows) + unit) * WIDTH, odds)
    return result[:, :, 0]


def _border_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    """The gap at which the estimate passes a border."""


@implements(_border_gap, AveragedButtons)
def _averaged_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    return crossing(rule, spread(border), 0.0)


@implements(_border_gap, SelectedButtons)
def _selected_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    fused = crossing(rule, spread(abs(border)), CERTAIN)
    return copysign(maximum(abs(border), minimum(fused, _even_gap(rule, sd))), border)


@implements(_score, AveragedButtons)
@implements(_score, SelectedButtons)
def _score_interval(scheme: Any, rule: Any, trial: _Trial) -> Lanes:
    per_sd = 1.0 / trial.sd
    lower, upper = spread(-1e100), spread(1e100)
    for side in range(2):  # a loop, so that the search is compiled once
        border = trial.upper if side else trial.lower
        if math.isfinite(border):
            z = (_border_gap(scheme, rule, border, trial.sd) - trial.mean) * per_sd
            lower, upper = (lower, z) if side else (z, upper)
    return log_normal_mass(lower, upper, 1.0 - trial.lapse, trial.lapse * trial.guess)


@inline
def _even_gap(rule: Any, probe: Lanes) -> Lanes:
    """The gap at which the odds are even, by secants in u², in which they are nearly linear."""
    last, at_zero = spread(0.0), assess(rule, spread(0.0))[1]
    last_odds, square = at_zero, probe * probe
    active = (at_zero > 0.0) & (at_zero < 0.1 * CERTAIN)
    for _ in range(MOST_STEPS):
        odds = assess(rule, sqrt(square))[1]
        step = odds * (square - last) / (last_odds - odds)
        active = active & (abs(odds) > 1e-8) & (abs(step) < CERTAIN)
        last, last_odds = square, odds
        square = where(active, maximum(square + step, 0.01 * square), square)
        if not some(active):
            break
    return where(at_zero > 0.0, where(at_zero < 0.1 * CERTAIN, sqrt(square), CERTAIN), 0.0)


@implements(_score, Integrated)
def _score_integral(scheme: Any, rule: Any, trial: _Trial) -> Lanes:
    selecting = not (scheme.averaging or scheme.matching)
    even = _even_gap(rule, trial.sd) if selecting else spread(0.0)
    result = spread(-CERTAIN)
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
def _window(rule: Any, trial: _Trial, branch: int) -> tuple[Lanes, Lanes]:
    """The gaps that hold all but a negligible share of a branch's integral."""
    boost = CERTAIN if branch == _FUSED else -CERTAIN if branch == _APART else 0.0
    continuous = trial.lower == trial.upper
    low, high, reach = spread(-1e100), spread(1e100), spread(0.0)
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
    rule: Any, trial: _Trial, branch: int, matching: bool, low: Lanes, high: Lanes
) -> Lanes:
    """log ∫ p(u) P(branch | u) p(response | estimate) du, as a running log-sum."""
    continuous = trial.lower == trial.upper
    half, per_sd = 0.5 * maximum(high - low, 0.0), 1.0 / trial.sd
    per_motor = 1.0 / trial.motor if continuous else spread(0.0)
    report = trial.lower if continuous else 0.0
    peak, total = spread(-CERTAIN), spread(0.0)
    for node in range(len(_NODES)):
        gap = low + half * (1.0 + _NODES[node])
        pull, odds = assess(rule, gap)
        chance = logistic(-odds if branch == _APART else odds)
        taken = pull * chance if branch == _AVERAGED else pull if branch == _FUSED else spread(0.0)
        z, slip = (gap - trial.mean) * per_sd, (gap * (1.0 - taken) - report) * per_motor
        height = -0.5 * (z * z + slip * slip)
        weight = _WEIGHTS[node] * (chance if matching else spread(1.0))
        lesser = exp(-abs(height - peak))
        total = where(height > peak, total * lesser + weight, total + weight * lesser)
        peak = maximum(height, peak)
    total *= half * per_sd * (per_motor / ROOT_TWO_PI if continuous else spread(1.0)) / ROOT_TWO_PI
    return where(total > SMALLEST, peak + log(maximum(total, SMALLEST)), -CERTAIN)

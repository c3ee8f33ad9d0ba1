"""Response rules: the probability of a response, over the hidden sound, for any inference rule.

Under averaging and selection the estimate rises with the gap u, so a button owns one interval of
u and its probability is a difference of two normal tails. Matching and continuous reports need
an integral over u (see `integrals`).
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
    any_lane,
    broadcast,
    copysign,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from dynobs.numerics.special import (
    log_with_lapse,
    normal_mass,
)

LAPSE, MOTOR = 5, 6  # these follow `hearing`'s arrays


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


class Trial(NamedTuple):
    """One response and the gap's distribution, measured from the light."""

    lower: float
    upper: float
    mean: Lanes
    sd: Lanes
    lapse: Lanes
    guess: float
    motor: Lanes


def score(scheme: Any, rule: Any, trial: Trial) -> Lanes:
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
            trial = Trial(
                asked.lower[unit] - visual[row],
                asked.upper[unit] - visual[row],
                parameter(ears, cell, SHRINK, first) * auditory[row] - visual[row],
                parameter(ears, cell, NOISE, first),
                parameter(ears, cell, LAPSE, first),
                asked.guess[unit],
                parameter(ears, cell, MOTOR, first),
            )
            rule = rule_at(beliefs, ears, cell, row, first)
            store(result, unit * n_sets + first, score(scheme, rule, trial))
    return result


@kernel
def assessments(
    beliefs: Any, ears: np.ndarray, cells: np.ndarray, rows: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """The pull and the log-odds (2, rows asked) at given gaps, for the first set."""
    result = np.empty((2, len(rows), WIDTH))
    for unit, row in enumerate(rows):
        pull, odds = assess(rule_at(beliefs, ears, cells[row], row, 0), broadcast(gaps[unit]))
        store(result, unit * WIDTH, pull)
        store(result, (len(rows) + unit) * WIDTH, odds)
    return result[:, :, 0]


def _border_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    """The gap at which the estimate passes a border."""


@implements(_border_gap, AveragedButtons)
def _averaged_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    return crossing(rule, broadcast(border), 0.0)


@implements(_border_gap, SelectedButtons)
def _selected_gap(scheme: Any, rule: Any, border: float, sd: Lanes) -> Lanes:
    fused = crossing(rule, broadcast(abs(border)), CERTAIN)
    return copysign(maximum(abs(border), minimum(fused, even_gap(rule, sd))), border)


@implements(score, AveragedButtons)
@implements(score, SelectedButtons)
def _score_interval(scheme: Any, rule: Any, trial: Trial) -> Lanes:
    per_sd = 1.0 / trial.sd
    lower, upper = broadcast(-1e100), broadcast(1e100)
    for side in range(2):  # a loop, so that the search is compiled once
        border = trial.upper if side else trial.lower
        if math.isfinite(border):
            z = (_border_gap(scheme, rule, border, trial.sd) - trial.mean) * per_sd
            lower, upper = (lower, z) if side else (z, upper)
    return log_with_lapse(normal_mass(lower, upper), trial.lapse, trial.lapse * trial.guess)


@inline
def even_gap(rule: Any, probe: Lanes) -> Lanes:
    """The gap at which the odds are even, by secants in u², in which they are nearly linear."""
    last, at_zero = broadcast(0.0), assess(rule, broadcast(0.0))[1]
    last_odds, square = at_zero, probe * probe
    active = (at_zero > 0.0) & (at_zero < 0.1 * CERTAIN)
    for _ in range(MOST_STEPS):
        odds = assess(rule, sqrt(square))[1]
        step = odds * (square - last) / (last_odds - odds)
        active = active & (abs(odds) > 1e-8) & (abs(step) < CERTAIN)
        last, last_odds = square, odds
        square = where(active, maximum(square + step, 0.01 * square), square)
        if not any_lane(active):
            break
    return where(at_zero > 0.0, where(at_zero < 0.1 * CERTAIN, sqrt(square), CERTAIN), 0.0)

"""Two hidden measurements: that of the reported cue (*own*) and that of the *other*.

A *task* is a NamedTuple that says what to compute, and `run` computes it for many *jobs*. Each lane
holds one job under one parameter set. Places are measured from the mean of the spatial prior.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.rule import known_reliability, prior_log_odds
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, load, maximum, minimum, sqrt, store
from dynobs.numerics.special import ROOT_TWO_PI, exp

INPUTS = (
    *("own_mean", "other_mean", "own_sd", "other_sd", "prior_mean", "prior_sd"),
    *("p_common", "criterion", "own_motor_sd", "other_motor_sd"),
)
REACH = 7.5  # SDs at which integrals stop; about 1e-13 lies beyond
FAR = 1e30  # stands for an infinite border
DIFFERENT, SAME, EITHER = range(3)  # the judgement of unity that goes with an estimate

_N_INPUTS = len(INPUTS)


class Cue(NamedTuple):
    """A normal measurement, and the report of its place: two borders, equal if it is continuous."""

    mean: Lanes
    sd: Lanes
    precision: Lanes
    shrink: Lanes  # the segregated estimate, for a measurement of 1
    motor_sd: Lanes
    lower: Lanes
    upper: Lanes


class Cues(NamedTuple):
    own: Cue
    other: Cue
    prior_precision: Lanes
    prior_odds: Lanes
    criterion: Lanes


def evaluate(task: Any, cues: Cues, more: np.ndarray) -> Lanes:
    """A task's result. It adds any further results to `more` (results − 1, WIDTH)."""


@kernel
def run(
    task: Any, table: np.ndarray, seeds: np.ndarray, index: np.ndarray, borders: Any, n_results: int
) -> np.ndarray:
    """(blocks, results, WIDTH), whose lanes run over the jobs and, within a job, over the sets.

    Input k of a job is table[index[job, k], set] + seeds[k, set], so imaginary seeds give
    derivatives. `borders` (jobs, 4) holds the own and the other report.
    """
    n_sets, job, chosen = seeds.shape[1], 0, 0
    results = np.zeros((-(-len(index) * n_sets // WIDTH), n_results, WIDTH), seeds.dtype)
    inputs = np.empty((_N_INPUTS + 4, WIDTH), seeds.dtype)
    for block in range(len(results)):
        for lane in range(WIDTH):
            for k in range(_N_INPUTS):
                inputs[k, lane] = table[index[job, k], chosen] + seeds[k, chosen]
            for k in range(4):
                inputs[_N_INPUTS + k, lane] = borders[job, k]
            chosen += 1
            if chosen == n_sets:
                job, chosen = min(job + 1, len(index) - 1), 0
        store(results[block], 0, evaluate(task, _cues(inputs), results[block, 1:]))
    return results


@inline
def _cues(inputs: np.ndarray) -> Cues:
    prior, odds = 1.0 / square(load(inputs, 5 * WIDTH)), prior_log_odds(load(inputs, 6 * WIDTH))
    own, other = _cue(inputs, 0, prior), _cue(inputs, 1, prior)
    return Cues(own, other, prior, odds, load(inputs, 7 * WIDTH))


@inline
def _cue(inputs: np.ndarray, which: int, prior_precision: Lanes) -> Cue:
    centre, sd = load(inputs, 4 * WIDTH), load(inputs, (2 + which) * WIDTH)
    precision, borders = 1.0 / (sd * sd), (_N_INPUTS + 2 * which) * WIDTH
    return Cue(
        load(inputs, which * WIDTH) - centre,
        sd,
        precision,
        precision / (precision + prior_precision),
        load(inputs, (8 + which) * WIDTH),
        load(inputs, borders) - centre,
        load(inputs, borders + WIDTH) - centre,
    )


@inline
def with_cues(cues: Cues, own: Cue, other: Cue) -> Cues:
    return Cues(own, other, cues.prior_precision, cues.prior_odds, cues.criterion)


@inline
def with_borders(cue: Cue, lower: Lanes, upper: Lanes) -> Cue:
    return Cue(cue.mean, cue.sd, cue.precision, cue.shrink, cue.motor_sd, lower, upper)


@inline
def rule_given(cues: Cues, other: Lanes) -> Any:
    """Given the other cue's measurement, the observer is the one who knows its reliability."""
    precision = cues.own.precision + cues.prior_precision
    return known_reliability(
        cues.other.precision, other, precision, cues.prior_precision, cues.prior_odds
    )


@inline
def peak_growth(cues: Cues) -> Lanes:
    """g, where the rule's peak log-odds rise by g·v²/2 with the other cue's measurement v."""
    return cues.prior_precision * cues.other.shrink


@inline
def fused_sd(cues: Cues) -> Lanes:
    """The SD of the fused estimate from trial to trial."""
    both = cues.own.precision + cues.other.precision
    return sqrt(both) / (both + cues.prior_precision)


@inline
def clip(x: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return minimum(maximum(x, lower), upper)


@inline
def square(x: Lanes) -> Lanes:
    return x * x


@inline
def normal_density(x: Lanes, sd: Lanes) -> Lanes:
    per_sd = 1.0 / sd
    return exp(-0.5 * square(x * per_sd)) * (per_sd * (1 / ROOT_TWO_PI))

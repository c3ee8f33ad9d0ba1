"""Two hidden measurements: that of the reported cue (*own*) and that of the *other*.

A *task* is a NamedTuple that says what to compute, and `run` computes it for many *jobs*. Each lane
holds one job under one parameter set. Places are measured from the mean of the spatial prior.
"""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.rule import known_reliability, prior_log_odds
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, aligned_empty, load, maximum, sqrt, store, where
from dynobs.numerics.special import ROOT_TWO_PI, exp, square

INPUTS = (
    *("own_mean", "other_mean", "own_sd", "other_sd", "prior_mean", "prior_sd"),
    *("p_common", "criterion", "own_motor_sd", "other_motor_sd"),
)
REACH = 7.5  # SDs at which integrals stop; about 1e-13 lies beyond
FAR = 1e30  # stands for an infinite border
DIFFERENT, SAME, EITHER = range(3)  # the judgement of unity that goes with an estimate

_N_INPUTS = len(INPUTS)
_SCALES = tuple(k for k, name in enumerate(INPUTS) if name.endswith("_sd"))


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
    task: Any, table: np.ndarray, seeds: np.ndarray, index: np.ndarray, borders: Any, results: Any
) -> None:
    """Fill in the `results` (jobs, sets, results) whose first is NaN.

    Input k of a job is table[index[job, k], set] + seeds[k, set], so imaginary seeds give
    derivatives. `borders` (jobs, 4) holds the own and the other report.
    """
    n_jobs, n_sets, n_results = results.shape
    inputs = np.empty((_N_INPUTS + 4, WIDTH), seeds.dtype)
    sums = aligned_empty(n_results * WIDTH, seeds.dtype).reshape(n_results, WIDTH)
    items, count = np.empty((WIDTH, 2), np.intp), 0
    # The slowest lane sets the pace, so lanes share a job only if the sets are alike.
    by_job = n_jobs > 0 and _are_alike(table, index[0], n_sets)
    for item in range(n_jobs * n_sets):
        job, chosen = divmod(item, n_sets) if by_job else (item % n_jobs, item // n_jobs)
        if np.isnan(results[job, chosen, 0].real):
            items[count, 0], items[count, 1], count = job, chosen, count + 1
        if count == WIDTH or (count and item == n_jobs * n_sets - 1):
            for lane in range(WIDTH):  # the last item also fills any empty lanes
                job, chosen = items[min(lane, count - 1), 0], items[min(lane, count - 1), 1]
                for k in range(_N_INPUTS):
                    inputs[k, lane] = table[index[job, k], chosen] + seeds[k, chosen]
                for k in range(4):
                    inputs[_N_INPUTS + k, lane] = borders[job, k]
            sums.fill(0.0)
            store(sums, 0, evaluate(task, cues_in(inputs), sums[1:]))
            for lane in range(count):
                for k in range(n_results):
                    results[items[lane, 0], items[lane, 1], k] = sums[k, lane]
            count = 0


@inline
def _are_alike(table: np.ndarray, inputs: np.ndarray, n_sets: int) -> bool:
    for k in _SCALES:
        for chosen in range(n_sets):
            if not 0.7 < table[inputs[k], chosen] / table[inputs[k], 0] < 1.4:
                return False
    return True


@inline
def cues_in(inputs: np.ndarray) -> Cues:
    """From an array (`INPUTS` and then the four borders, WIDTH)."""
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
def smaller_side(share: Lanes, rest: Lanes) -> Lanes:
    """A probability, or minus its complement where that is the smaller, to keep its precision."""
    return where(share < rest, share, -maximum(rest, 1e-200)) / (share + rest)


@inline
def normal_density(x: Lanes, sd: Lanes) -> Lanes:
    per_sd = 1.0 / sd
    return exp(-0.5 * square(x * per_sd)) * (per_sd * (1 / ROOT_TWO_PI))

"""A learner who expects the dots' precision to hold, and now and then to change at a stroke.

This is Adams & MacKay's (2007) filter over the time since the last change. After a change the
precision λ is exponential with mean 1/`sigma_typical`², which is worth two dots. A cloud has the
likelihood λ^m exp(−λ m s²), with m = (n − 1)/2, so each run's belief is a gamma distribution.
"""

import math

import numpy as np

from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Sizes
from dynobs.models.localisation.learners import CloudLocaliser
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter, store_at
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, empty_lanes, maximum, where
from dynobs.numerics.special import exp, log
from dynobs.parameters import Parameter, probability

# A run's gamma distribution, the log of its normalising constant, and the run's log-probability.
_PARTS = 4
_SHAPE, _RATE, _NORMALISER, _WEIGHT = range(_PARTS)
# A run this far below the best is dropped. In pure noise, such a run comes back once in e⁴⁰.
_NEGLIGIBLE = 40.0
_NEVER = -1e100

State = tuple[np.ndarray, int]  # room for runs (runs, parts, sets), and how many are in use


def no_runs(hazard: Lanes) -> State:
    return empty_lanes(16 * _PARTS, hazard).reshape(16, _PARTS, WIDTH), 0


def update_runs(
    state: State, visual_sd: float, n_dots: float, hazard: Lanes, sigma_typical: Lanes
) -> tuple[State, Lanes]:
    """Open a new run, let every run explain the cloud, and believe the posterior mean of λ."""
    runs, count = state
    half, sd = (0.0, 0.0) if math.isnan(visual_sd) else ((n_dots - 1) / 2, visual_sd)
    if count == len(runs):
        runs = np.concatenate((runs, runs))
    rate = sigma_typical * sigma_typical
    store_at(runs, count, _SHAPE, 0, broadcast(1.0))
    store_at(runs, count, _RATE, 0, rate)
    store_at(runs, count, _NORMALISER, 0, -log(rate))
    store_at(runs, count, _WEIGHT, 0, _log_chance(hazard) if count else broadcast(0.0))
    stay, best = _log_chance(1.0 - hazard), broadcast(_NEVER)
    for run in range(count + 1):
        weight = parameter(runs, run, _WEIGHT, 0) + _explain(runs, run, half, sd)
        weight = weight + stay if run < count else weight
        store_at(runs, run, _WEIGHT, 0, weight)
        best = maximum(best, weight)
    count, precision = _prune(runs, count + 1, best)
    return (runs, count), precision


@inline
def _log_chance(chance: Lanes) -> Lanes:
    return where(chance > 1e-300, log(chance), _NEVER)


@inline
def _explain(runs: np.ndarray, run: int, half: float, sd: float) -> Lanes:
    """Update one run's belief, and give the cloud's log-likelihood under it."""
    shape, rate = runs[run, _SHAPE, 0].real + half, parameter(runs, run, _RATE, 0) + half * sd**2
    normaliser = math.lgamma(shape) - shape * log(rate)
    gain = normaliser - parameter(runs, run, _NORMALISER, 0)
    store_at(runs, run, _SHAPE, 0, broadcast(shape))
    store_at(runs, run, _RATE, 0, rate)
    store_at(runs, run, _NORMALISER, 0, normaliser)
    return gain


@inline
def _prune(runs: np.ndarray, count: int, best: Lanes) -> tuple[int, Lanes]:
    """Keep the runs that matter to some set, weighed against the best. Also gives E[λ]."""
    kept, mass, precision = 0, broadcast(0.0), broadcast(0.0)
    for run in range(count):
        weight = parameter(runs, run, _WEIGHT, 0) - best
        alive = weight > -_NEGLIGIBLE
        if any_lane(alive):
            chance = where(alive, exp(weight), 0.0)
            mass += chance
            precision += chance * (runs[run, _SHAPE, 0].real / parameter(runs, run, _RATE, 0))
            store_at(runs, kept, _WEIGHT, 0, where(alive, weight, _NEVER))
            for part in range(_WEIGHT):
                store_at(runs, kept, part, 0, parameter(runs, run, part, 0))
            kept += 1
    log_mass = log(mass)
    for run in range(kept):
        store_at(runs, run, _WEIGHT, 0, parameter(runs, run, _WEIGHT, 0) - log_mass)
    return kept, precision / mass


class ChangePointLearner(CloudLocaliser):
    name = "change-point-learner"
    description = "Expects the reliability to jump, and averages the clouds since the last jump."
    learners = (Learner(no_runs, update_runs, ("dot_precision",), steps_through_gaps=True),)

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        return [
            *super().own_parameters(sizes),
            probability("hazard", "assumed probability of a change on each row"),
            sizes.scale("sigma_typical", "the dots' SD that is expected after a change", 1),
        ]

"""A learner who expects the dots' precision to hold, and now and then to change at a stroke.

This is Adams & MacKay's (2007) filter over the time since the last change. After a change the
precision λ is exponential with mean 1/`sigma_typical`², which is worth two dots. A cloud has the
likelihood λ^m exp(−λ m s²), with m = (n − 1)/2, so each run's belief is a gamma distribution.
"""

import math

import numpy as np

from dynobs.models.learning import Learner
from dynobs.models.localisation.base import UNIT
from dynobs.models.localisation.learners import ReliabilityLearner
from dynobs.parameters import Parameter, probability, scale

# A run's gamma distribution, the log of its normalising constant, and the run's log-probability.
_SHAPE, _RATE, _NORMALISER, _WEIGHT = range(4)
# A run this far below the best is dropped. In pure noise, such a run comes back once in e⁴⁰.
_NEGLIGIBLE = 40.0


def no_runs() -> tuple[np.ndarray, int]:
    return np.empty((16, 4)), 0


def update_runs(
    state: tuple[np.ndarray, int],
    visual_sd: float,
    n_dots: float,
    hazard: float,
    sigma_typical: float,
) -> tuple[tuple[np.ndarray, int], float]:
    """Open a new run, let every run explain the cloud, and believe the posterior mean of λ."""
    runs, count = state
    if count == len(runs):
        longer = np.empty((2 * count, 4))
        for run in range(count):
            for part in range(4):
                longer[run, part] = runs[run, part]
        runs = longer
    runs[count, _SHAPE], runs[count, _RATE] = 1.0, sigma_typical**2
    runs[count, _NORMALISER] = -2 * math.log(sigma_typical)
    runs[count, _WEIGHT] = np.log(hazard) if count else 0.0
    half, stay, best = (n_dots - 1) / 2, np.log1p(-hazard), -math.inf
    for run in range(count + 1):
        shape, rate = runs[run, _SHAPE] + half, runs[run, _RATE] + half * visual_sd**2
        normaliser = math.lgamma(shape) - shape * math.log(rate)
        runs[run, _WEIGHT] += normaliser - runs[run, _NORMALISER] + (stay if run < count else 0.0)
        runs[run, _SHAPE], runs[run, _RATE], runs[run, _NORMALISER] = shape, rate, normaliser
        best = max(best, runs[run, _WEIGHT])
    kept, mass, precision = 0, 0.0, 0.0
    for run in range(count + 1):
        if runs[run, _WEIGHT] > best - _NEGLIGIBLE:
            weight = math.exp(runs[run, _WEIGHT] - best)
            mass += weight
            precision += weight * runs[run, _SHAPE] / runs[run, _RATE]
            for part in range(4):
                runs[kept, part] = runs[run, part]
            kept += 1
    log_total = best + math.log(mass)
    for run in range(kept):
        runs[run, _WEIGHT] -= log_total
    return (runs, kept), precision / mass


class ChangePointLearner(ReliabilityLearner):
    name = "change-point-learner"
    description = "Expects the reliability to jump, and averages the clouds since the last jump."
    learner = Learner(no_runs, update_runs, ["hazard", "sigma_typical"])

    def own_parameters(self, size: float) -> list[Parameter]:
        return [
            probability("hazard", "assumed probability of a change on each row"),
            scale("sigma_typical", "the dots' SD that is expected after a change", UNIT, size),
        ]

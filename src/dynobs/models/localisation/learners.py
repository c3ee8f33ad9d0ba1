"""Learners that keep a point estimate of the dots' precision, written as `init` and `step`."""

import math
from typing import Any

import pandas as pd

from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Localiser, Sizes
from dynobs.models.localisation.clouds import CloudObserver
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.numerics.special import exp
from dynobs.parameters import Parameter, probability, scale

Mean = tuple[Lanes, float]  # a running mean, and 1 once it holds a cloud


class CloudLocaliser(Localiser):
    """A localiser whose light is a cloud of dots. A learner may drive `dot_precision`."""

    description = "Causal inference with a cloud of dots."
    columns: tuple[str, ...] = ("auditory", "visual", "visual_sd", "n_dots")
    observer = CloudObserver
    uses_history = True

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        meaning, unit = "precision that the observer gives one dot", "1/stimulus units²"
        return [scale("dot_precision", meaning, unit, sizes.size**-2, 2.0)]

    def active_rows(self, trials: pd.DataFrame) -> dict[str, Any]:
        """Any row can teach, so these act on all."""
        rows = super().active_rows(trials)
        return {
            name: own for name, own in rows.items() if name not in ("sigma_prior", "prior_mean")
        }

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """Near the medians of Beierholm et al.'s Table 2, in degrees."""
        return {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "gamma": 0.25, "kappa": 7}


CloudLocaliser.name = "cloud-localiser"  # for messages; in its body, it would enter the catalogue


def no_mean() -> Mean:
    return broadcast(1.0), 0.0


@inline
def _discounted(last: Mean, value: float, gamma: Lanes) -> Mean:
    """The first cloud counts in full, and a row without a cloud changes nothing."""
    unseen = math.isnan(value)
    kept = gamma * (0.0 if unseen else last[1]) + (1.0 if unseen else 0.0)
    return kept * last[0] + (1.0 - kept) * (0.0 if unseen else value), last[1] if unseen else 1.0


def forget(last: Mean, visual_sd: float) -> tuple[Mean, Lanes]:
    mean = _discounted(last, 1 / visual_sd**2, broadcast(0.0))
    return mean, mean[0]


def discount_precision(last: Mean, visual_sd: float, gamma: Lanes) -> tuple[Mean, Lanes]:
    """Eq. 11."""
    mean = _discounted(last, 1 / visual_sd**2, gamma)
    return mean, mean[0]


def discount_variance(last: Mean, visual_sd: float, gamma: Lanes) -> tuple[Mean, Lanes]:
    mean = _discounted(last, visual_sd**2, gamma)
    return mean, 1 / mean[0]


def discount_log_precision(last: Mean, visual_sd: float, gamma: Lanes) -> tuple[Mean, Lanes]:
    mean = _discounted(last, -2 * math.log(visual_sd), gamma)
    return mean, exp(mean[0])


class InstantaneousLearner(CloudLocaliser):
    name = "instantaneous-learner"
    description = "Takes the light's reliability from the current cloud of dots alone."
    learners = (Learner(no_mean, forget, ("dot_precision",)),)


_GAMMA = (probability("gamma", "weight that the past keeps on each row"),)


class ExponentialLearner(CloudLocaliser):
    name = "exponential-learner"
    description = "Averages the clouds' precisions, discounting the past by gamma on each row."
    learners = (Learner(no_mean, discount_precision, ("dot_precision",), parameters=_GAMMA),)


class VarianceLearner(CloudLocaliser):
    name = "variance-learner"
    description = "Averages the clouds' variances, discounting the past by gamma on each row."
    learners = (Learner(no_mean, discount_variance, ("dot_precision",), parameters=_GAMMA),)


class LogLearner(CloudLocaliser):
    name = "log-learner"
    description = "Averages the clouds' log precisions, discounting the past by gamma on each row."
    learners = (Learner(no_mean, discount_log_precision, ("dot_precision",), parameters=_GAMMA),)

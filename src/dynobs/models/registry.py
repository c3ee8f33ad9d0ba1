"""The built-in models by name."""

import re
from importlib import import_module
from typing import Any

from dynobs.errors import unknown
from dynobs.models.base import Model
from dynobs.models.own.files import from_file

# A model's module is imported when it is first asked for.
BUILT_IN = {
    "instantaneous-learner": "localisation.learners:InstantaneousLearner",
    "exponential-learner": "localisation.learners:ExponentialLearner",
    "bayesian-learner": "localisation.bayesian:BayesianLearner",
    "variance-learner": "localisation.learners:VarianceLearner",
    "log-learner": "localisation.learners:LogLearner",
    "grid-learner": "localisation.grid:GridLearner",
    "change-point-learner": "localisation.change_point:ChangePointLearner",
    "causal-inference": "causal.model:CausalInference",
    "sdt": "discrimination.sdt:SignalDetection",
    "dynamic-glm": "discrimination.glm:DynamicGlm",
    "static-glm": "discrimination.glm:StaticGlm",
    "ideal-observer": "discrimination.ideal:IdealObserver",
    "exponential-prior": "discrimination.exponential_prior:ExponentialPrior",
    "distribution-learner": "discrimination.distribution_learner:DistributionLearner",
}


def model(name: str, **options: Any) -> Model:
    """The model of this name, or with "file.py:name" the one that your file defines.

    Its options, `fixed`, `tied`, `vary` and so on are keywords.
    """
    if in_file := re.fullmatch(r"(.+\.py)(?::(.*))?", str(name)):
        return from_file(in_file[1], in_file[2] or "", options)
    if name not in BUILT_IN:
        raise unknown("model", name, BUILT_IN)
    module, _, kind = BUILT_IN[name].partition(":")
    return getattr(import_module(f"dynobs.models.{module}"), kind)(**options)

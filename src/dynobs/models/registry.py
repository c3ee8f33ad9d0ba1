"""The built-in models by name."""

from importlib import import_module
from typing import Any

from dynobs.errors import unknown
from dynobs.models.base import Model

# A model's module is imported when it is first asked for.
BUILT_IN = {
    "instantaneous-learner": "localisation.learners:InstantaneousLearner",
    "exponential-learner": "localisation.learners:ExponentialLearner",
    "bayesian-learner": "localisation.bayesian:BayesianLearner",
    "variance-learner": "localisation.learners:VarianceLearner",
    "causal-inference": "causal.model:CausalInference",
    "sdt": "discrimination.sdt:SignalDetection",
    "dynamic-glm": "discrimination.glm:DynamicGlm",
    "static-glm": "discrimination.glm:StaticGlm",
    "ideal-observer": "discrimination.ideal:IdealObserver",
    "exponential-prior": "discrimination.exponential_prior:ExponentialPrior",
    "distribution-learner": "discrimination.distribution_learner:DistributionLearner",
}


def model(name: str, **options: Any) -> Model:
    """The model of this name. Its options, `fixed`, `tied`, `vary` and so on are keywords."""
    if name not in BUILT_IN:
        raise unknown("model", name, BUILT_IN)
    module, _, kind = BUILT_IN[name].partition(":")
    return getattr(import_module(f"dynobs.models.{module}"), kind)(**options)

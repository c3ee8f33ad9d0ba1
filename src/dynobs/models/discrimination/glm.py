"""The dynamic GLM and its static version.

logit P(1) = intercept + w_stimulus·stimulus + w_context·C + w_dynamic·C·(1 − exp(−γ·lag))
             + w_previous_response·(±1) + w_previous_stimulus·previous stimulus

C is the context, and the lag is S − 1, or log S for the power law.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dynobs.errors import unknown
from dynobs.models.base import Model
from dynobs.models.discrimination.choices import example_sigma, stimulus_spread
from dynobs.models.discrimination.glm_kernels import rise
from dynobs.models.discrimination.glm_observer import GlmObserver
from dynobs.parameters import Parameter, Theta, location, scale
from dynobs.trials.contexts import context_ages, signed_contexts

_SHAPES = ("exponential", "power")
_LOGITS_PER_SD = 1.7  # a logistic curve of slope 1.7/σ is close to a normal one of SD σ


class StaticGlm(Model):
    """Logistic regression on the stimulus, the context and the previous trial."""

    name = "static-glm"
    description = "Logistic regression with history terms and a constant effect of context"
    columns = ("stimulus", "context")
    optional_columns = ("contrast",)
    resample = "model"

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        per_unit, unit = 1 / stimulus_spread(trials), "logits per stimulus unit"
        return [
            _weight("intercept", "constant preference for the positive side"),
            location("w_stimulus", "weight of the stimulus", unit, 5 * per_unit, by=("contrast",)),
            _weight("w_context", "weight of the context on its first trial"),
            _weight("w_previous_response", "weight of the previous response, as ±1"),
            _weight("w_previous_stimulus", "weight of the previous stimulus", unit, per_unit),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        return {"w_context": signed_contexts(trials) != 0}

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """The paper's pattern: a bias towards the context and towards the previous response."""
        slopes = {
            name: round(_LOGITS_PER_SD / sd, 12) for name, sd in example_sigma(self, trials).items()
        }
        history = {"w_previous_response": 0.3, "w_previous_stimulus": 0.0}
        return slopes | history | {"intercept": 0.0, "w_context": 0.3}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> GlmObserver:
        return GlmObserver(trials, cells, lags=None)

    def aligned_bias(self, theta: Theta, cell: int, ages: np.ndarray) -> np.ndarray:
        """The context's shift of the curve (S, sets), in stimulus units, with no history."""
        return np.tile(theta["w_context"][cell] / theta["w_stimulus"][cell], (len(ages), 1))


class DynamicGlm(StaticGlm):
    """The static GLM, and a weight of context that grows or fades with the trials since a switch.

    `shape` is "exponential", 1 − exp(−γ(S − 1)), or "power", 1 − S^−γ.
    """

    name = "dynamic-glm"
    description = "Logistic regression whose effect of context changes with trials since a switch"

    def configure(self, shape: str = "exponential") -> None:
        if shape not in _SHAPES:
            raise unknown("shape", shape, _SHAPES)
        self.shape = shape

    def default_label(self) -> str:
        return self.name if self.shape == "exponential" else f"{self.name}-{self.shape}"

    def lags(self, ages: np.ndarray) -> np.ndarray:
        """What γ multiplies at these trials since a switch."""
        return ages - 1.0 if self.shape == "exponential" else np.log(ages)

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        longest = 2 if trials is None else max(2, context_ages(trials).max())
        first, last = self.lags(np.array([2, longest]))
        # Beyond these limits the curve is a line, with w_dynamic running off, or a step.
        limits = (float(0.5 / last), float(10 / first))
        gamma = scale("gamma", "rate at which the weight of context changes", "", 0.5, 1.5)
        return [
            *super().declare(trials),
            _weight("w_dynamic", "change in the weight of context over a long run"),
            replace(gamma, limits=limits),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        later = (signed_contexts(trials) != 0) & (context_ages(trials) > 1)
        return {**super().active_rows(trials), "w_dynamic": later, "gamma": later}

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        return super().example(trials) | {"w_context": 0.15, "w_dynamic": 0.5, "gamma": 0.5}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> GlmObserver:
        return GlmObserver(trials, cells, self.lags(context_ages(trials)))

    def aligned_bias(self, theta: Theta, cell: int, ages: np.ndarray) -> np.ndarray:
        change = theta["w_dynamic"][cell] * rise(theta["gamma"][cell], self.lags(ages)[:, None])
        return super().aligned_bias(theta, cell, ages) + change / theta["w_stimulus"][cell]


def _weight(name: str, meaning: str, unit: str = "logits", spread: float = 2.0) -> Parameter:
    return location(name, meaning, unit, spread, neutral=0.0)

"""The signal detection model: a psychometric curve that each context shifts."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from dynobs.checks import choice, flag, whole_number
from dynobs.models.discrimination.choice_checks import refuse_two_valued_context
from dynobs.models.discrimination.choices import (
    SIGMOIDS,
    ChoiceModel,
    Sigmoid,
    ThresholdObserver,
    read_out_parameters,
)
from dynobs.models.discrimination.scales import StimulusScale
from dynobs.models.graph import Quantity
from dynobs.parameters import Parameter
from dynobs.trials import numbers, refuse
from dynobs.trials.contexts import signed_contexts

_BLANK = -1e4  # stands for the logarithm of a stimulus of 0


class ShiftedObserver(ThresholdObserver):
    """The threshold is −context·aligned_bias."""

    model: "SignalDetection"

    @property
    def sigmoid(self) -> Sigmoid:  # type: ignore[override]
        return SIGMOIDS[self.model.shape.replace("weibull", "gumbel")]

    @cached_property
    def stimulus(self) -> np.ndarray:
        return self.model.strengths(self.rows.table)

    def find_threshold(self) -> Quantity:
        return self.graph.weighted_sum([(self["aligned_bias"], -_contexts(self.rows.table))])


class SignalDetection(ChoiceModel):
    """z = (stimulus + bias + context·aligned_bias)/σ.

    `variant` 1 is Charlton et al.'s choice. Variant 2 has a shift for each context, 3 a spread
    for each context, and 4 both. The Weibull `shape` is the Gumbel one on the log stimulus.
    """

    name = "sdt"
    description = "Psychometric curve with a shift towards the side that the context favours"
    observer = ShiftedObserver
    optional_columns = ("context", "contrast")

    def configure(
        self, variant: int = 1, shape: str = "normal", neutral_context: bool = False
    ) -> None:
        self.variant = whole_number("variant", variant, 1, 4)
        self.shape = choice("shape", shape, [*SIGMOIDS, "weibull"])
        self.neutral_context = flag("neutral_context", neutral_context)

    def default_label(self) -> str:
        name = self.name if self.variant == 1 else f"{self.name}-{self.variant}"
        return name if self.shape == "normal" else f"{name}-{self.shape}"

    def strengths(self, trials: pd.DataFrame) -> np.ndarray:
        """The stimuli on the curve's own axis."""
        stimulus = numbers(trials, "stimulus")
        if self.shape != "weibull":
            return stimulus
        refuse(trials, stimulus < 0, "stimulus", "is below 0, where a Weibull curve has no value")
        return np.log(stimulus, where=stimulus > 0, out=np.full(len(trials), _BLANK))

    def scale(self, trials: pd.DataFrame | None) -> StimulusScale:
        if trials is None or self.shape != "weibull":
            return super().scale(trials)
        strengths = self.strengths(trials)
        return StimulusScale.of(strengths[strengths > _BLANK] if strengths.max() > _BLANK else None)

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        shifts = ("context",) if self.variant in (2, 4) else ()
        spreads = ("context",) if self.variant in (3, 4) else ()
        scale = self.scale(trials)
        return [
            scale.bias(),
            scale.shift(
                "aligned_bias", "shift towards the side that the context favours", by=shifts
            ),
            scale.sigma(by=("contrast", *spreads)),
            *read_out_parameters(by=("contrast",)),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        return {"aligned_bias": _contexts(trials) != 0}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """The paper's normalised bias with a veridical cue in the test phase, 0.31."""
        sigma, scale = self.usual_noise(trials), self.scale(trials)
        shift = 0.31 * min(sigma.values(), default=scale.sd)
        bias = 0.0 if abs(scale.centre) < scale.sd else -scale.centre
        return sigma | {"bias": bias, "aligned_bias": shift, "lapse": 0.02}

    def check_fittable(self, trials: pd.DataFrame) -> None:
        super().check_fittable(trials)
        if "context" in self.used_columns(trials) and not self.neutral_context:
            refuse_two_valued_context(trials)


def _contexts(trials: pd.DataFrame) -> np.ndarray:
    return signed_contexts(trials) if "context" in trials else np.zeros(len(trials))

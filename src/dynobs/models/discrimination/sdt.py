"""The signal detection model: a psychometric curve that each context shifts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.models.base import Model
from dynobs.models.discrimination.choices import example_sigma, stimulus_spread
from dynobs.models.discrimination.linear import design_matrix, refuse_confounds
from dynobs.models.discrimination.response import ThresholdObserver, bias_record, sigma_record
from dynobs.models.observer import share_units
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Space, Theta, lapse, location
from dynobs.parameters.constraints import bare
from dynobs.trials.contexts import signed_contexts


class SignalDetection(Model):
    """P(1) = lapse/2 + (1 − lapse) Φ((stimulus + bias + context·aligned_bias)/σ).

    `variant` 1 is the paper's choice. Variant 2 has a shift for each context, 3 a spread for
    each context, and 4 both.
    """

    name = "sdt"
    description = "Psychometric curve with a shift towards the side that the context favours"
    columns = ("stimulus",)
    optional_columns = ("context", "contrast")
    uses_history = False

    def configure(self, variant: int = 1) -> None:
        self.variant = whole_number("variant", variant, 1, 4)

    def default_label(self) -> str:
        return self.name if self.variant == 1 else f"{self.name}-{self.variant}"

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        shifts = ("context",) if self.variant in (2, 4) else ()
        spreads = ("context",) if self.variant in (3, 4) else ()
        meaning = "shift towards the side that the context favours"
        spread = stimulus_spread(trials)
        return [
            bias_record(trials),
            location("aligned_bias", meaning, "stimulus units", spread, by=shifts, neutral=0.0),
            sigma_record(trials, by=("contrast", *spreads)),
            lapse(by=("contrast",)),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        return {"aligned_bias": _contexts(trials) != 0}

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """The paper's normalised bias with a veridical cue in the test phase, 0.31."""
        sigma = example_sigma(self, trials)
        shift = 0.31 * min(sigma.values(), default=stimulus_spread(trials))
        return sigma | {"bias": 0.0, "aligned_bias": shift, "lapse": 0.02}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> "ShiftedObserver":
        return ShiftedObserver(trials, cells)


class ShiftedObserver(ThresholdObserver):
    """The threshold is −context·aligned_bias."""

    def __init__(self, trials: pd.DataFrame, cells: np.ndarray) -> None:
        super().__init__(trials, cells)
        self.context = _contexts(trials)
        self.groups, self._group_rows = share_units(np.ones(len(cells), bool), cells, self.context)
        self.share(self.context)

    def thresholds(self, theta: Theta) -> np.ndarray:
        rows = self._group_rows
        return padded(-self.context[rows, None] * theta["aligned_bias"][self.cells[rows]])[:, 0]

    def check_data(self, space: Space, counts: np.ndarray) -> list[str]:
        notes = super().check_data(space, counts)
        rows = self.unit_rows[counts > 0]
        regressors = {"bias": np.ones(len(rows)), "aligned_bias": self.context[rows]}
        design, _ = design_matrix(space, self.cells[rows], regressors)
        shifts = [index for index, name in enumerate(space.names) if bare(name) in regressors]
        refuse_confounds(design[:, shifts], [space.names[index] for index in shifts])
        return notes

    def _shifts(self, space: Space) -> list[tuple[str, np.ndarray]]:
        skewed = self.context[self.unit_rows] != 0
        aligned = [(name, own & skewed) for name, own in self._users(space, "aligned_bias")]
        return super()._shifts(space) + aligned

    def _curves(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[self.context[rows] == each] for each in np.unique(self.context[rows])]


def _contexts(trials: pd.DataFrame) -> np.ndarray:
    return signed_contexts(trials) if "context" in trials else np.zeros(len(trials))

"""The `causal-inference` model: its columns and parameters."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.causal.observer import StaticObserver
from dynobs.models.localisation.base import UNIT, Localiser
from dynobs.parameters import Parameter, scale
from dynobs.trials import labels, numbers, refuse


class CausalInference(Localiser):
    name = "causal-inference"
    description = "Static causal inference, with hidden noise in both cues and any kind of report."
    columns = ("auditory", "visual")
    optional_columns = ("visual_level", "report", "response_type")
    uses_history = False

    def own_parameters(self, size: float) -> list[Parameter]:
        return [
            scale("sigma_visual", "SD of the visual noise", UNIT, size / 3, by=("visual_level",))
        ]

    def reports(self, trials: pd.DataFrame) -> np.ndarray:
        return _choices(trials, "report", ("auditory", "visual", "unity"), "auditory")

    def pointing(self, trials: pd.DataFrame) -> np.ndarray:
        usual = "continuous" if self.continuous else "buttons"
        asked = _choices(trials, "response_type", ("buttons", "continuous"), usual, blank=True)
        return (asked == "continuous") & (self.reports(trials) != "unity")

    def pressing(self, trials: pd.DataFrame) -> np.ndarray:
        return ~self.pointing(trials) & (self.reports(trials) != "unity")

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        if self.continuous:
            problem = "needs the buttons' places in place of --buttons=continuous"
            refuse(trials, self.pressing(trials), "response_type", problem)
        return super().options_from(trials)

    def informed(self, trials: pd.DataFrame) -> dict[str, Any]:
        report, rows = self.reports(trials), super().informed(trials)
        shown = {cue: ~np.isnan(numbers(trials, cue, missing=True)) for cue in self.columns}
        both, placing = shown["auditory"] & shown["visual"], report != "unity"
        weighed = both & {"segregation": False, "fusion": placing}.get(self.strategy, True)
        noise = {f"sigma_{cue}": weighed | (shown[cue] & (report == cue)) for cue in self.columns}
        prior = noise["sigma_auditory"] | noise["sigma_visual"]
        return rows | noise | {"sigma_prior": prior, "p_common": both & rows["p_common"]}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> StaticObserver:
        return StaticObserver(self, trials, cells)


def _choices(
    trials: pd.DataFrame, column: str, known: tuple[str, ...], usual: str, blank: bool = False
) -> np.ndarray:
    """A column of words in any case; `usual` if there is no such column."""
    if column not in trials:
        return np.full(len(trials), usual)
    codes, names = labels(trials, column)
    words = np.array([*(name.strip().lower() for name in names), usual if blank else ""])
    refuse(trials, ~np.isin(words, known)[codes], column, f"is not one of: {', '.join(known)}")
    return words[codes]

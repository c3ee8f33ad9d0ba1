"""The `causal-inference` model: its columns and parameters."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.causal.observer import StaticObserver
from dynobs.models.localisation.base import BUTTONS, POINTER, UNIT, UNITY, Localiser
from dynobs.parameters import Parameter, scale
from dynobs.trials import numbers, refuse
from dynobs.trials.columns import places_among

_SOUND, _LIGHT, _SAMENESS = range(3)  # what a row reports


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

    def devices(self, trials: pd.DataFrame) -> np.ndarray:
        usual = POINTER if self.continuous else BUTTONS
        asked = _choices(trials, "response_type", ("buttons", "continuous"), usual, blank=True)
        devices = np.where(_reports(trials) == _SAMENESS, UNITY, asked)
        if self.continuous:
            problem = "needs the buttons' places in place of --buttons=continuous"
            refuse(trials, devices == BUTTONS, "response_type", problem)
        return devices

    def active_rows(self, trials: pd.DataFrame) -> dict[str, Any]:
        report, rows = _reports(trials), super().active_rows(trials)
        shown = [~np.isnan(numbers(trials, cue, missing=True)) for cue in self.columns]
        both, placing = shown[_SOUND] & shown[_LIGHT], report != _SAMENESS
        weighed = both & {"segregation": False, "fusion": placing}.get(self.strategy, True)
        noise = {
            f"sigma_{cue}": weighed | (shown[index] & (report == index))
            for index, cue in enumerate(self.columns)
        }
        prior = noise["sigma_auditory"] | noise["sigma_visual"]
        return rows | noise | {"sigma_prior": prior, "p_common": both & rows["p_common"]}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> StaticObserver:
        return StaticObserver(self, trials, cells, of_light=_reports(trials) == _LIGHT)


def _reports(trials: pd.DataFrame) -> np.ndarray:
    return _choices(trials, "report", ("auditory", "visual", "unity"), _SOUND)


def _choices(
    trials: pd.DataFrame, column: str, known: tuple[str, ...], usual: int, blank: bool = False
) -> np.ndarray:
    """Each row's place among `known` words, in any case; `usual` if there is no such column."""
    if column not in trials:
        return np.full(len(trials), usual)
    found = places_among(trials, column, known, usual if blank else -1)
    refuse(trials, found < 0, column, f"is not one of: {', '.join(known)}")
    return found

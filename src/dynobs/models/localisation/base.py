"""The options and parameters that all localisation models share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.base import Model
from dynobs.models.localisation.reports import (
    FORCED,
    Buttons,
    Pointer,
    checked_places,
    checked_strategy,
    default_buttons,
    default_range,
)
from dynobs.parameters import Parameter, Theta, lapse, probability, scale, spread_of
from dynobs.trials import numbers

UNIT = "stimulus units"
BUTTONS, POINTER, UNITY = range(3)


class Localiser(Model):
    """A causal-inference observer whose responses are places."""

    def configure(  # type: ignore[override]
        self,
        buttons: Sequence[float] | str | None = None,
        strategy: str = "averaging",
        response_range: Sequence[float] | None = None,
    ) -> None:
        self.strategy = checked_strategy(strategy)
        self.continuous = isinstance(buttons, str) and buttons == "continuous"
        listed = buttons is not None and not self.continuous
        self.buttons = Buttons(checked_places("buttons", buttons)) if listed else None
        self.pointer = None
        if response_range is not None:
            ends = checked_places("response_range", response_range)
            if len(ends) != 2:
                raise InputError(f"response_range takes two ends, not {response_range!r}.")
            self.pointer = Pointer(*ends)

    def default_label(self) -> str:
        return self.name if self.strategy == "averaging" else f"{self.name} ({self.strategy})"

    def devices(self, trials: pd.DataFrame) -> np.ndarray:
        """How each row is answered: `BUTTONS`, `POINTER` or `UNITY`."""
        return np.full(len(trials), POINTER if self.continuous else BUTTONS)

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        response = numbers(trials, "response", missing=True)
        devices, found = self.devices(trials), {}
        pointing, pressing = devices == POINTER, devices == BUTTONS
        if self.buttons is None and pressing.any():
            found["buttons"] = default_buttons(trials, np.where(pressing, response, np.nan))
        if self.pointer is None and pointing.any():
            found["response_range"] = default_range(trials, response[pointing])
        return found

    def active_rows(self, trials: pd.DataFrame) -> dict[str, Any]:
        pointing = self.devices(trials) == POINTER
        return {"sigma_motor": pointing, "p_common": self.strategy not in FORCED}

    def p_common(self, theta: Theta) -> np.ndarray:
        """The prior probability of a common cause, which a baseline strategy forces."""
        given = theta["p_common"]
        return np.full_like(given, FORCED[self.strategy]) if self.strategy in FORCED else given

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        size = stimulus_size(trials)
        return [
            scale("sigma_auditory", "SD of the auditory noise", UNIT, size / 2),
            probability("p_common", "prior probability of a common cause"),
            scale("sigma_prior", "SD of the spatial prior", UNIT, 1.5 * size),
            *self.own_parameters(size),
            scale("sigma_motor", "SD of the motor noise in continuous reports", UNIT, size / 5),
            lapse(),
        ]

    def own_parameters(self, size: float) -> list[Parameter]:
        """The parameters that this model adds. `size` is the stimuli's root mean square."""
        return []


def stimulus_size(trials: pd.DataFrame | None) -> float:
    if trials is None:
        return 1.0
    auditory, visual = (numbers(trials, cue, missing=True) for cue in ("auditory", "visual"))
    return spread_of(auditory, visual)

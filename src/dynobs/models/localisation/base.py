"""The options and parameters that all localisation models share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.models.base import Model
from dynobs.models.localisation.reports import (
    BUTTONS,
    CUES,
    POINTER,
    Buttons,
    Pointer,
    Questions,
    checked_places,
    default_buttons,
    default_range,
)
from dynobs.parameters import Parameter, lapse, location, probability, scale, spread_of
from dynobs.trials import numbers

STRATEGIES = ("averaging", "selection", "matching", "criterion", "fusion", "segregation")

_UNIT = "stimulus units"


class Sizes(NamedTuple):
    """The stimuli's centre and size. Priors follow them, so that units change no conclusion."""

    centre: float = 0.0
    size: float = 1.0

    @classmethod
    def of(cls, stimuli: np.ndarray, round_zero: bool) -> "Sizes":
        centre = 0.0 if round_zero or not stimuli.size else float(stimuli.mean())
        return cls(centre, spread_of(stimuli - centre))

    def scale(self, name: str, meaning: str, share: float, **more: Any) -> Parameter:
        return scale(name, meaning, _UNIT, share * self.size, **more)

    def shift(self, name: str, meaning: str, share: float = 0.5) -> Parameter:
        return location(name, meaning, _UNIT, share * self.size, neutral=0.0, off=True)


class Localiser(Model):
    """A causal-inference observer, who reports a cue's place or whether two cues had one cause."""

    columns: tuple[str, ...] = CUES
    optional_columns: tuple[str, ...] = ("auditory_level", "report", "response_type")
    history_terms = {"auditory_bias": ("lag(response)", "lag(visual - auditory)")}  # noqa: RUF012

    def configure(  # type: ignore[override]
        self,
        buttons: Sequence[float] | str | None = None,
        strategy: str = "averaging",
        response_range: Sequence[float] | None = None,
    ) -> None:
        if strategy not in STRATEGIES:
            raise unknown("strategy", strategy, STRATEGIES)
        self.strategy = strategy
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

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        response = numbers(trials, "response", missing=True)
        devices, found = Questions.of(trials, self.continuous).device, {}
        pointing, pressing = devices == POINTER, devices == BUTTONS
        if self.buttons is None and pressing.any():
            found["buttons"] = default_buttons(trials, np.where(pressing, response, np.nan))
        if self.pointer is None and pointing.any():
            found["response_range"] = default_range(trials, response[pointing])
        return found

    def has_prior_mean(self) -> bool:
        """Whether the user has freed, fixed, tied or driven it."""
        given = self.constraints
        named = {*given.fixed, *given.tied, *self.formulas}.union(
            *(k.drives for k in self.learners)
        )
        return given.frees("prior_mean") or "prior_mean" in named

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        sizes = Sizes() if trials is None else Sizes.of(stimuli(trials), not self.has_prior_mean())
        centre = sizes.shift("prior_mean", "mean of the spatial prior", 1).centred_on(sizes.centre)
        criterion = sizes.scale("criterion", "largest disparity that is taken for one cause", 1)
        noise = sizes.scale("sigma_auditory", "SD of the auditory noise", 1 / 2)
        return [
            replace(noise, by=("auditory_level",)),
            probability("p_common", "prior probability of a common cause"),
            *[criterion] * (self.strategy == "criterion"),
            sizes.scale("sigma_prior", "SD of the spatial prior", 1.5),
            *self.own_parameters(sizes),
            sizes.scale("sigma_motor", "SD of the motor noise in continuous reports", 1 / 5),
            lapse(),
            centre,
            *(each for cue in CUES for each in _distortions(cue, sizes)),
        ]

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        """The parameters that this model adds."""
        return []

    def active_rows(self, trials: pd.DataFrame) -> dict[str, Any]:
        asked = Questions.of(trials, self.continuous)
        judged = asked.paired & (asked.unity | (self.strategy not in ("fusion", "segregation")))
        weighed = judged | (asked.paired & (self.strategy == "fusion"))
        rows = {
            "sigma_motor": asked.device == POINTER,
            "p_common": judged & (self.strategy != "criterion"),
            "criterion": judged,
        }
        for cue, reported in zip(CUES, (~asked.of_light, asked.of_light), strict=True):
            names = f"sigma_{cue}", f"{cue}_bias", f"{cue}_gain"
            rows |= dict.fromkeys(names, weighed | (asked.answerable & reported))
        return rows | dict.fromkeys(("sigma_prior", "prior_mean"), asked.answerable)


def stimuli(trials: pd.DataFrame) -> np.ndarray:
    """The places of all sounds and lights."""
    places = np.concatenate([numbers(trials, cue, missing=True) for cue in CUES])
    return places[~np.isnan(places)]


def _distortions(cue: str, sizes: Sizes) -> list[Parameter]:
    """A measurement's mean is gain × stimulus + bias, and the observer does not know that."""
    meaning = f"factor by which the {cue} measurement grows with the stimulus"
    return [
        sizes.shift(f"{cue}_bias", f"shift of the {cue} measurement"),
        scale(f"{cue}_gain", meaning, "", 1.0, 0.5, neutral=1.0, off=True),
    ]

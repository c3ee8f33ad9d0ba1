"""The options and parameters that all localisation models share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.models.base import Model
from dynobs.models.discrimination.scales import StimulusScale
from dynobs.models.localisation import checks
from dynobs.models.localisation.reports import (
    BUTTONS,
    CUES,
    POINTER,
    Buttons,
    Guesses,
    Pointer,
    Questions,
    checked_places,
    default_buttons,
    grid_range,
    span,
    stimuli,
    stimulus_ranges,
)
from dynobs.parameters import Parameter, lapse, location, probability, scale
from dynobs.trials import numbers, text

STRATEGIES = ("averaging", "selection", "matching", "criterion", "fusion", "segregation")

_UNIT = "stimulus units"
# The share of guesses beyond the stimuli, at which their density has no step; and that beyond a
# range that the user gave.
_BEYOND_STIMULI, _BEYOND_RANGE = 0.25, 1e-9


class Sizes(NamedTuple):
    """The stimuli's centre and size. Priors follow them, so that units change no conclusion."""

    centre: float = 0.0
    size: float = 1.0  # the root mean square about the centre
    bulk: float = 1.0  # the same for most stimuli, which is less if a few lie far out

    @classmethod
    def of(cls, places: np.ndarray, round_zero: bool) -> "Sizes":
        if not places.size:
            return cls()
        found = StimulusScale.of(np.r_[places, -places] if round_zero else places)
        return cls(0.0 if round_zero else found.centre, found.sd, found.bulk)

    def scale(self, name: str, meaning: str, share: float, **more: Any) -> Parameter:
        """The prior spans both the bulk's scale and the whole range's."""
        median, width = math.sqrt(self.size * self.bulk), 1 + math.log(self.size / self.bulk) / 2
        return scale(name, meaning, _UNIT, share * median, width, **more)

    def shift(self, name: str, meaning: str, share: float = 0.5) -> Parameter:
        spread = share * self.size
        return location(name, meaning, _UNIT, spread, neutral=0.0, off=True, is_place=True)


class Localiser(Model):
    """A causal-inference observer, who reports a cue's place or whether two cues had one cause."""

    columns: tuple[str, ...] = CUES
    optional_columns: tuple[str, ...] = (
        "auditory_level",
        "presentation",
        "report",
        "response_type",
    )
    history_terms = {"auditory_bias": ("lag(response)", "lag(visual - auditory)")}  # noqa: RUF012

    def configure(  # type: ignore[override]
        self,
        buttons: Sequence[float] | str | None = None,
        strategy: str = "averaging",
        response_range: Sequence[float] | None = None,
        stimulus_range: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
        grid_range: Sequence[float] | None = None,
        unity: str | None = None,
    ) -> None:
        if strategy not in STRATEGIES:
            raise unknown("strategy", strategy, STRATEGIES)
        self.strategy, self.unity = strategy, _checked_unity(unity, strategy)
        self.continuous = isinstance(buttons, str) and buttons == "continuous"
        listed = buttons is not None and not self.continuous
        self.buttons = Buttons(checked_places("buttons", buttons)) if listed else None
        by_subject = stimulus_range if isinstance(stimulus_range, Mapping) else {}
        self._own_ranges = {k: _checked_range("stimulus_range", v) for k, v in by_subject.items()}
        overall = span(np.array([*self._own_ranges.values()])) if by_subject else stimulus_range
        given = {
            "response_range": response_range,
            "stimulus_range": overall,
            "grid_range": response_range if grid_range is None else grid_range,
        }
        self._ranges = {k: _checked_range(k, v) for k, v in given.items() if v is not None}
        self.unused_buttons: list[float] = []

    def pointer(self, trials: pd.DataFrame) -> Pointer:
        """The pointer of one subject. No response, and no other subject, changes their guesses."""
        ranges = self._ranges
        subject = text(trials["subject"].iloc[0]) if "subject" in trials else ""
        if "response_range" in ranges:
            ends, tails = ranges["response_range"], _BEYOND_RANGE
        else:
            ends, tails = self._own_ranges.get(subject, ranges["stimulus_range"]), _BEYOND_STIMULI
        lower, upper = ranges["grid_range"]
        return Pointer(lower, upper, Guesses(ends[0], ends[1], tails))

    def default_label(self) -> str:
        rule = ", criterion" * (self.unity == "criterion" != self.strategy)
        return self.name if self.strategy == "averaging" else f"{self.name} ({self.strategy}{rule})"

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        response = numbers(trials, "response", missing=True)
        devices = Questions.of(trials, self.continuous).device
        found: dict[str, Any] = {}
        pointing, pressing = devices == POINTER, devices == BUTTONS
        if self.buttons is None and pressing.any():
            found["buttons"] = default_buttons(trials, np.where(pressing, response, np.nan))
        if pointing.any() and "grid_range" not in self._ranges:
            found["grid_range"] = grid_range(trials, response[pointing])
        if pointing.any() and not self._ranges.keys() & {"response_range", "stimulus_range"}:
            found["stimulus_range"] = stimulus_ranges(trials)
        return found

    def with_data_defaults(self, trials: pd.DataFrame) -> Self:
        model = super().with_data_defaults(trials)
        if self.buttons is None and model.buttons is not None:
            visible = self._visible(trials)
            pressing = Questions.of(visible, self.continuous).device == BUTTONS
            response = numbers(visible, "response", missing=True)[pressing]
            model.unused_buttons = checks.unused_buttons(model.buttons, response)
        return model

    def check_fittable(self, trials: pd.DataFrame) -> None:
        super().check_fittable(trials)
        if not self.has_prior_mean():
            checks.refuse_other_origin(stimuli(trials))
        checks.refuse_unused_buttons(self.unused_buttons)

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
            *[criterion] * (self.unity == "criterion"),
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
            "p_common": judged & (self.unity != "criterion"),
            "criterion": judged,
        }
        for cue, reported in zip(CUES, (~asked.of_light, asked.of_light), strict=True):
            names = f"sigma_{cue}", f"{cue}_bias", f"{cue}_gain"
            rows |= dict.fromkeys(names, weighed | (asked.answerable & reported))
        return rows | dict.fromkeys(("sigma_prior", "prior_mean"), asked.answerable)


def _checked_unity(given: str | None, strategy: str) -> str:
    """How the observer judges unity. Only the two baselines leave a choice."""
    rules = ("posterior", "criterion")
    usual = rules[strategy == "criterion"]
    if given not in (None, *rules):
        raise unknown("unity", given, rules)
    if given not in (None, usual) and strategy not in ("fusion", "segregation"):
        raise InputError(
            f"unity={given!r} needs the strategy fusion or segregation. With {strategy}, the "
            f"observer always judges unity by the {usual}."
        )
    return given or usual


def _checked_range(option: str, given: Any) -> np.ndarray:
    ends = checked_places(option, given)
    if len(ends) != 2:
        raise InputError(f"{option} takes two ends, not {given!r}.")
    return ends


def _distortions(cue: str, sizes: Sizes) -> list[Parameter]:
    """A measurement's mean is gain × stimulus + bias, and the observer does not know that."""
    meaning = f"factor by which the {cue} measurement grows with the stimulus"
    return [
        sizes.shift(f"{cue}_bias", f"shift of the {cue} measurement"),
        scale(f"{cue}_gain", meaning, "", 1.0, 0.5, neutral=1.0, off=True),
    ]

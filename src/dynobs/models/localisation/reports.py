"""What each row asks for, and how an estimate becomes a report: by a button or a pointer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from dynobs.errors import InputError
from dynobs.trials import numbers, refuse, subject_rows, text
from dynobs.trials.columns import places_among

PAPER_BUTTONS = (-10.0, -5.0, 0.0, 5.0, 10.0)
CUES = ("auditory", "visual")
BUTTONS, POINTER, UNITY = range(3)  # the devices

_PLACES = 61  # on which `predict` bins a continuous report
_FINE = 8  # steps between two places, at which the estimate's distribution is found


class Questions(NamedTuple):
    """What each row shows and asks for."""

    device: np.ndarray
    of_light: np.ndarray  # whether it asks for the light's place
    heard: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(cls, trials: pd.DataFrame, continuous: bool) -> "Questions":
        report = _choices(trials, "report", (*CUES, "unity"), 0)
        usual = POINTER if continuous else BUTTONS
        device = _choices(trials, "response_type", ("buttons", "continuous"), usual, blank=True)
        device = np.where(report == len(CUES), UNITY, device)
        problem = "needs the buttons' places in place of --buttons=continuous"
        refuse(trials, continuous & (device == BUTTONS), "response_type", problem)
        shown = (~np.isnan(numbers(trials, cue, missing=True)) for cue in CUES)
        return cls(device, report == 1, *shown)

    @property
    def paired(self) -> np.ndarray:
        return self.heard & self.seen

    @property
    def unity(self) -> np.ndarray:
        return self.device == UNITY

    @property
    def answerable(self) -> np.ndarray:
        """Whether it shows what it asks about."""
        return np.where(self.unity, self.paired, np.where(self.of_light, self.seen, self.heard))


def _choices(
    trials: pd.DataFrame, column: str, known: tuple[str, ...], usual: int, blank: bool = False
) -> np.ndarray:
    """Each row's place among `known` words, in any case; `usual` if there is no such column."""
    if column not in trials:
        return np.full(len(trials), usual)
    found = places_among(trials, column, known, usual if blank else -1)
    refuse(trials, found < 0, column, f"is not one of: {', '.join(known)}")
    return found


def checked_places(option: str, places: Any) -> np.ndarray:
    try:
        values = np.sort(np.array(places, float))
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or len(values) < 2 or not (np.diff(values) > 0).all():
        raise InputError(f"{option} must list two or more different places, not {places!r}.")
    if not np.isfinite(values).all():
        raise InputError(f"{option} must be finite, not {places!r}.")
    return values


@dataclass(frozen=True, eq=False)
class Buttons:
    """The observer presses the button nearest to the estimate."""

    places: np.ndarray

    @cached_property
    def borders(self) -> np.ndarray:
        return np.r_[-np.inf, (self.places[1:] + self.places[:-1]) / 2, np.inf]

    def guess(self, responses: np.ndarray) -> np.ndarray:
        """The probability that a lapse gives each of these responses."""
        return np.full(len(responses), 1 / len(self.places))

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.borders[1:-1], values)

    def strays(self, response: np.ndarray) -> np.ndarray:
        """Where a response is no button. Places that were rounded to six digits still count."""
        slack = 1e-5 * np.abs(self.places).max()
        return np.abs(response - self.places[self.nearest(response)]) > slack

    def pressed(self, trials: pd.DataFrame, response: np.ndarray) -> np.ndarray:
        """Each response's button. Rows where `response` is NaN are not checked."""
        listed = ", ".join(text(place) for place in self.places)
        problem = f"is not one of the buttons ({listed}). Give their places with --buttons"
        refuse(trials, self.strays(response), "response", problem)
        return self.nearest(response)

    def report(
        self, estimate: np.ndarray, motor: np.ndarray, lapse: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        lapsed = rng.random(len(estimate)) < lapse
        guessed = rng.choice(self.places, len(estimate))
        return np.where(lapsed, guessed, self.places[self.nearest(estimate)])


class Guesses(NamedTuple):
    """Where a continuous guess falls: evenly between two ends, or beyond them with chance `tails`.

    The tails fall as the fourth power of the distance from the middle. So a lapse explains a wild
    report far better than any noise does, and such a report cannot pull the other parameters.
    """

    lower: float
    upper: float
    tails: float

    def _scaled(self, places: np.ndarray) -> np.ndarray:
        return (2 * places - self.lower - self.upper) / (self.upper - self.lower)

    def density(self, places: np.ndarray) -> np.ndarray:
        inside, far = (places >= self.lower) & (places <= self.upper), np.abs(self._scaled(places))
        found = np.where(inside, 1 - self.tails, 3 * self.tails * np.maximum(far, 1) ** -4.0)
        return found / (self.upper - self.lower)

    def cdf(self, places: np.ndarray) -> np.ndarray:
        x = self._scaled(places)
        tails = self.tails * (1 - np.maximum(np.abs(x), 1) ** -3.0)
        return 0.5 + 0.5 * ((1 - self.tails) * np.clip(x, -1, 1) + np.sign(x) * tails)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        share = np.abs(2 * q - 1)
        beyond = np.cbrt(self.tails / np.maximum(1 - share, 1e-300))
        x = np.sign(q - 0.5) * np.where(share > 1 - self.tails, beyond, share / (1 - self.tails))
        return (self.lower + self.upper + x * (self.upper - self.lower)) / 2


@dataclass(frozen=True, eq=False)
class Pointer:
    """The observer points at the estimate with motor noise, or guesses.

    `lower` and `upper` are the ends of the places on which `predict` bins the reports.
    """

    lower: float
    upper: float
    guesses: Guesses

    @cached_property
    def places(self) -> np.ndarray:
        return np.linspace(self.lower, self.upper, _PLACES)

    def guess(self, responses: np.ndarray) -> np.ndarray:
        """The density of a lapse at each of these responses."""
        return self.guesses.density(responses)

    @cached_property
    def fine(self) -> Buttons:
        """Close buttons, over twice the range, on which to bin the noiseless estimate."""
        step, margin = (self.places[1] - self.places[0]) / _FINE, _FINE * _PLACES // 2
        steps = np.arange(-margin, _FINE * (_PLACES - 1) + margin) + 0.5
        return Buttons(self.lower + step * steps)

    def binned(self, fine: np.ndarray, motor: np.ndarray, lapse: np.ndarray) -> np.ndarray:
        """From the estimate's probabilities on `fine` to the report's on `places`, by row."""
        borders = Buttons(self.places).borders
        result = np.empty((len(fine), _PLACES))
        for sd in np.unique(motor):
            blur = np.diff(ndtr((borders - self.fine.places[:, None]) / sd), axis=1)
            result[motor == sd] = fine[motor == sd] @ blur
        return result + lapse[:, None] * (np.diff(self.guesses.cdf(borders)) - result)

    def report(
        self, estimate: np.ndarray, motor: np.ndarray, lapse: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        lapsed = rng.random(len(estimate)) < lapse
        guessed = self.guesses.quantile(rng.random(len(estimate)))
        return np.where(lapsed, guessed, rng.normal(estimate, motor))


def default_buttons(trials: pd.DataFrame, response: np.ndarray) -> list[float]:
    """The paper's five, if every response is one of them: key codes must not pass for places."""
    problem = (
        "is not one of the default buttons (-10, -5, 0, 5, 10). Give the buttons' places, as in "
        "--buttons=-1,1 (buttons=[-1, 1] in Python), or --buttons=continuous"
    )
    refuse(trials, Buttons(np.array(PAPER_BUTTONS)).strays(response), "response", problem)
    return list(PAPER_BUTTONS)


def stimuli(trials: pd.DataFrame) -> np.ndarray:
    """The places of all sounds and lights."""
    places = np.concatenate([numbers(trials, cue, missing=True) for cue in CUES])
    return places[~np.isnan(places)]


def span(places: np.ndarray) -> list[float]:
    """The lowest and the highest. One place alone is widened by its own size."""
    lower, upper = (float(places.min()), float(places.max())) if places.size else (0.0, 0.0)
    margin = 0.0 if lower < upper else abs(lower) or 1.0
    return [lower - margin, upper + margin]


def stimulus_ranges(trials: pd.DataFrame) -> list[float] | dict[str, list[float]]:
    """The span of each subject's own stimuli, or just one if all are alike."""
    places = np.array([numbers(trials, cue, missing=True) for cue in CUES])
    own = {text(k): places[:, rows] for k, rows in subject_rows(trials, strict=False).items()}
    spans = {subject: span(each[~np.isnan(each)]) for subject, each in own.items()}
    first = next(iter(spans.values()))
    return first if all(each == first for each in spans.values()) else spans


def grid_range(trials: pd.DataFrame, response: np.ndarray) -> list[float]:
    """Twice the span of the stimuli, and all continuous responses within Tukey's outer fences."""
    (lower, upper), response = span(stimuli(trials)), response[~np.isnan(response)]
    if response.size:
        low, high = np.quantile(response, [0.25, 0.75])
        response = response[np.abs(response - (low + high) / 2) <= 3.5 * (high - low)]
    return span(np.r_[1.5 * lower - upper / 2, 1.5 * upper - lower / 2, response])

"""An observer that sees clouds of dots, learns their reliability and localises a sound."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from dynobs.models.localisation import responses
from dynobs.models.localisation.base import Localiser
from dynobs.models.localisation.integrals import Integrated
from dynobs.models.localisation.reports import Buttons, Pointer, decide
from dynobs.models.localisation.rule import NOISE, SHRINK, hearing
from dynobs.models.observer import Observer, own_units
from dynobs.numerics.blocks import padded
from dynobs.parameters import Theta
from dynobs.trials import numbers, refuse, session_starts


class LearningObserver(Observer):
    """A learner, an inference rule and a response rule. A subclass supplies the learner."""

    def __init__(self, model: Localiser, trials: pd.DataFrame, cells: np.ndarray) -> None:
        self.model, self.cells, self.starts = model, cells, session_starts(trials)
        self.auditory = numbers(trials, "auditory", missing=True)
        self.visual, self.visual_sd, self.n_dots = _clouds(trials)
        self.heard = np.flatnonzero(~np.isnan(self.auditory))
        response = numbers(trials, "response", missing=True)
        scored = ~np.isnan(response)
        problem = "answers a row without a sound; such a row is a frame, and takes no response"
        refuse(trials, scored & np.isnan(self.auditory), "response", problem)
        self.units = own_units(scored)
        device = model.pointer if model.continuous else model.buttons
        assert device is not None, "the model is settled"
        self.device: Buttons | Pointer = device
        self.responses, self.rugged = device.places, len(device.places) < 4
        if isinstance(device, Buttons):
            pressed = device.pressed(trials, response)[scored]
            lower, upper = device.borders[pressed], device.borders[pressed + 1]
        else:
            lower = upper = response[scored]
        self._scheme = self._scheme_for(np.flatnonzero(scored), lower, upper, device)

    @abstractmethod
    def learn(self, theta: Theta, ears: np.ndarray, noise: np.ndarray | None = None) -> Any:
        """The beliefs for `rule_at`. `noise` is each row's internal sound as a z-score."""

    @abstractmethod
    def describe(self, beliefs: Any) -> dict[str, np.ndarray]:
        """The first set's beliefs by name, with `visual_variance` among them."""

    def _scheme_for(
        self, rows: np.ndarray, lower: np.ndarray, upper: np.ndarray, device: Buttons | Pointer
    ) -> Any:
        asked, strategy = (
            responses.Asked(rows, lower, upper, device.guess(lower)),
            self.model.strategy,
        )
        if isinstance(device, Pointer) or strategy == "matching":
            averaging = strategy not in ("selection", "matching")
            return Integrated(asked, averaging, strategy == "matching")
        selecting = strategy == "selection"
        return (responses.SelectedButtons if selecting else responses.AveragedButtons)(asked)

    def _ears(self, theta: Theta) -> np.ndarray:
        heard = hearing(theta["sigma_auditory"], theta["sigma_prior"], self.model.p_common(theta))
        return padded(*heard, theta["lapse"], theta["sigma_motor"])

    def _score(self, scheme: Any, beliefs: Any, ears: np.ndarray) -> np.ndarray:
        return responses.log_likelihoods(
            scheme, beliefs, ears, self.cells, self.auditory, self.visual
        )

    def pointwise(self, theta: Theta) -> np.ndarray:
        ears = self._ears(theta)
        found = self._score(self._scheme, self.learn(theta, ears), ears)
        return found[:, : theta["lapse"].shape[1]]

    def probabilities(self, theta: Theta) -> np.ndarray:
        result = np.full((len(self.cells), len(self.device.places)), np.nan)
        if isinstance(self.device, Buttons):
            result[self.heard] = self._by_button(theta, self.device)
        else:
            fine = self._by_button(theta | {"lapse": 0 * theta["lapse"]}, self.device.fine)
            motor, lapse = (self._on_sounds(theta[name]) for name in ("sigma_motor", "lapse"))
            result[self.heard] = self.device.binned(fine, motor, lapse)
        return result

    def _by_button(self, theta: Theta, buttons: Buttons) -> np.ndarray:
        ears = self._ears(theta)
        beliefs, columns = self.learn(theta, ears), []
        for borders in zip(buttons.borders[:-1], buttons.borders[1:], strict=True):
            lower, upper = (np.full(len(self.heard), border) for border in borders)
            scheme = self._scheme_for(self.heard, lower, upper, buttons)
            columns.append(np.exp(self._score(scheme, beliefs, ears)[:, 0]))
        return np.column_stack(columns)

    def _on_sounds(self, by_cell: np.ndarray) -> np.ndarray:
        return by_cell[self.cells[self.heard], 0]

    def _hear(self, beliefs: Any, ears: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """The fused and segregated estimates and the log-odds, on the rows with a sound."""
        rows = self.heard
        apart = self._on_sounds(ears[:, SHRINK]) * self.auditory[rows]
        apart += self._on_sounds(ears[:, NOISE]) * noise[rows]
        gaps = apart - self.visual[rows]
        pull, odds = responses.assessments(beliefs, ears, self.cells, rows, gaps)
        return apart - pull * gaps, apart, odds

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        ears, noise = self._ears(theta), rng.standard_normal(len(self.cells))
        fused, apart, odds = self._hear(self.learn(theta, ears, noise), ears, noise)
        estimate, _ = decide(self.model.strategy, fused, apart, odds, rng)
        motor, lapse = (self._on_sounds(theta[name]) for name in ("sigma_motor", "lapse"))
        response = np.full(len(self.cells), np.nan)
        response[self.heard] = self.device.report(estimate, motor, lapse, rng)
        return response

    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        ears = self._ears(theta)
        beliefs, common = self.learn(theta, ears), np.full(len(self.cells), np.nan)
        common[self.heard] = expit(self._hear(beliefs, ears, np.zeros(len(self.cells)))[2])
        named = self.describe(beliefs)
        reliability = self.n_dots / (self.n_dots + 1) / named["visual_variance"]
        return named | {"reliability": reliability, "common_cause": common}


def _clouds(trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    visual, sd, n_dots = (numbers(trials, name) for name in ("visual", "visual_sd", "n_dots"))
    refuse(trials, sd <= 0, "visual_sd", "is not above 0, as the dots' SD must be")
    refuse(trials, (n_dots < 2) | (n_dots % 1 != 0), "n_dots", "is not a count of 2 or more dots")
    return visual, sd, n_dots

"""One subject's mixed table of reports, split into groups that are scored alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from dynobs.models.causal.groups import Group
from dynobs.models.causal.senses import FLOOR
from dynobs.models.localisation.base import POINTER, UNITY, Localiser
from dynobs.models.localisation.reports import Buttons, Pointer, decide
from dynobs.models.observer import Observer, share_units
from dynobs.parameters import Theta
from dynobs.trials import binary, numbers, refuse

_SAME_OR_NOT = Buttons(np.array([0.0, 1.0]))


class _Part(NamedTuple):
    """A group, how it answers, and for each of some rows the condition that it is in."""

    group: Group
    device: Buttons | Pointer
    rows: np.ndarray
    conditions: np.ndarray


class StaticObserver(Observer):
    def __init__(
        self, model: Localiser, trials: pd.DataFrame, cells: np.ndarray, of_light: np.ndarray
    ) -> None:
        self.model, self.cells, self._of_light = model, cells, of_light
        self.auditory, self.visual = (
            numbers(trials, c, missing=True) for c in ("auditory", "visual")
        )
        self._own = np.where(self._of_light, self.visual, self.auditory)
        self._other = np.where(self._of_light, self.auditory, self.visual)
        self._devices = [model.buttons, model.pointer, _SAME_OR_NOT]
        self._device = model.devices(trials)
        self._asked = ~np.isnan(self._own) & ~((self._device == UNITY) & np.isnan(self._other))
        # Rows of one kind form a group.
        self._kind = ((cells * 3 + self._device) * 2 + self._of_light) * 2 + np.isnan(self._other)
        self._answer = self._checked_answers(trials)
        scored = ~np.isnan(self._answer)
        self.units, rows = share_units(scored, self._kind, self._other, self._own, self._answer)
        self._scored = list(self._parts(rows))
        # Without continuous reports, a narrow and a broad spatial prior can be rival peaks.
        self.rugged = not (self._device[scored] == POINTER).any()
        used = [self._devices[index] for index in np.unique(self._device)]
        self.responses = np.unique(np.concatenate([each.places for each in used if each]))

    def _checked_answers(self, trials: pd.DataFrame) -> np.ndarray:
        """The number of the button pressed, or a continuous report."""
        response = numbers(trials, "response", missing=True)
        problem = "answers a trial that lacks the cue that it reports (unity needs both)"
        refuse(trials, ~np.isnan(response) & ~self._asked, "response", problem)
        for index in np.unique(self._device):
            device, rows = self._devices[index], (self._device == index) & ~np.isnan(response)
            own = np.where(rows, response, np.nan)
            if device is _SAME_OR_NOT and rows.any():
                response[rows] = binary(trials[rows], "response")
            elif isinstance(device, Buttons):
                response[rows] = device.pressed(trials, own)[rows]
        return response

    def _parts(self, rows: np.ndarray) -> Iterator[_Part]:
        """Split rows that are sorted by kind, then by the other cue, then by the own."""
        if not rows.size:
            return
        for part in np.split(rows, np.flatnonzero(np.diff(self._kind[rows])) + 1):
            own, other, first = self._own[part], np.nan_to_num(self._other[part]), part[0]
            new = np.r_[True, (np.diff(own) != 0) | (np.diff(other) != 0)]
            cues = ("visual", "auditory") if self._of_light[first] else ("auditory", "visual")
            strategy = "segregation" if np.isnan(self._other[first]) else self.model.strategy
            group = Group(self.cells[first], cues, strategy, own[new], other[new])
            device = self._devices[self._device[first]]
            assert device is not None, "the model is settled"
            yield _Part(group, device, part, np.cumsum(new) - 1)

    def pointwise(self, theta: Theta) -> np.ndarray:
        found = []
        for group, device, rows, conditions in self._scored:
            answers, lapse = self._answer[rows], theta["lapse"][group.cell]
            if isinstance(device, Pointer):
                places = np.searchsorted(conditions, np.arange(len(group.own) + 1))
                chance = group.densities(theta, answers, places) + FLOOR / np.ptp(device.places)
            else:
                chance = _by_button(group, device, theta)[:, conditions, answers.astype(np.intp)]
            found.append(chance.T * (1 - lapse) + lapse * device.guess(answers)[:, None])
        return np.log(np.concatenate(found))

    def probabilities(self, theta: Theta) -> np.ndarray:
        result = np.where(self._asked[:, None], np.zeros(len(self.responses)), np.nan)
        asked = np.flatnonzero(self._asked)
        order = np.lexsort((self._own[asked], self._other[asked], self._kind[asked]))
        for group, device, rows, conditions in self._parts(asked[order]):
            motor, lapse = (
                theta[n][[group.cell] * len(group.own), 0] for n in ("sigma_motor", "lapse")
            )
            if isinstance(device, Pointer):
                chance = device.binned(_by_button(group, device.fine, theta)[0], motor, lapse)
            else:
                chance = _by_button(group, device, theta)[0]
                chance += lapse[:, None] * (device.guess(device.places) - chance)
            result[rows[:, None], np.searchsorted(self.responses, device.places)] = chance[
                conditions
            ]
        return result

    def _infer(self, theta: Theta, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """The fused estimate, each cue's own estimate and the log-odds, given z-scores of noise."""
        sigma = np.array([theta[f"sigma_{cue}"][self.cells, 0] for cue in ("auditory", "visual")])
        prior = theta["sigma_prior"][self.cells, 0] ** -2.0
        pulls = (np.array([self.auditory, self.visual]) + sigma * noise) / sigma**2
        alone, every = sigma**-2.0 + prior, (sigma**-2.0).sum(axis=0) + prior
        evidence = pulls.sum(axis=0) ** 2 / every - (pulls**2 / alone).sum(axis=0)
        evidence += np.log(alone.prod(axis=0) / (prior * every))
        odds = logit(self.model.p_common(theta)[self.cells, 0]) + evidence / 2
        return pulls.sum(axis=0) / every, *(pulls / alone), odds

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        fused, heard, seen, odds = self._infer(theta, rng.standard_normal((2, len(self.cells))))
        apart = np.where(self._of_light, seen, heard)
        estimate, common = decide(self.model.strategy, fused, apart, odds, rng)
        estimate = np.select(
            [self._device == UNITY, np.isnan(self._other)], [common, apart], estimate
        )
        response = np.full(len(self.cells), np.nan)
        for index, device in enumerate(self._devices):
            rows = (self._device == index) & self._asked
            if device and rows.any():
                motor, lapse = (theta[n][self.cells[rows], 0] for n in ("sigma_motor", "lapse"))
                response[rows] = device.report(estimate[rows], motor, lapse, rng)
        return response

    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        """For measurements that fall on the true stimuli."""
        fused, heard, seen, odds = self._infer(theta, np.zeros((2, 1)))
        estimates = {"fused_estimate": fused, "auditory_estimate": heard, "visual_estimate": seen}
        return {"common_cause": expit(odds)} | estimates


def _by_button(group: Group, device: Buttons, theta: Theta) -> np.ndarray:
    return (
        group.unity(theta) if device is _SAME_OR_NOT else group.buttons(theta, device.borders[1:-1])
    )

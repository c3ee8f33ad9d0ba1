"""One subject's mixed table of reports."""

import numpy as np
import pandas as pd
from scipy.special import expit

from dynobs.models.causal.likelihood import FLOOR, Plan, Reports, infer
from dynobs.models.localisation.base import POINTER, UNITY, Localiser
from dynobs.models.localisation.reports import Buttons, Pointer, decide
from dynobs.models.observer import Observer, share_units
from dynobs.parameters import Theta
from dynobs.trials import binary, numbers, refuse

_SAME_OR_NOT = Buttons(np.array([0.0, 1.0]))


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
        self._stimuli, places = np.unique(
            np.nan_to_num([self._own, self._other]), return_inverse=True
        )
        self._places = places.reshape(2, -1)
        self._rows, self._plan = rows, None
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

    def _planned(
        self, theta: Theta, rows: np.ndarray, borders: np.ndarray, same: np.ndarray
    ) -> Plan:
        light, base = self._of_light[rows], len(self._stimuli) + 1
        names = [light * 1, 1 - light, *(np.full(len(rows), k) for k in (2, 3, 3, 4, 4))]
        entries = [base + k * len(theta["lapse"]) + self.cells[rows] for k in names]
        index = np.column_stack(
            [*self._places[:, rows], *entries[:2], 0 * rows + base - 1, *entries[2:]]
        )
        nothing = np.tile([-np.inf, np.inf], (len(rows), 1))
        borders = np.where(np.isnan(same)[:, None], borders, nothing)
        return Plan(
            self.model.strategy,
            index,
            Reports(borders, nothing, same, ~np.isnan(self._other[rows])),
        )

    def _table(self, theta: Theta) -> np.ndarray:
        names = ("sigma_auditory", "sigma_visual", "sigma_prior", "p_common", "sigma_motor")
        stimuli = np.repeat(np.r_[self._stimuli, 0][:, None], theta["lapse"].shape[1], axis=1)
        return np.concatenate([stimuli, *(theta[name] for name in names)])

    def pointwise(self, theta: Theta) -> np.ndarray:
        rows = self._rows
        answers, device = self._answer[rows], self._device[rows]
        if self._plan is None:
            borders, self._guess, self._floor = (
                np.c_[answers, answers],
                0 * answers,
                0 * answers + FLOOR,
            )
            for index in np.unique(device):
                each, mine = self._devices[index], device == index
                self._guess[mine] = each.guess(answers[mine])
                if index == POINTER:
                    self._floor[mine] /= np.ptp(each.places)
                else:
                    borders[mine] = each.borders[answers[mine].astype(int)[:, None] + [0, 1]]
            self._plan = self._planned(
                theta, rows, borders, np.where(device == UNITY, answers, np.nan)
            )
        lapse = theta["lapse"][self.cells[rows]]
        chance = self._plan.probabilities(self._table(theta), lapse.shape[1]) + self._floor[:, None]
        return np.log(chance * (1 - lapse) + lapse * self._guess[:, None])

    def probabilities(self, theta: Theta) -> np.ndarray:
        result = np.where(self._asked[:, None], np.zeros(len(self.responses)), np.nan)
        for index in np.unique(self._device[self._asked]):
            device, mine = self._devices[index], self._asked & (self._device == index)
            conditions, rows = share_units(mine, self._kind, self._other, self._own)
            buttons = device.fine if isinstance(device, Pointer) else device
            borders = np.tile(np.c_[buttons.borders[:-1], buttons.borders[1:]], (len(rows), 1))
            same = np.tile(buttons.places, len(rows)) * (1 if index == UNITY else np.nan)
            plan = self._planned(theta, np.repeat(rows, len(buttons.places)), borders, same)
            chance = plan.probabilities(self._table(theta), 1).reshape(len(rows), -1) + FLOOR
            motor, lapse = (theta[n][self.cells[rows], 0] for n in ("sigma_motor", "lapse"))
            if isinstance(device, Pointer):
                chance = device.binned(chance, motor, lapse)
            else:
                chance += lapse[:, None] * (device.guess(device.places) - chance)
            columns = np.searchsorted(self.responses, device.places)
            result[np.flatnonzero(mine)[:, None], columns] = chance[conditions[mine]]
        return result

    def _infer(self, theta: Theta, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """The fused estimate, each cue's own estimate and the log-odds, given z-scores of noise."""
        sigma = np.array([theta[f"sigma_{cue}"][self.cells, 0] for cue in ("auditory", "visual")])
        measured = np.array([self.auditory, self.visual]) + sigma * noise
        prior, p_common = (
            theta["sigma_prior"][self.cells, 0],
            theta["p_common"][self.cells, 0],
        )
        return infer(self.model.strategy, *measured, *sigma, 0.0, prior, p_common, 0.0)

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        fused, heard, seen, odds = self._infer(theta, rng.standard_normal((2, len(self.cells))))
        apart = np.where(self._of_light, seen, heard)
        estimate, common = decide(self.model.strategy, fused, apart, odds, rng)
        estimate = {"fusion": fused, "segregation": apart}.get(self.model.strategy, estimate)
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

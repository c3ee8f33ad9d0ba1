"""The response rule: a noisy measurement against a threshold c, with lapses.

P(1) = lapse/2 + (1 − lapse) Φ((stimulus + bias − c)/σ)
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from dynobs.errors import InputError
from dynobs.models.discrimination.choices import SEPARATION_ADVICE, ChoiceObserver, stimulus_spread
from dynobs.models.discrimination.linear import design_matrix
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded, parameter
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import broadcast, load, store
from dynobs.numerics.special import log_with_lapse, normal_mass
from dynobs.parameters import Parameter, Prior, Space, Theta, location, scale
from dynobs.trials import numbers

_SATURATED = 3.0  # beyond this |z|, the curve is flat to about a thousandth
_FEW_LAPSES = 0.1
_LEAST_INFORMATION = 2.0  # about log σ: a standard error of a factor of two


def sigma_record(trials: pd.DataFrame | None, **more: Any) -> Parameter:
    meaning = "SD of the sensory measurement"
    return scale("sigma", meaning, "stimulus units", stimulus_spread(trials), 1.5, **more)


def bias_record(trials: pd.DataFrame | None) -> Parameter:
    """The prior expects the curve's midpoint among the stimuli, which need not centre on 0."""
    stimulus = np.zeros(1) if trials is None else numbers(trials, "stimulus")
    centre, sd = 0.0 - float(stimulus.max() + stimulus.min()) / 2, stimulus_spread(trials)
    meaning = "shift of the measurement towards the positive side"
    record = location("bias", meaning, "stimulus units", sd, neutral=0.0)
    limits = (centre + record.limits[0], centre + record.limits[1])
    return replace(record, prior=Prior("normal", (centre, sd)), limits=limits)


@kernel
def _log_choices(
    stimulus: np.ndarray,
    sign: np.ndarray,
    cells: np.ndarray,
    groups: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Log-probabilities (rows, sets) of the responses `sign` = ±1.

    `thresholds` is (groups, sets), and `values` holds bias, 1/σ and lapse for each cell.
    """
    n_sets = values.shape[2]
    result = np.empty((len(stimulus), n_sets))
    for row in range(len(stimulus)):
        cell = cells[row]
        for first in range(0, n_sets, WIDTH):
            threshold = load(thresholds, groups[row] * n_sets + first)
            distance = stimulus[row] + parameter(values, cell, 0, first) - threshold
            z = sign[row] * distance * parameter(values, cell, 1, first)
            lapse = parameter(values, cell, 2, first)
            chance = log_with_lapse(normal_mass(-z, broadcast(1e100)), lapse, 0.5 * lapse)
            store(result, row * n_sets + first, chance)
    return result


class ThresholdObserver(ChoiceObserver):
    """The response rule, given thresholds. `theta` has `sigma`, `lapse` and perhaps `bias`."""

    groups: np.ndarray  # each row's place in `thresholds`

    @abstractmethod
    def thresholds(self, theta: Theta) -> np.ndarray:
        """The thresholds on the measurement, as a C array (groups, padded sets)."""

    def pointwise(self, theta: Theta) -> np.ndarray:
        rows = self.unit_rows
        return self._log_choices(theta, rows, 2 * self.response[rows] - 1)

    def probabilities(self, theta: Theta) -> np.ndarray:
        n_rows = len(self.stimulus)
        rows, sign = np.repeat(np.arange(n_rows), 2), np.tile([-1.0, 1.0], n_rows)
        return np.exp(self._log_choices(theta, rows, sign)).reshape(n_rows, 2)

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        n_rows = len(self.stimulus)
        choice = self._z(theta) + rng.standard_normal(n_rows) > 0
        lapsed = rng.random(n_rows) < theta["lapse"][self.cells, 0]
        return np.where(lapsed, rng.random(n_rows) < 0.5, choice).astype(float)

    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        return {"threshold": self.thresholds(theta)[self.groups, 0]}

    def check_data(self, space: Space, counts: np.ndarray) -> list[str]:
        notes = super().check_data(space, counts)
        for name, own in self._users(space, "sigma"):
            rows = self.unit_rows[own & (counts > 0)]
            if rows.size and all(map(self._is_separated, self._curves(rows))):
                notes.append(
                    f"The stimulus separates the responses of {name} perfectly (separation), so "
                    "they set no lower limit to it."
                )
        return notes

    def steps(self, space: Space, counts: np.ndarray, values: np.ndarray) -> dict[str, float]:
        """The free levels of σ whose curves are steps at this maximum, with their lapses."""
        theta, rows = space.expand(values[None]), self.unit_rows
        z, lapse = self._z(theta)[rows], theta["lapse"][self.cells[rows], 0]
        return {
            name: float(lapse[own].max())
            for name, own in self._users(space, "sigma")
            if _is_step(z[own], counts[own])
        }

    def check_maximum(self, space: Space, counts: np.ndarray, values: np.ndarray) -> list[str]:
        """Refuse a curve that is a step, or that has been shifted clear of all its trials."""
        if steps := self.steps(space, counts, values):
            return [_step_note(name, lapse) for name, lapse in steps.items()]
        z = self._z(space.expand(values[None]))[self.unit_rows]
        for name, moved in self._shifts(space):
            if (np.abs(z[moved & (counts > 0)]) > _SATURATED).all():
                raise InputError(
                    f"The trials that {name} acts on are predicted perfectly, lapses aside "
                    f"(separation), which sends it towards infinity. {SEPARATION_ADVICE}"
                )
        return []

    def _users(self, space: Space, parameter: str) -> list[tuple[str, np.ndarray]]:
        """Each free level of a parameter, with the units that take its value."""
        rows = self.unit_rows
        design, _ = design_matrix(space, self.cells[rows], {parameter: np.ones(len(rows))})
        return [
            (name, own != 0) for name, own in zip(space.names, design.T, strict=True) if own.any()
        ]

    def _shifts(self, space: Space) -> list[tuple[str, np.ndarray]]:
        """Each free parameter that shifts the curve, with the units that it moves."""
        return self._users(space, "bias") if "bias" in space.levels else []

    def _curves(self, rows: np.ndarray) -> list[np.ndarray]:
        """These rows, split among the curves that the model can shift apart."""
        return [rows]

    def _is_separated(self, rows: np.ndarray) -> bool:
        stimulus, ones = self.stimulus[rows], self.response[rows] == 1
        return bool(stimulus[~ones].max(initial=-np.inf) <= stimulus[ones].min(initial=np.inf))

    def _log_choices(self, theta: Theta, rows: np.ndarray, sign: np.ndarray) -> np.ndarray:
        values = padded(_bias(theta), 1 / theta["sigma"], theta["lapse"])
        columns = (self.stimulus[rows], sign, self.cells[rows], self.groups[rows])
        return _log_choices(*columns, self.thresholds(theta), values)[:, : theta["sigma"].shape[1]]

    def _z(self, theta: Theta) -> np.ndarray:
        threshold = self.thresholds(theta)[self.groups, 0]
        distance = self.stimulus + _bias(theta)[self.cells, 0] - threshold
        return distance / theta["sigma"][self.cells, 0]


def _bias(theta: Theta) -> np.ndarray:
    return theta["bias"] if "bias" in theta else np.zeros_like(theta["sigma"])


def _step_note(name: str, lapse: float) -> str:
    """Refuse separation. A step among many guesses comes from a subject near chance instead."""
    if lapse <= _FEW_LAPSES:
        raise InputError(
            "The stimulus separates the responses perfectly or nearly so, lapses aside "
            f"(separation), which drives {name} towards 0. {SEPARATION_ADVICE}"
        )
    return (
        f"A step with {lapse:.0%} guesses fits best, so {name} is not identified and its value is "
        "no estimate. Fix the lapse, or use MCMC."
    )


def _is_step(z: np.ndarray, counts: np.ndarray) -> bool:
    """Whether many trials lie on the plateaus and the rest say next to nothing of the slope."""
    if counts[np.abs(z) > _SATURATED].sum() <= 0.25 * counts.sum():
        return False
    z = np.clip(z, -30, 30)
    weight = counts * np.exp(-z * z - log_ndtr(z) - log_ndtr(-z)) / (2 * np.pi)
    return bool(weight @ (z - weight @ z / weight.sum()) ** 2 < _LEAST_INFORMATION)

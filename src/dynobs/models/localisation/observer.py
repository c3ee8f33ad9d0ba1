"""One subject's table of places and judgements of unity, in any mixture."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from dynobs.models.causal.likelihood import FLOOR
from dynobs.models.graph import Quantity
from dynobs.models.localisation import checks
from dynobs.models.localisation.base import Localiser
from dynobs.models.localisation.presentations import Presentations
from dynobs.models.localisation.reports import BUTTONS, POINTER, UNITY, Buttons, Pointer, Questions
from dynobs.models.observer import Observer
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.numerics.special import Probability, log_with_lapse
from dynobs.parameters import Space
from dynobs.trials import binary, refuse
from dynobs.trials.rows import Rows

_SAME_OR_NOT = Buttons(np.array([0.0, 1.0]))


class Inference(NamedTuple):
    """What the observer makes of one pair of measurements on each row."""

    fused: np.ndarray
    auditory: np.ndarray  # the segregated estimates
    visual: np.ndarray
    odds: np.ndarray  # the log-odds of a common cause


@inline
def _with_lapses(chance: Lanes, floor: Lanes, lapse: Lanes, guess: Lanes) -> Lanes:
    return log_with_lapse(Probability(chance + floor, broadcast(0.0)), lapse, lapse * guess)


class PlaceObserver(Observer):
    """The read-outs of any causal-inference observer. A subclass supplies the inference.

    Each row's report is `borders` and `same`, as in `causal.likelihood.Reports`. `guess` is the
    probability, or the density, with which a lapse gives it.
    """

    model: Localiser
    n_noises: int  # hidden measurements on a trial

    def __init__(self, model: Localiser, rows: Rows, space: Space) -> None:
        super().__init__(model, rows, space)
        self.asked = Questions.of(rows.table, model.continuous)
        pointer = model.pointer(rows.table) if POINTER in self.asked.device else None
        devices: list[Any] = [model.buttons, pointer, _SAME_OR_NOT]
        self.devices = {k: each for k, each in enumerate(devices) if k in self.asked.device}
        self.responses = np.unique(np.concatenate([k.places for k in self.devices.values()]))
        self.scored = ~np.isnan(rows.response)
        problem = (
            "answers a row that lacks the cue that it reports (unity needs both, and a frame "
            "takes no response)"
        )
        refuse(rows.table, self.scored & ~self.asked.answerable, "response", problem)
        self.borders = np.tile([-np.inf, np.inf], (len(rows), 1))
        self.same, self.guess = np.full(len(rows), np.nan), np.zeros(len(rows))
        for index, device in self.devices.items():
            self._read_responses(index, device, self.scored & (self.asked.device == index))
        self.presentations = Presentations(self)

    def _read_responses(self, index: int, device: Any, own: np.ndarray) -> None:
        table, response = self.rows.table, self.rows.response
        self.guess[own] = device.guess(response[own])
        if index == BUTTONS:
            pressed = device.pressed(table, np.where(own, response, np.nan))[own]
            self.borders[own] = device.borders[pressed[:, None] + [0, 1]]
        elif index == POINTER:
            self.borders[own] = response[own, None]
        else:
            is_plain = np.isin(response[own], (0, 1)).all()
            self.same[own] = response[own] if is_plain else binary(table[own], "response")

    @abstractmethod
    def chances(self, values: np.ndarray, rows: np.ndarray, buttons: Buttons | None) -> np.ndarray:
        """Before lapses, on the rows of a mask: each button's probability, or that of "same"."""

    @abstractmethod
    def infer(self, values: np.ndarray, noise: np.ndarray | None = None) -> Inference:
        """For z-scores (`n_noises`, rows) of the measurements' noise, or else with none."""

    def once(self, name: str) -> Quantity:
        """A parameter of the inference, which the reports of a presentation have in common."""
        if not self.presentations.any_shared:
            return self[name]
        active = self.model.active_rows(self.rows.table).get(name, True)
        return self[name]._replace(entries=self.presentations.shared(name, self[name], active))

    def measured(self, cue: str) -> Quantity:
        """The mean of a cue's measurement. An absent cue stands at 0."""
        gain, bias = self.once(f"{cue}_gain"), self.once(f"{cue}_bias")
        return self.graph.weighted_sum([(gain, np.nan_to_num(self.rows.numbers(cue))), (bias, 1.0)])

    def score_jointly(self, chances: Callable[[list[np.ndarray]], list[Quantity]]) -> Quantity:
        """The log-likelihood, from probabilities as `Presentations.conditional` takes them."""
        if not self.scored.any():
            return Quantity(np.full(len(self.rows), -1))
        width = np.ptp(self.devices[POINTER].guesses[:2]) if POINTER in self.devices else 1.0
        floor = np.where(self.asked.device == POINTER, FLOOR / width, FLOOR)
        chance = self.presentations.conditional(chances, floor)
        given = {"chance": chance, "floor": floor, "lapse": self["lapse"], "guess": self.guess}
        return self.graph.apply(_with_lapses, self.scored, **given)

    def check_data(self, weights: np.ndarray) -> list[str]:
        return checks.check_data(self, weights)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        motor, lapse = self.graph.evaluate(values, self["sigma_motor"], self["lapse"])
        result = np.where(self.asked.answerable[:, None], np.zeros(len(self.responses)), np.nan)
        for index, device in self.devices.items():
            rows = self.asked.answerable & (self.asked.device == index)
            if not rows.any():
                continue
            if isinstance(device, Pointer):
                fine = self.chances(values, rows, device.fine)
                found = device.binned(fine, motor[rows], lapse[rows])
            else:
                found = self.chances(values, rows, None if index == UNITY else device)
                found = np.hstack([np.maximum(1 - found, 0), found]) if index == UNITY else found
                found += lapse[rows, None] * (device.guess(device.places) - found)
            result[np.ix_(rows, np.searchsorted(self.responses, device.places))] = found
        return result

    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        asked, strategy, trial = self.asked, self.model.strategy, self.rows.trial
        found = self.infer(values, rng.standard_normal((self.n_noises, trial[-1] + 1))[:, trial])
        chance = expit(found.odds)
        drawn = strategy == "matching"
        common = rng.random(trial[-1] + 1)[trial] < chance if drawn else found.odds > 0
        weight = {"averaging": chance, "fusion": 1.0, "segregation": 0.0}.get(strategy, common)
        apart = np.where(asked.of_light, found.visual, found.auditory)
        estimate = np.where(asked.paired, apart + weight * (found.fused - apart), apart)
        estimate, response = np.where(asked.unity, common, estimate), np.full(len(trial), np.nan)
        motor, lapse = self.graph.evaluate(values, self["sigma_motor"], self["lapse"])
        for index, device in self.devices.items():
            rows = asked.answerable & (asked.device == index)
            response[rows] = device.report(estimate[rows], motor[rows], lapse[rows], rng)
        return response

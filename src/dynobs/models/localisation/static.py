"""Causal inference with hidden noise in both cues (Körding et al. 2007), and its recalibration."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from dynobs.models.causal.likelihood import FLOOR, Plan, Reports, infer
from dynobs.models.graph import Quantity, Stage
from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Localiser, Sizes
from dynobs.models.localisation.observer import Inference, PlaceObserver
from dynobs.models.localisation.reports import CUES, POINTER, Buttons
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.parameters import Parameter, Space, probability
from dynobs.trials.distinct import distinct_rows
from dynobs.trials.rows import Rows


class _Chances(Stage):
    """The probabilities of some units before lapses. `wanted` inputs depend on free values."""

    has_partials, effort = True, 8

    def __init__(self, plan: Plan, index: np.ndarray, wanted: list[int]) -> None:
        self._plan, self.index, self.size, self._wanted = plan, index, len(index), wanted

    def run(self, table: np.ndarray, n_sets: int) -> None:
        own = table[self.start : self.start + self.size]
        own[:, :n_sets] = self._plan.probabilities(table, n_sets)
        own[:, n_sets:] = own[:, n_sets - 1, None]

    def partials(self, values: np.ndarray) -> np.ndarray:
        found, slopes = self._plan.derivatives(values[:, None], self._wanted)
        values[self.start : self.start + self.size] = found
        return np.ascontiguousarray(slopes)


class StaticObserver(PlaceObserver):
    n_noises = 2

    def __init__(self, model: Localiser, rows: Rows, space: Space) -> None:
        super().__init__(model, rows, space)
        # Without continuous reports, a narrow and a broad spatial prior can be rival peaks.
        self.rugged = not (self.asked.device[self.scored] == POINTER).any()
        criterion = "criterion" if "criterion" in model.records else "sigma_prior"
        names = "sigma_auditory", "sigma_visual", "prior_mean", "sigma_prior", "p_common", criterion
        # The `INPUTS` of `causal.cues`, with the sound as the own cue.
        inputs = [*map(self.measured, CUES), *map(self.once, names)]
        self._inputs = [*inputs, self["sigma_motor"]]

    def _index(self, row: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The `INPUTS` of units, given any row of each and the rows that report their places."""
        *shared, motor = (each.entries for each in self._inputs)
        index = np.column_stack([*(each[row] for each in shared), motor[own], motor[other]])
        of_light = self.asked.of_light[own]
        index[of_light, :4] = index[of_light][:, [1, 0, 3, 2]]
        return index

    def _plan(self, index: np.ndarray, reports: Reports) -> Plan:
        return Plan(self.model.strategy, index, reports, self.model.unity)

    def _wanted(self, index: np.ndarray) -> list[int]:
        """The inputs whose derivatives a gradient needs."""
        place = index - len(self.space.names)
        varies = ((place < 0) | (place >= len(self.space.constants))).any(axis=0)
        varies[:2] = not all(self.is_off(f"{cue}_{k}") for cue in CUES for k in ("bias", "gain"))
        varies[7] &= "criterion" in self.model.records
        varies[9] &= self.presentations.any_shared
        return np.flatnonzero(varies).tolist() or [0]

    def _chances(self, subsets: list[np.ndarray]) -> list[Quantity]:
        """The joint probabilities of the reports on the rows (auditory, visual, unity) given."""
        heard, seen, judged = np.concatenate(subsets).T
        row = np.maximum(np.maximum(heard, seen), judged)
        asked, entries = row >= 0, np.full(len(row), -1)
        row, heard, seen, judged = row[asked], heard[asked], seen[asked], judged[asked]
        own, other = np.where(heard >= 0, [heard, seen], [seen, np.full_like(seen, -1)])
        index = self._index(row, np.where(own < 0, row, own), np.where(other < 0, row, other))
        # Row −1 reports nothing.
        borders, same = np.r_[self.borders, [[-np.inf, np.inf]]], np.r_[self.same, np.nan]
        reports = Reports(borders[own], borders[other], same[judged], self.asked.paired[row])
        keys = *index.T, *reports.own.T, *reports.other.T, reports.same, reports.paired
        codes, units = distinct_rows(keys, len(row))
        plan = self._plan(index[units], Reports(*(each[units] for each in reports)))
        stage = _Chances(plan, index[units], self._wanted(index[units]))
        stages = self.graph.add(stage, self._inputs)
        entries[asked] = stage.start + codes
        return [Quantity(each, stages) for each in np.split(entries, len(subsets))]

    def log_likelihood(self) -> Quantity:
        return self.score_jointly(self._chances)

    def chances(self, values: np.ndarray, rows: np.ndarray, buttons: Buttons | None) -> np.ndarray:
        every, paired = np.arange(len(rows)), self.asked.paired
        index = self._index(every, every, every)
        codes, conditions = self.graph.distinct([*index.T, paired], rows)
        borders = np.array([-np.inf, np.inf]) if buttons is None else buttons.borders
        units = np.repeat(conditions, len(borders) - 1)
        pairs = np.tile(np.c_[borders[:-1], borders[1:]], (len(conditions), 1))
        same = np.full(len(units), 1.0 if buttons is None else np.nan)
        reports = Reports(pairs, np.tile([-np.inf, np.inf], (len(units), 1)), same, paired[units])
        table = self.graph.program(*self._inputs).run(values[None])
        found = self._plan(index[units], reports).probabilities(table, 1)
        return found.reshape(len(conditions), -1)[codes[rows]] + FLOOR

    def infer(self, values: np.ndarray, noise: np.ndarray | None = None) -> Inference:
        inputs = np.array(self.graph.evaluate(values, *self._inputs[:8]))
        inputs[:2] += 0.0 if noise is None else inputs[2:4] * noise
        return Inference(*infer(self.model.unity, *inputs))

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """For measurements with no noise."""
        found, asked = self.infer(values), self.asked
        forced = {"fusion": 1.0, "segregation": 0.0}.get(self.model.strategy, expit(found.odds))
        common = np.where(asked.unity, expit(found.odds), forced)
        return {
            "common_cause": np.where(asked.paired, common, np.nan),
            "fused_estimate": np.where(asked.paired, found.fused, np.nan),
            "auditory_estimate": np.where(asked.heard, found.auditory, np.nan),
            "visual_estimate": np.where(asked.seen, found.visual, np.nan),
        } | super().beliefs(values)


class CausalInference(Localiser):
    name = "causal-inference"
    description = "Static causal inference, with hidden noise in both cues and any kind of report."
    optional_columns = ("visual_level", *Localiser.optional_columns)
    observer = StaticObserver

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        return [sizes.scale("sigma_visual", "SD of the visual noise", 1 / 3, by=("visual_level",))]


def no_shift() -> Lanes:
    return broadcast(0.0)


def recalibrate(
    shift: Lanes,
    auditory: float,
    visual: float,
    rate: Lanes,
    decay: Lanes,
    resting_bias: Lanes,
    auditory_gain: Lanes,
    visual_gain: Lanes,
    visual_bias: Lanes,
) -> tuple[Lanes, Lanes]:
    """shift ← (1 − decay)·(shift + rate·discrepancy), between the two mean measurements."""
    bias = resting_bias + shift
    if not math.isnan(auditory + visual):
        shift += rate * (visual_gain * visual + visual_bias - (auditory_gain * auditory + bias))
    return (1.0 - decay) * shift, bias


class RecalibrationLearner(CausalInference):
    name = "recalibration-learner"
    description = "Causal inference whose hearing shifts towards recent lights (the after-effect)."
    learners = (Learner(no_shift, recalibrate, ("auditory_bias",), steps_through_gaps=True),)

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        return [
            *super().own_parameters(sizes),
            probability("rate", "share of the discrepancy by which hearing shifts on a trial"),
            probability("decay", "share of the shift that is lost on each trial"),
            sizes.shift("resting_bias", "auditory bias to which the shift is added"),
        ]

    def learner_columns(self, learner: Learner) -> list[str]:
        """Its own learner also reads parameters that are off."""
        return list(CUES) if learner.step is recalibrate else super().learner_columns(learner)

    def usual_values(self, trials: Any) -> dict[str, float]:
        return {"rate": 0.1, "decay": 0.2}

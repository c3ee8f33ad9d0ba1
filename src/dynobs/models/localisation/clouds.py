"""An observer whose light is a cloud of dots, so that only the sound's measurement is hidden."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from dynobs.models.graph import Argument, Graph, Quantity
from dynobs.models.localisation import pieces, responses
from dynobs.models.localisation.base import Localiser
from dynobs.models.localisation.integrals import Integrals, Joint
from dynobs.models.localisation.observer import Inference, PlaceObserver
from dynobs.models.localisation.pieces import FAR
from dynobs.models.localisation.reports import CUES, POINTER, Buttons
from dynobs.models.localisation.rule import CERTAIN, TERMS, PointBelief, auditory_terms
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes
from dynobs.numerics.special import exp
from dynobs.parameters import Space
from dynobs.trials import refuse
from dynobs.trials.rows import Rows

FORCED = {"fusion": 1.0, "segregation": -1.0}  # as `auditory_terms` takes them
_SHIFTS = ("prior_mean", *(f"{cue}_{part}" for cue in CUES for part in ("bias", "gain")))
_STILL = np.zeros((2, WIDTH))  # no offsets to the borders


@inline
def _unlogged(score: Lanes) -> Lanes:
    return exp(score)


class CloudObserver(PlaceObserver):
    """It knows `dot_precision`. A subclass may hand the rule another `kind` of belief."""

    n_noises = 1
    kind: Any = PointBelief()

    def __init__(self, model: Localiser, rows: Rows, space: Space) -> None:
        super().__init__(model, rows, space)
        asked, self.n_dots, self.visual_sd = self.asked, *_checked_clouds(rows, self.asked.seen)
        # The light has no hidden noise, so a parameter can carry its estimate across a border.
        pressed_for_light = asked.of_light & (asked.device != POINTER) & self.scored
        self.rugged = len(self.responses) < 4 or bool(pressed_for_light.any())
        n_dots, scatter = (
            np.where(asked.seen, each, 2.0)
            for each in (self.n_dots, (self.n_dots - 1) * self.visual_sd**2)
        )
        forced = np.where(asked.unity, 0.0, FORCED.get(model.strategy, 0.0))
        # The arguments of the functions in `responses`.
        self.given: dict[str, Argument] = {
            "n_dots": n_dots,
            "share": n_dots / (n_dots + 1),
            "scatter": scatter,
            **self._places(),
            **self.auditory_terms(np.where(asked.paired, forced, -1.0)),
            "criterion": self.once("criterion") if "criterion" in model.records else 1.0,
            "sigma_motor": self["sigma_motor"] if POINTER in self.devices else 1.0,
            "lapse": self["lapse"],
            "other_lower": -FAR,
            "other_upper": FAR,
            "other_motor": 1.0,
        }

    def _places(self) -> dict[str, Argument]:
        """Data are quicker than quantities, so they serve while nothing shifts the places."""
        found: list[Argument]
        if all(map(self.is_off, _SHIFTS)):
            found = [*(np.nan_to_num(self.rows.numbers(cue)) for cue in CUES), 0.0]
        else:
            found = [*map(self.measured, CUES), self.once("prior_mean")]
        return dict(zip(("sound", "light", "prior_mean"), found, strict=True))

    def auditory_terms(self, forced: np.ndarray | float) -> dict[str, Argument]:
        named = {name: self.once(name) for name in ("sigma_auditory", "sigma_prior", "p_common")}
        found = self.graph.apply(auditory_terms, width=len(TERMS), forced=forced, **named)
        return dict(zip(TERMS, found, strict=True))

    @cached_property
    def belief(self) -> Quantity:
        return self["dot_precision"]

    def noisy_belief(self, noise: np.ndarray) -> tuple[Graph, Quantity]:
        """The belief of one who heard the sounds with these z-scores, on a copy of the graph."""
        belief = self.belief
        return copy.copy(self.graph), belief

    def describe(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The belief by name, with `visual_variance` first."""
        return {"visual_variance": 1 / self.graph.evaluate(values, self.belief)[0]}

    def _read_out(self, continuous: bool, of_light: bool, unity: bool, paired: bool) -> Any:
        strategy = self.model.strategy if paired else "segregation"
        matching = strategy == "matching"
        by_criterion = (self.model.unity if unity else strategy) == "criterion"
        estimate: Any = pieces.Switched(of_light, matching, by_criterion)
        if not (unity or of_light) and strategy in ("averaging", *FORCED):
            estimate = pieces.AveragedSound()
        elif of_light and strategy == "averaging":
            estimate = pieces.AveragedLight()
        if continuous or matching:
            return Integrals(estimate, continuous)
        return pieces.Intervals(estimate)

    def _scores(
        self, graph: Graph, rows: np.ndarray, pointed: Any, offsets: np.ndarray, **report: Argument
    ) -> Quantity:
        """The log-probabilities of reports on the rows of a mask, with a stage for each form."""
        asked, found = self.asked, Quantity(np.full(len(rows), -1))
        forms = np.broadcast_arrays(pointed, asked.of_light, asked.unity, asked.paired)
        codes, firsts = graph.distinct(forms, rows)
        for code, row in enumerate(firsts):
            # A sound alone needs no belief, and a learner may have none yet.
            kind, belief = (self.kind, self.belief) if asked.seen[row] else (PointBelief(), 1.0)
            task = responses.Task(kind, self._read_out(*(bool(k[row]) for k in forms)), offsets)
            given = self.given | report | {"belief": belief}
            own = graph.apply(responses.log_likelihood, codes == code, task, **given)
            found = own.where(codes == code, found)
        return found

    def log_likelihood(self) -> Quantity:
        if self.presentations.later.any():
            return self.score_jointly(self._chances)
        return self._own_scores(guess=self.guess)

    def _own_scores(self, **guessing: Argument) -> Quantity:
        lower, upper = np.clip(self.borders, -FAR, FAR).T
        report = {"lower": lower, "upper": upper, "same": self.same} | guessing
        return self._scores(self.graph, self.scored, self.asked.device == POINTER, _STILL, **report)

    def _chances(self, subsets: list[np.ndarray]) -> list[Quantity]:
        """The joint probabilities of the reports on the rows (auditory, visual, unity) given."""
        alone, found = self._own_scores(guess=0.0, lapse=self._no_lapse), []
        for reports in subsets:
            count = (reports >= 0).sum(axis=1)
            scores = alone._replace(entries=alone.entries[reports.max(axis=1)])
            scores = self._joint_scores(reports, count > 1).where(count > 1, scores)
            found.append(self.graph.apply(_unlogged, count > 0, score=scores))
        return found

    def _joint_scores(self, reports: np.ndarray, rows: np.ndarray) -> Quantity:
        heard, seen, judged = reports.T
        own, other = np.where(seen >= 0, seen, heard), np.where(seen >= 0, heard, -1)
        # Row −1 reports nothing.
        borders = np.clip(np.r_[self.borders, [[-FAR, FAR]]], -FAR, FAR)
        pointed, motor = borders[:, 0] == borders[:, 1], self["sigma_motor"]
        given = self.given | self.auditory_terms(0.0) | {"belief": self.belief}
        given |= {"same": np.r_[self.same, np.nan][judged], "lapse": self._no_lapse, "guess": 0.0}
        given |= {"lower": borders[own, 0], "upper": borders[own, 1]}
        given |= {"other_lower": borders[other, 0], "other_upper": borders[other, 1]}
        for name, chosen in (("sigma_motor", own), ("other_motor", other)):
            given[name] = motor._replace(entries=motor.entries[chosen])
        forms, found = (seen >= 0, pointed[own], pointed[other]), Quantity(np.full(len(rows), -1))
        codes, firsts = self.graph.distinct(forms, rows)
        for code, row in enumerate(firsts):
            task = responses.Task(self.kind, self._joint(*(bool(k[row]) for k in forms)), _STILL)
            scores = self.graph.apply(responses.log_likelihood, codes == code, task, **given)
            found = scores.where(codes == code, found)
        return found

    def _joint(self, of_light: bool, continuous: bool, other_continuous: bool) -> Joint:
        """The second place is the sound's. Matching draws one causal structure for all reports."""
        strategy, by_criterion = self.model.strategy, self.model.unity == "criterion"
        judge = pieces.Switched(False, strategy == "matching", by_criterion)
        own: Any = judge._replace(of_light=of_light)
        other: Any = judge._replace(matching=False)
        terms = [(piece, piece, piece) for piece in range(3 - judge.matching)]
        if strategy == "averaging":
            other = pieces.AveragedSound()
            own = pieces.AveragedLight() if of_light else other
            terms = [(piece, 0, k) for piece in range(3 if of_light else 1) for k in range(3)]
        elif strategy in FORCED:
            terms = [(int(strategy != "fusion"),) * 2 + (k,) for k in range(3)]
        places = Integrals(own, continuous), Integrals(other, other_continuous)
        return Joint(*places, judge, np.array(terms))

    @cached_property
    def _no_lapse(self) -> Quantity:
        return self.graph.weighted_sum([(self["lapse"], 0.0)])

    def chances(self, values: np.ndarray, rows: np.ndarray, buttons: Buttons | None) -> np.ndarray:
        """There is one set of values, so each lane takes a button."""
        borders = np.clip([-FAR, FAR] if buttons is None else buttons.borders, -FAR, FAR)
        same, count, found = 1.0 if buttons is None else np.nan, len(borders) - 1, []
        report = {"lower": 0.0, "upper": 0.0, "same": same, "guess": 0.0, "lapse": self._no_lapse}
        self.belief  # noqa: B018 (its stages must be in the graph before that is copied)
        graph, offsets = copy.copy(self.graph), np.empty((2, WIDTH))
        scores = self._scores(graph, rows, False, offsets, **report)  # type: ignore[arg-type]
        program = graph.program(scores)
        for first in range(0, count, WIDTH):
            chosen = np.minimum(first + np.arange(WIDTH), count - 1)
            offsets[:] = borders[chosen], borders[chosen + 1]
            found.append(program.run(values[None])[scores.entries[rows]])
        return np.exp(np.hstack(found)[:, :count])

    def infer(self, values: np.ndarray, noise: np.ndarray | None = None) -> Inference:
        z, belief, seen = np.zeros(len(self.rows)), self.belief, self.asked.seen
        graph = copy.copy(self.graph)
        if noise is not None:
            z, (graph, belief) = noise[0], self.noisy_belief(noise[0])
        given = self.given | {"noise": z, "belief": belief}
        found = graph.apply(responses.inference, None, self.kind, 4, **given)
        fused, heard, alone, odds = graph.evaluate(values, *found)
        if self.model.unity == "criterion":
            inputs = *map(self.measured, CUES), *map(self.once, ("sigma_auditory", "criterion"))
            sound, light, sd, criterion = self.graph.evaluate(values, *inputs)
            odds = np.where(np.abs(sound + sd * z - light) < criterion, CERTAIN, -CERTAIN)
        return Inference(fused, heard, np.where(seen, alone, np.nan), odds)

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        named = {k: np.where(self.asked.seen, v, np.nan) for k, v in self.describe(values).items()}
        named["reliability"] = self.given["share"] / named["visual_variance"]
        named["common_cause"] = np.where(self.asked.paired, expit(self.infer(values).odds), np.nan)
        further = super().beliefs(values)
        return named | {name: own for name, own in further.items() if name != "dot_precision"}


def _checked_clouds(rows: Rows, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table, n_dots, sd = rows.table, rows.numbers("n_dots"), rows.numbers("visual_sd")
    refuse(table, seen & ~(sd > 0), "visual_sd", "is not above 0, as the dots' SD must be")
    refuse(table, ~seen & ~np.isnan(sd), "visual", "gives no place to a cloud that has an SD")
    is_count = (n_dots >= 2) & (n_dots % 1 == 0)
    refuse(table, seen & ~is_count, "n_dots", "is not a count of 2 or more dots")
    for name, own in (("visual_sd", sd), ("n_dots", n_dots)):
        differs = seen & (own != own[rows.first_rows][rows.trial])
        refuse(table, differs, name, "differs from the first row of its presentation")
    return np.where(seen, n_dots, np.nan), sd

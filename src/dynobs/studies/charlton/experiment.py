"""Every analysis of the paper, for one table of discrimination trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.contexts import (
    choice_proportions,
    favoured_sides,
    switch_distribution,
    task_statistics,
)
from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.models import Model, model
from dynobs.studies.charlton import derived, fits, group_tests
from dynobs.studies.charlton.group_tests import TEST, TRAINING, cue_conditions
from dynobs.studies.charlton.paper import LATE_TRAINING, LEVEL
from dynobs.studies.findings import Findings, fit_quietly, fitted_trials, serious_notes, step
from dynobs.trials import ONLY_SUBJECT, checked_table, in_order, require
from dynobs.trials.columns import places_among


@dataclass(eq=False)
class Experiment(Findings):
    """The GLM and the comparisons rest on the test phase, if the table has one."""

    trials: pd.DataFrame
    bootstrap: int
    seed: int
    jobs: int | None
    lapses: bool = True  # in the GLMs; the paper's have none
    folds: int | str | None = None

    def __post_init__(self) -> None:
        trials = checked_table(self.trials)
        require(trials, ["stimulus", "response"], "An analysis of discrimination")
        trials = trials if "subject" in trials else trials.assign(subject=ONLY_SUBJECT)
        self.trials = in_order(_with_our_phases(trials) if "phase" in trials else trials)
        self.has_test_phase = "phase" in trials and bool((self.trials["phase"] == TEST).any())

    def main(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table's rows of the test phase; all of them if there is no such phase."""
        return table[table["phase"] == TEST] if self.has_test_phase else table

    choices = step(lambda found: choice_proportions(found.trials))
    task = step(lambda found: task_statistics(found.trials))
    switches = step(lambda found: switch_distribution(found.trials))

    @step
    def sdt(self) -> Fit:
        return self._fit(model("sdt"))

    @step
    def sdt_parameters(self) -> pd.DataFrame:
        return self.sdt.summary(LEVEL)

    @step
    def sdt_by_condition(self) -> pd.DataFrame:
        trials = self.trials
        if "phase" in trials:
            to_go = trials.groupby(["subject", "phase"], observed=True).cumcount(ascending=False)
            trials = trials[~((trials["phase"] == TRAINING) & (to_go >= LATE_TRAINING)).to_numpy()]
        settings: dict[str, Any] = {"seed": self.seed, "jobs": self.jobs}
        table = fits.sdt_by_condition(trials, bootstrap=self.bootstrap, level=LEVEL, **settings)
        if "normalised_bias" not in table:
            raise InputError(table["note"][0] or "No context favours a side.")
        return self._with_cue(table)

    @step
    def sdt_tests(self) -> pd.DataFrame:
        return group_tests.sdt_tests(self.sdt_by_condition)

    @step
    def dynamic_glm(self) -> Fit:
        if "context" in self.trials and not np.any(favoured_sides(self.trials)):
            raise InputError("No context favours a side.")
        return self._fit(fits.glm("dynamic", self.lapses), bootstrap=self.bootstrap)

    @step
    def glm_parameters(self) -> pd.DataFrame:
        return self._with_cue(self.dynamic_glm.summary(LEVEL))

    @step
    def aligned_bias(self) -> pd.DataFrame:
        return self._with_cue(derived.aligned_bias(self.dynamic_glm, LEVEL))

    @step
    def glm_tests(self) -> pd.DataFrame:
        return group_tests.glm_tests(self.aligned_bias, self.glm_parameters)

    @step
    def static_glm(self) -> Fit:
        self.dynamic_glm  # noqa: B018 (skipped if that is)
        return self._fit(fits.glm("static", self.lapses), intervals=False)

    @step
    def aic(self) -> pd.DataFrame:
        return fits.aic_table([self.sdt, self.dynamic_glm, self.static_glm])

    @step
    def goodness_of_fit(self) -> pd.DataFrame:
        parts = [
            fit.trials.assign(model=fit.label, log_likelihood=fit.log_likelihood()).query(
                "response.notna() and subject in @fit.subjects"
            )
            for fit in (self.sdt, self.dynamic_glm)
        ]
        keys = [key for key in ("subject", "contrast", "model") if key in parts[0]]
        means = pd.concat(parts).groupby(keys, observed=True)["log_likelihood"].mean()
        return self._with_cue(means.reset_index())

    @step
    def late_holdout(self) -> pd.DataFrame:
        trials = fitted_trials(self.dynamic_glm)
        return self._with_cue(fits.late_trials_holdout(trials, jobs=self.jobs, lapses=self.lapses))

    @step
    def sdt_variants(self) -> pd.DataFrame:
        return fits.compare_sdt_variants(fitted_trials(self.sdt), self.folds, self.seed, self.jobs)

    @step
    def fit_notes(self) -> pd.DataFrame:
        made = [getattr(self, n) for n in ("sdt", "dynamic_glm", "static_glm") if self.has(n)]
        return serious_notes(*(made or [self.sdt]))

    def _fit(self, observer: Model, **settings: Any) -> Fit:
        settings |= {"method": "ml", "seed": self.seed, "jobs": self.jobs}
        return fit_quietly(observer, self.main(self.trials), **settings)

    def _with_cue(self, table: pd.DataFrame) -> pd.DataFrame:
        condition = table["subject"].map(cue_conditions(self.task).to_dict())
        return table.assign(cue_condition=condition)[
            ["subject", "cue_condition", *table.columns[1:]]
        ]


def _with_our_phases(trials: pd.DataFrame) -> pd.DataFrame:
    """The paper's two phases in our spelling, whatever their case. Others keep their names."""
    words = (TRAINING, TEST)
    places = places_among(trials, "phase", words, blank=-1)
    if (places < 0).all():
        return trials
    return trials.assign(phase=np.where(places < 0, trials["phase"], np.take(words, places)))

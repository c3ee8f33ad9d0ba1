"""Every analysis of the paper that suits a table, with the reasons why the others do not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.contexts import choice_proportions, switch_distribution, task_statistics
from dynobs.errors import InputError, RowError
from dynobs.inference import Fit
from dynobs.models import model
from dynobs.studies.charlton import fits
from dynobs.studies.charlton.derived import aligned_bias
from dynobs.studies.charlton.group_tests import (
    TEST,
    TRAINING,
    cue_conditions,
    glm_tests,
    sdt_tests,
)
from dynobs.trials import ONLY_SUBJECT, checked_table, in_order, require
from dynobs.trials.columns import places_among

LEVEL = 0.68  # of the paper's intervals
LATE_TRAINING = 1000  # the trials at the end of training that Figure 4C rests on, in our reading


@dataclass(eq=False)
class Findings:
    """The tables of one experiment. The GLM and the comparisons rest on its test phase."""

    trials: pd.DataFrame
    bootstrap: int
    seed: int
    jobs: int | None
    folds: int | str | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    fits: dict[str, Fit] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.trials = checked_table(self.trials)
        require(self.trials, ["stimulus", "response"], "An analysis of discrimination")
        named = (
            self.trials if "subject" in self.trials else self.trials.assign(subject=ONLY_SUBJECT)
        )
        self.trials = in_order(_with_our_phases(named) if "phase" in named else named)

    @property
    def has_test_phase(self) -> bool:
        return "phase" in self.trials and bool((self.trials["phase"] == TEST).any())

    @property
    def main(self) -> pd.DataFrame:
        return self.trials[self.trials["phase"] == TEST] if self.has_test_phase else self.trials

    def steps(self) -> dict[str, Callable[[], None]]:
        """The analyses by name, in the order in which they must run."""
        return {
            "choices": self.describe_choices,
            "task": self.describe_task,
            "psychometric curves": self.fit_curves,
            "bias by condition": self.fit_conditions,
            "dynamic GLM": self.fit_glm,
            "AIC": self.compare_by_aic,
            "hold-out of late trials": self.hold_out_late_trials,
            "variants of the SDT model": self.compare_variants,
        }

    def attempt(self, name: str) -> None:
        """Run a step, or record why it does not suit. A bad cell is always the user's to mend."""
        try:
            self.steps()[name]()
        except RowError:
            raise
        except InputError as error:
            self.skipped[name] = str(error)

    def describe_choices(self) -> None:
        self.tables["choices"] = choice_proportions(self.trials)

    def describe_task(self) -> None:
        self.tables["task"] = task_statistics(self.trials)
        self.tables["switches"] = switch_distribution(self.trials)

    def fit_curves(self) -> None:
        self.tables["sdt_parameters"] = self._fit("sdt").summary(LEVEL)

    def fit_conditions(self) -> None:
        trials = self.trials
        if "phase" in trials:
            to_go = trials.groupby(["subject", "phase"], observed=True).cumcount(ascending=False)
            trials = trials[~((trials["phase"] == TRAINING) & (to_go >= LATE_TRAINING)).to_numpy()]
        table = fits.sdt_by_condition(trials, level=LEVEL, **self._settings())
        if "normalised_bias" not in table:
            raise InputError(table["note"][0] or "No context favours a side.")
        self.tables["sdt_by_condition"] = table = self._with_cue(table)
        self.tables["sdt_tests"] = sdt_tests(table)

    def fit_glm(self) -> None:
        fit = self._fit("dynamic-glm", self.bootstrap)
        if not len(biases := aligned_bias(fit, LEVEL)):
            raise InputError("No context favours a side.")
        self.tables["glm_parameters"] = weights = self._with_cue(fit.summary(LEVEL))
        self.tables["aligned_bias"] = biases = self._with_cue(biases)
        self.tables["glm_tests"] = glm_tests(biases, weights)

    def compare_by_aic(self) -> None:
        if "sdt" not in self.fits or "aligned_bias" not in self.tables:
            raise InputError("It needs the fits of both the SDT model and the dynamic GLM.")
        self._fit("static-glm")
        self.tables["aic"] = fits.aic_table(list(self.fits.values()))

    def hold_out_late_trials(self) -> None:
        table = fits.late_trials_holdout(self._fitted_by("dynamic-glm"), jobs=self.jobs)
        self.tables["late_holdout"] = self._with_cue(table)

    def compare_variants(self) -> None:
        found = fits.compare_sdt_variants(self._fitted_by("sdt"), self.folds, self.seed, self.jobs)
        self.tables["sdt_variants"] = found

    def _settings(self) -> dict[str, Any]:
        return {"bootstrap": self.bootstrap, "seed": self.seed, "jobs": self.jobs}

    def _fit(self, name: str, bootstrap: int = 0) -> Fit:
        settings = self._settings() | {"bootstrap": bootstrap}
        self.fits[name] = fits.fit_those_that_can(model(name), self.main, **settings)
        notes = pd.concat(
            [fit.notes(checks=False) for fit in self.fits.values()], ignore_index=True
        )
        self.tables["fit_notes"] = notes[notes["serious"]].drop(columns="serious")
        return self.fits[name]

    def _fitted_by(self, name: str) -> pd.DataFrame:
        if name not in self.fits:
            raise InputError(f"It needs a fit of {name}.")
        return self.fits[name].trials

    def _with_cue(self, table: pd.DataFrame) -> pd.DataFrame:
        condition = table["subject"].map(cue_conditions(self.tables["task"]).to_dict())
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

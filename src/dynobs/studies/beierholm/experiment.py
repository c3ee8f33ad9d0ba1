"""Every analysis of localisation trials on one sequence of visual noise."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from dynobs import analysis
from dynobs.comparison import compare, compare_pairs
from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.models import model
from dynobs.studies.beierholm import learners
from dynobs.studies.beierholm.grid import grid_comparison
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, LEARNERS
from dynobs.studies.findings import (
    Findings,
    fit_quietly,
    fitted_trials,
    select,
    serious_notes,
    step,
)
from dynobs.studies.stacking import joined, stacked
from dynobs.trials import text

Analysis = Callable[..., pd.DataFrame]


def _binned(function: Analysis, **options: Any) -> step[pd.DataFrame]:
    return step(lambda found: function(found.trials, **found.binning, **options))


def _folded(function: Analysis) -> step[pd.DataFrame]:
    return step(lambda found: function(found.trials, **found.folding))


def by_model(function: Analysis, trials: Mapping[str, Any], **options: Any) -> pd.DataFrame:
    """One analysis of each model's trials, stacked under a column `model`."""
    return stacked({name: function(table, **options) for name, table in trials.items()}, "model")


@dataclass(eq=False)
class Experiment(Findings):
    """`binning` holds any of `bins`, `period` and `origin`.

    The three learners get `model_options`, and are fitted with `settings` unless those are empty.
    """

    trials: pd.DataFrame
    binning: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    model_options: dict[str, Any] = field(default_factory=dict)
    centred: bool = True  # the change in SD, in the tests that are made in only one form
    excluded: str = ""  # a sentence that names the subjects who fail the inclusion criterion

    weights = _binned(analysis.auditory_weights)
    mirrored_weights = _binned(analysis.mirrored_weights)
    anova = _binned(analysis.asymmetry_anova)
    noise_slopes = _binned(analysis.noise_slopes, centred=False)
    noise_tests = _binned(analysis.noise_tests)
    noise_tests_printed = _binned(analysis.noise_tests, centred=False)
    previous_location = _binned(analysis.previous_location_tests)
    weights_previous = _binned(analysis.auditory_weights, previous_location=True)
    anova_previous = _binned(analysis.asymmetry_anova, previous_location=True)
    spectrum = _folded(analysis.noise_spectrum)
    jump_weights = _folded(analysis.jump_weights)
    jump_tests = _folded(analysis.jump_tests)

    @property
    def folding(self) -> dict[str, Any]:
        return {key: value for key, value in self.binning.items() if key != "bins"}

    @property
    def criterion(self) -> str:
        return "waic" if self.settings["method"] == "mcmc" else "aic"

    def apply_inclusion(self) -> None:
        """Keep the subjects whose weight follows the current SD. `noise_slopes` lists them all."""
        failed = [text(name) for name in self.noise_slopes.query("not included")["subject"]]
        if len(failed) == len(self.noise_slopes):
            raise InputError("No subject meets the inclusion criterion: no weight follows the SD.")
        if failed:
            self.trials = self.trials[~self.trials["subject"].map(text).isin(failed)]
            self.excluded = f"Left out by the inclusion criterion: {', '.join(failed)}."

    def score(self, name: str) -> float:
        """A learner's criterion, summed over subjects."""
        return select(self.comparison, model=name)[self.criterion].item()

    def exceedance(self, name: str, rival: str) -> float:
        """The protected probability that more subjects follow one learner than its rival."""
        return select(self.pairs, model=name, rival=rival)["protected_exceedance"].item()

    @step
    def mixed_models(self) -> pd.DataFrame:
        return analysis.noise_mixed_models(self.trials, centred=self.centred, **self.binning)

    @step
    def noise_tests_previous(self) -> pd.DataFrame:
        options = self.binning | {"centred": self.centred, "previous_location": True}
        return analysis.noise_tests(self.trials, **options)

    @step
    def learners(self) -> dict[str, Fit]:
        if not self.settings:
            raise InputError("No method of fitting was asked for.")
        models = [model(name, **self.model_options) for name in LEARNERS]
        return {each.name: fit_quietly(each, self.trials, **self.settings) for each in models}

    @step
    def parameters(self) -> pd.DataFrame:
        return joined([fit.summary() for fit in self.learners.values()])

    @step
    def medians(self) -> pd.DataFrame:
        return learners.median_parameters([self.parameters], seed=self.settings["seed"])

    @step
    def scores(self) -> pd.DataFrame:
        return joined([fit.scores() for fit in self.learners.values()])

    @step
    def fit_notes(self) -> pd.DataFrame:
        return serious_notes(*self.learners.values())

    @step
    def comparison(self) -> pd.DataFrame:
        return compare(self.learners, criterion=self.criterion)

    @step
    def pairs(self) -> pd.DataFrame:
        return compare_pairs(self.learners, criterion=self.criterion)

    @step
    def horizon(self) -> pd.DataFrame:
        return learners.memory_horizon(self.trials, select(self.parameters, model=EXPONENTIAL))

    @step
    def tracking_error(self) -> pd.DataFrame:
        return joined(list(self._at_the_estimates(learners.tracking_error).values()))

    @step
    def grid_filter(self) -> pd.DataFrame:
        values = learners.median_values(select(self.parameters, model=BAYESIAN))
        return grid_comparison(self.trials, values)

    @step
    def predictions(self) -> dict[str, pd.DataFrame]:
        return self._at_the_estimates(learners.predicted_trials)

    @step
    def predicted_weights(self) -> pd.DataFrame:
        self.mirrored_weights  # noqa: B018 (skipped if they are)
        return by_model(analysis.mirrored_weights, self.predictions, **self.binning)

    @step
    def predicted_jump_weights(self) -> pd.DataFrame:
        return self._predicted_jumps(analysis.jump_weights)

    @step
    def predicted_jump_tests(self) -> pd.DataFrame:
        return self._predicted_jumps(analysis.jump_tests)

    @step
    def jump_errors(self) -> pd.DataFrame:
        return self._predicted_jumps(partial(analysis.jump_errors, self.trials))

    @step
    def jump_error_tests(self) -> pd.DataFrame:
        return self._predicted_jumps(partial(analysis.jump_error_tests, self.trials))

    def _at_the_estimates(self, function: Analysis) -> dict[str, pd.DataFrame]:
        return {
            name: function(fit.model, fitted_trials(fit), select(self.parameters, model=name))
            for name, fit in self.learners.items()
        }

    def _predicted_jumps(self, function: Analysis) -> pd.DataFrame:
        self.jump_weights  # noqa: B018 (skipped if they are)
        return by_model(function, self.predictions, **self.folding)

"""Every analysis of one sequence of visual noise, and the reasons for those that cannot be made."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from dynobs import analysis, inference
from dynobs.analysis.weights import has_jumps
from dynobs.comparison import compare, compare_pairs
from dynobs.errors import InputError, RowError
from dynobs.inference import Fit, FitWarning
from dynobs.models import Model
from dynobs.studies.beierholm import learners
from dynobs.studies.beierholm.grid import grid_comparison
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL
from dynobs.studies.judging import Untested
from dynobs.studies.stacking import stacked
from dynobs.trials import text

Analysis = Callable[..., pd.DataFrame]

BINNED: dict[str, Analysis] = {
    "weights": analysis.auditory_weights,
    "mirrored_weights": analysis.mirrored_weights,
    "anova": analysis.asymmetry_anova,
    "noise_slopes": analysis.noise_slopes,
    "noise_tests": partial(analysis.noise_tests, centred=False),
    "noise_tests_centred": analysis.noise_tests,
    "mixed_models": partial(analysis.noise_mixed_models, centred=False),
    "previous_location": analysis.previous_location_tests,
    "weights_previous": partial(analysis.auditory_weights, previous_location=True),
    "anova_previous": partial(analysis.asymmetry_anova, previous_location=True),
    "noise_tests_previous": partial(analysis.noise_tests, centred=False, previous_location=True),
}
JUMPS: dict[str, Analysis] = {
    "jump_weights": analysis.jump_weights,
    "jump_tests": analysis.jump_tests,
}


@dataclass(eq=False)
class Findings:
    """Tables by name. `binning` holds any of `bins`, `period` and `origin`."""

    name: str
    trials: pd.DataFrame
    binning: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # a table's name, and why it is missing
    fits: list[Fit] = field(default_factory=list)
    excluded: str = ""  # a sentence that names the subjects who fail the inclusion criterion

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise Untested(self.skipped.get(name, "An analysis that it needs was skipped."))
        return self.tables[name]

    def attempt(self, name: str, function: Analysis, *arguments: Any, **options: Any) -> None:
        """Keep an analysis's table, or the reason that it does not suit. A bad cell is an error."""
        try:
            self.tables[name] = function(*arguments, **options)
        except RowError:
            raise
        except InputError as error:
            self.skipped[name] = str(error)

    @property
    def folding(self) -> dict[str, Any]:
        return {key: value for key, value in self.binning.items() if key != "bins"}

    @property
    def criterion(self) -> str:
        return "waic" if "waic" in self["scores"] else "aic"

    def score(self, model: str) -> float:
        """A model's criterion, summed over subjects."""
        return self["comparison"].set_index("model").loc[model, self.criterion]

    def exceedance(self, model: str, rival: str) -> float:
        """The protected probability that more subjects follow `model` than `rival`."""
        pairs = self["pairs"].set_index(["model", "rival"])["protected_exceedance"]
        return pairs[model, rival]


def apply_inclusion(found: Findings) -> Findings:
    """Keep the subjects whose weight follows the current SD. `noise_slopes` lists the rest too."""
    slopes = found.tables["noise_slopes"] = analysis.noise_slopes(found.trials, **found.binning)
    failed = [text(name) for name in slopes.loc[~slopes["included"], "subject"]]
    if len(failed) == len(slopes):
        raise InputError(
            "No subject meets the inclusion criterion: no weight follows the visual SD."
        )
    if failed:
        found.trials = found.trials[~found.trials["subject"].map(text).isin(failed)]
        found.excluded = f"Left out by the inclusion criterion: {', '.join(failed)}."
    return found


def analyse_behaviour(found: Findings, only: Sequence[str] | None = None) -> Findings:
    """Add the analyses that need no model, or `only` some of those over time bins."""
    for name in only or BINNED:
        if name not in found.tables:
            found.attempt(name, BINNED[name], found.trials, **found.binning)
    if only is None:
        found.attempt("spectrum", analysis.noise_spectrum, found.trials, **found.folding)
        for name, function in JUMPS.items():
            if has_jumps(found.trials):
                found.attempt(name, function, found.trials, **found.folding)
            else:
                found.skipped[name] = "The table has no columns 'up_jump' and 'down_jump'."
    return found


def fit_quietly(
    model: Model, trials: pd.DataFrame, method: str, seed: int, jobs: int | None
) -> Fit:
    """A fit with no warning, for a caller that reports its `notes()`."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return inference.fit(model, trials, method, seed=seed, jobs=jobs)


def analyse_fits(
    found: Findings, models: Sequence[Model], method: str, seed: int, jobs: int | None
) -> None:
    """Fit the three learners, and add the analyses that rest on them."""
    trials = found.trials
    fits = found.fits = [fit_quietly(model, trials, method, seed, jobs) for model in models]
    summaries = {fit.model.label: fit.summary() for fit in fits}
    found.tables |= {
        "parameters": pd.concat(summaries.values(), ignore_index=True),
        "medians": learners.median_parameters(summaries.values(), seed=seed),
        "scores": pd.concat([fit.scores() for fit in fits], ignore_index=True),
        "fit_notes": pd.concat([fit.notes(checks=False) for fit in fits], ignore_index=True),
    }
    criterion = "waic" if method == "mcmc" else "aic"  # the paper compares by WAIC
    found.attempt("comparison", compare, fits, criterion)
    found.attempt("pairs", compare_pairs, fits, criterion)
    found.attempt("horizon", learners.memory_horizon, trials, summaries[EXPONENTIAL])
    found.attempt("tracking_error", _tracking_errors, fits, summaries)
    found.attempt(
        "grid_filter", grid_comparison, trials, learners.median_values(summaries[BAYESIAN])
    )
    if "weights" in found.tables:
        predicted = {
            fit.model.label: learners.predicted_trials(
                fit.model, trials, summaries[fit.model.label]
            )
            for fit in fits
        }
        _analyse_predictions(found, predicted)


def by_model(
    function: Analysis, tables: Mapping[str, pd.DataFrame], **options: Any
) -> pd.DataFrame:
    """One analysis of each model's trials, stacked under a column `model`."""
    return stacked({name: function(table, **options) for name, table in tables.items()}, "model")


def _analyse_predictions(found: Findings, predicted: Mapping[str, pd.DataFrame]) -> None:
    found.attempt(
        "predicted_weights", by_model, analysis.mirrored_weights, predicted, **found.binning
    )
    if "jump_weights" in found.tables:
        for name, function in {
            "predicted_jump_weights": analysis.jump_weights,
            "jump_errors": partial(analysis.jump_errors, found.trials),
            "jump_error_tests": partial(analysis.jump_error_tests, found.trials),
        }.items():
            found.attempt(name, by_model, function, predicted, **found.folding)


def _tracking_errors(fits: Sequence[Fit], summaries: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    errors = [
        learners.tracking_error(fit.model, fit.trials, summaries[fit.model.label]) for fit in fits
    ]
    return pd.concat(errors, ignore_index=True)

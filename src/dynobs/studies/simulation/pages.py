"""What the reports of all simulation studies share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from dynobs.models import Model
from dynobs.report import style
from dynobs.report.page import Page
from dynobs.studies.draft import Draft, Panels
from dynobs.studies.fit_report.words import options_words
from dynobs.studies.simulation.replicates import Scenario
from dynobs.studies.simulation.truths import Truth
from dynobs.wording import counted

_MOST_PANELS = 12
_MOST_SETS = 6
_SHOWN = ["trials", "model", "set", "parameter", "n", "true", "bias", "bias_se", "error_median"]
_SHOWN += ["mean_absolute_error", "correlation", "coverage", "coverage_se"]


def panels(table: pd.DataFrame, column: str, plot: Callable[..., Any], **options: Any) -> Panels:
    """A panel for each of the first values of a column."""
    groups = list(table.groupby(column, sort=False))[:_MOST_PANELS]
    return {style.label(name): partial(plot, rows, **options) for name, rows in groups}


def draw_parameters(
    draft: Draft, name: str, table: pd.DataFrame, plot: Callable[..., Any], **options: Any
) -> None:
    """A figure for each model, with a panel for each parameter."""
    for model, rows in table.groupby("model", sort=False):
        count = rows["parameter"].nunique()
        drawn = panels(rows, "parameter", plot, **options)
        draft.draw(name, drawn, str(model), columns=4 if count in (4, 7, 8) or count > 9 else 3)
        if count > len(drawn):
            draft.page.text(f"That figure has {len(drawn)} of the {count} parameters.")


def show_recovery(page: Page, table: pd.DataFrame, folded: bool | None = None) -> None:
    shown = table.filter(_SHOWN).dropna(axis=1, how="all")
    caption = (
        "Single subjects' estimates. True is the median true value, bias the mean error, and "
        "coverage the share of intervals that hold the truth; se is a standard error."
    )
    page.table(shown, caption, folded)


def failures_sentence(failures: pd.DataFrame) -> list[str]:
    if failures.empty:
        return []
    return [
        f"{counted(len(failures), 'fit')} failed. Those subjects are left out wherever the fit is "
        f"needed, which can flatter the results. The first: {failures['reason'].iloc[0]}"
    ]


def add_methods(draft: Draft, scenario: Scenario, trials: str) -> None:
    """The failures, and the methods that every study has. `trials` says what was presented."""
    page, settings = draft.page, scenario.settings
    if len(draft.tables["failures"]):
        page.section("Failures").table(draft.tables["failures"], "Fits that failed")
    searches = f"maximum likelihood ({settings.starts} or more starts)"
    how = "MCMC" if settings.method == "mcmc" else searches
    kind = "bootstrap" if settings.bootstrap else "profile-likelihood"
    kind = "posterior" if settings.method == "mcmc" else kind
    if settings.intervals or kind != "profile-likelihood":
        how += f", with {100 * scenario.level:g}% {kind} intervals"
    page.methods(
        f"Observers were simulated with all of their noise on {trials}. Each model was fitted to "
        f"each subject by {how}. The seed was {settings.seed}."
    )
    for sentence in _true_values(scenario):
        page.methods(sentence)


def _true_values(scenario: Scenario) -> Iterator[str]:
    sample = scenario.source.pick(0).sample()
    for model in scenario.models:
        sets = scenario.truths[model.label]
        listed = f"{len(sets):,} sets of values"
        if len(sets) <= _MOST_SETS:
            listed = "; then ".join(_set(model, sample, each) for each in sets)
        yield f"{model.label} (options: {options_words(model.options)}) was simulated at {listed}."


def _set(model: Model, sample: pd.DataFrame, truth: Truth) -> str:
    words = []
    for name, value in model.with_data_defaults(sample).completed(sample, truth.spans).items():
        low, high = value if isinstance(value, tuple) else (value, value)
        words.append(f"{name} {low:.3g}" + f" to {high:.3g} (uniform)" * (high > low))
    return ", ".join(words) or "its fixed values"

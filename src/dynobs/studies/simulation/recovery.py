"""Parameter recovery and model recovery, and their report."""

from functools import partial
from typing import Any

import pandas as pd
from scipy.special import bdtr

from dynobs.checks import whole_number
from dynobs.comparison.fits import criterion_name
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import Progress, Runner, Store
from dynobs.report.figures.planning import plot_confusion, plot_recovery
from dynobs.report.page import Page
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results
from dynobs.studies.simulation import pages
from dynobs.studies.simulation import tables as tabulate
from dynobs.studies.simulation.replicates import (
    MOST_REPLICATES,
    Models,
    Scenario,
    run_scenarios,
)
from dynobs.wording import counted

_RELIABLE = 0.8  # the share of a model's subjects that must choose it
_TRACKS = 0.7  # the correlation of true and recovered values
_PRECISE = 25  # the median absolute error, in percent of the true value
_ALPHA = 0.05

_TABLES = {"confusion": "How often each model is chosen for each model's subjects."}
_FIGURES = {
    "confusion": "The share of each simulated model's subjects (a row) that chose each model.",
    "recovery": "Recovered values; the dashed line is the truth. Where true values vary, a cross "
    "marks a subject whose interval misses it.",
}


def recover(
    models: Models,
    trials: str | pd.DataFrame,
    params: Any = None,
    replicates: int = 50,
    method: str = "ml",
    *,
    design_options: dict[str, Any] | None = None,
    criterion: str | None = None,
    level: float = 0.95,
    figures: bool = True,
    seed: int | None = None,
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    store: Store | None = None,
    **settings: Any,
) -> Results:
    """Simulate `replicates` subjects of each model at each set of `params`, and fit every model.

    Parameters
    ----------
    models
        A model or its name, or a list of these.
    trials
        A design's name, or a table whose subjects' sequences are taken in turn.
    design_options
        The design's settings, such as {"trials": 800}.
    params
        The true values: a dict of values or (low, high) ranges, a list of such dicts, a table like
        `fit.summary()`, or any of these by model label. The rest come from `model.example`.
    replicates
        The number of simulated subjects, for each model and each set of values.
    figures
        Whether to draw the figures.
    criterion, level
        What chooses between the models, and the level of the intervals whose coverage is tested.
    method, seed, jobs, client, progress, store, **settings
        As in `dynobs.fit`.

    Returns
    -------
    Results
        The tables `recovery`, `estimates` and, for several models, `confusion`.

    Examples
    --------
    >>> dynobs.studies.recover("sdt", trials, {"bias": (-2, 2)}, 5, figures=False).verdict
    """
    replicates = whole_number("replicates", replicates, 1, MOST_REPLICATES)
    fitting = make_settings(method=method, seed=seed, **settings)
    scenario = Scenario.checked(models, trials, design_options, params, fitting, criterion, level)
    runner = Runner(jobs, client, progress, store)
    records = run_scenarios(runner, "recover", {0: scenario}, replicates)[0]
    details = tabulate.record_tables(records)
    estimates = details["estimates"]
    tables = {"recovery": tabulate.recovery_table(estimates, ["model"])}
    if any(len(sets) > 1 for sets in scenario.truths.values()):
        tables["recovery_by_set"] = tabulate.recovery_table(estimates, ["model", "set"])
    if len(scenario.models) > 1:
        tables["confusion"] = tabulate.confusion_table(records, scenario.labels, scenario.criterion)
    return _results(scenario, replicates, tables | details, figures)


def _results(
    scenario: Scenario, replicates: int, tables: dict[str, pd.DataFrame], figures: bool
) -> Results:
    verdict = _verdict(scenario, replicates, tables)
    draft = Draft(Page("Recovery", verdict, simulated=True), tables, _TABLES, _FIGURES)
    page = draft.page
    if "confusion" in tables:
        page.section("Model recovery")
        if figures:
            panel = {"": partial(plot_confusion, tables["confusion"])}
            draft.draw("confusion", panel, width=4.2 + 0.7 * len(scenario.models), height=3.8)
        draft.show("confusion", folded=figures)
    pages.show_recovery(page.section("Parameter recovery"), tables["recovery"])
    if "recovery_by_set" in tables:
        pages.show_recovery(page, tables["recovery_by_set"], folded=True)
    if figures:
        pages.draw_parameters(draft, "recovery", tables["estimates"], plot_recovery)
    draft.fit_notes("notes")
    pages.add_methods(draft, scenario, scenario.source.describe())
    page.methods(
        f"The verdict calls a parameter poorly recovered if its median absolute error is above "
        f"{_PRECISE}% of the true value, unless true and recovered values correlate by {_TRACKS} "
        f"or more. It doubts intervals by a binomial test of their coverage at {_ALPHA}, with "
        "Bonferroni's correction."
    )
    return draft.results()


def _verdict(scenario: Scenario, replicates: int, tables: dict[str, pd.DataFrame]) -> str:
    lines = [_models(tables["confusion"])] if "confusion" in tables else []
    if len(recovery := tables["recovery"]):
        names = recovery["parameter"]
        if len(scenario.models) > 1:
            names = names + " of " + recovery["model"]
        named = recovery.set_index(names)
        lines.append(f"{_parameters(named)} {_intervals(named, scenario)}")
    doubtful = len(tables["notes"].drop_duplicates(["model", "set", "replicate"]))
    lines.append(
        f"Simulated {counted(scenario.count(replicates), 'subject')}."
        + f" For {doubtful:,}, the true model's fit drew a warning; they count." * (doubtful > 0)
    )
    return "\n".join(lines + pages.failures_sentence(tables["failures"]))


def _models(confusion: pd.DataFrame) -> str:
    own = confusion[confusion["model"] == confusion["chosen"]]
    if len(unfitted := own["model"][own["n"] == 0]):
        return (
            f"The models cannot be compared: a fit failed for every subject of {unfitted.iloc[0]}."
        )
    shares = ", ".join(
        f"{row.share:.0%} ± {row.share_se:.0%} of {row.model}'s" for row in own.itertuples()
    )
    apart = "can" if (own["share"] >= _RELIABLE).all() else "cannot"
    return (
        f"One subject's data {apart} reliably tell these models apart: "
        f"{criterion_name(own['criterion'].iloc[0])} chose the true model for {shares} subjects."
    )


def _parameters(recovery: pd.DataFrame) -> str:
    error = recovery["absolute_percent_error_median"]
    tracks = recovery["correlation"] >= _TRACKS
    poor, zero = error[(error > _PRECISE) & ~tracks], error[error.isna()]
    judged = counted(len(error) - len(zero), "parameter")
    words = f"{len(error) - len(zero) - len(poor):,} of {judged} recovered well."
    if len(poor):
        listed = ", ".join(f"{name} ({value:.0f}%)" for name, value in poor.items())
        words += f" Poorly recovered, with the median absolute error: {listed}."
    if len(zero):
        words += f" Not judged, as the true value is 0: {', '.join(zero.index)}."
    return words


def _intervals(recovery: pd.DataFrame, scenario: Scenario) -> str:
    n, coverage, level = recovery["n"], recovery["coverage"], scenario.level
    if coverage.isna().any():
        return "The coverage of intervals was not tested, since some or all fits have none."
    chance = bdtr((coverage * n).round().to_numpy(), n.to_numpy(), level)
    short = coverage[chance < _ALPHA / len(recovery)]
    if short.empty:
        return f"No {100 * level:g}% interval misses the truth clearly too often."
    listed = ", ".join(f"{name} ({share:.0%})" for name, share in short.items())
    words = f"The {100 * level:g}% intervals hold the truth too seldom for {listed}."
    if scenario.settings.method == "mcmc" and recovery["true"][short.index].eq(0).any():
        words += " A posterior interval never holds a true value on a bound, such as a lapse of 0."
    return words

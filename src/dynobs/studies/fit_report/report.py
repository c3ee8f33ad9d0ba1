"""`fit_results`: from fits to their tables and their page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from dynobs.comparison import compare, compare_pairs
from dynobs.inference import Fit
from dynobs.report.figures.exceedance import plot_exceedance_matrix
from dynobs.report.figures.fits import plot_agreement, plot_parameter, plot_trace
from dynobs.report.page import Page
from dynobs.report.style import label
from dynobs.studies.draft import Draft, Panels
from dynobs.studies.fit_report import words
from dynobs.studies.fit_report.agreement import data_against_model
from dynobs.studies.results import Results
from dynobs.studies.stacking import joined
from dynobs.trials import text
from dynobs.wording import some

_MOST_PANELS = 9

_TABLES = {
    "comparison": "Summed scores (the best has a delta of 0) and random-effects selection",
    "group": "The subjects' estimates",
    "loo": "Leave-one-out; a Pareto k above 0.7 makes a trial's term unreliable",
    "pairwise": "Each model against each rival alone",
    "parameters": "Each subject's parameters",
    "population": "The population",
    "scores": "Each subject's scores",
}
_FIGURES = {
    "agreement": "Mean responses (± SEM over trials), and each model at the subjects' estimates.",
    "parameters": "Each subject's estimate and interval, in order of size.",
    "pairwise": "The protected exceedance probability of each row's model against each column's.",
    "traces": "The chains of the first fit that did not converge.",
}


def fit_results(
    fits: Sequence[Fit], simulated: bool = False, criterion: str | None = None, level: float = 0.95
) -> Results:
    """The tables that `dynobs fit` writes, its figures and its page."""
    tables = {
        "parameters": joined([fit.summary(level) for fit in fits]),
        "scores": joined([fit.scores() for fit in fits]),
        "notes": joined([fit.notes() for fit in fits]),
    }
    if len(fits) > 1:
        tables |= {
            "comparison": compare(fits, criterion),
            "pairwise": compare_pairs(fits, criterion),
        }
    if criterion == "loo":
        tables["loo"] = joined([fit.loo() for fit in fits])
    if pooled := [fit.population_summary(level) for fit in fits if fit.population]:
        tables["population"] = joined(pooled)
    if len(fits[0].subjects) > 1:
        tables["group"] = _over_subjects(tables["parameters"])
    verdict = words.verdict(fits, tables)
    draft = Draft(Page(_title(fits), verdict, simulated), tables, _TABLES, _FIGURES)
    _add_group(draft, fits)
    _add_agreement(draft, fits)
    _add_parameters(draft)
    _add_derived(draft, fits, level)
    for paragraph in dict.fromkeys(words.methods(fit, level) for fit in fits):
        draft.page.methods(paragraph)
    for fit in fits:
        draft.page.methods(words.model_methods(fit))
    return draft.results(verdict)


def _title(fits: Sequence[Fit]) -> str:
    return f"Fit of {fits[0].label}" if len(fits) == 1 else f"Comparison of {len(fits)} models"


def _over_subjects(parameters: pd.DataFrame) -> pd.DataFrame:
    estimates = parameters.groupby(["model", "parameter"], sort=False)["estimate"]
    columns = {"median": "median", "mean": "mean", "sem": "sem", "lowest": "min", "highest": "max"}
    return estimates.agg(**columns, n_subjects="size").reset_index()


def by_note(notes: pd.DataFrame) -> pd.DataFrame:
    """Each note once with its subjects, the rarest first."""
    subjects = notes["subject"].map(text).groupby([notes["model"], notes["note"]], sort=False)
    table = subjects.agg(count="size", subjects=partial(some, most=words.MOST_NAMED)).reset_index()
    return table.sort_values("count", kind="stable")[["model", "subjects", "note"]]


def _draw_with_key(draft: Draft, name: str, panels: Panels, **size: Any) -> None:
    """A figure with one legend above its panels, where it hides no data."""
    draft.draw(name, panels, columns=3, **size)
    if panels:
        figure = draft.figures[name]
        key = {
            n: h for ax in figure.axes for h, n in zip(*ax.get_legend_handles_labels(), strict=True)
        }
        look = {"ncols": min(len(panels) + 1, 4), "frameon": False, "fontsize": 9}
        figure.legend(key.values(), key, loc="outside upper center", **look)


def _add_group(draft: Draft, fits: Sequence[Fit]) -> None:
    page, notes = draft.page.section("Summary"), draft.tables["notes"]
    if len(serious := by_note(notes[notes["serious"]])):
        page.table(serious, "Fits that need attention", folded=len(serious) > 12)
    draft.show("comparison", "population", "group")
    if len(fits) > 2 and len(fits[0].subjects) > 1:
        names = draft.tables["comparison"]["model"]
        pairs = draft.tables["pairwise"].set_index(["model", "rival"])["protected_exceedance"]
        matrix = pairs.unstack().loc[names, names]
        panel = {"": partial(plot_exceedance_matrix, matrix)}
        draft.draw("pairwise", panel, width=2.5 + 1.7 * len(fits), height=0.6 + 0.4 * len(fits))
    draft.show("pairwise", folded=True)
    stuck = [
        (fit, subject)
        for fit in fits
        for subject, own in fit.results.items()
        if fit.method == "mcmc" and not own.scores["converged"]
    ]
    for fit, subject in stuck[:1]:
        names = list(fit.params(subject))[:_MOST_PANELS]
        panels = {label(name): partial(plot_trace, fit, name, subject) for name in names}
        draft.draw("traces", panels, columns=3)


def _add_agreement(draft: Draft, fits: Sequence[Fit]) -> None:
    table = data_against_model(fits)
    views = table.groupby(["view", "x_label"], sort=False)
    # Trailing spaces keep apart the keys of two panels with one title.
    panels = {
        label(title) + " " * number: partial(plot_agreement, rows, legend=False)
        for number, ((title, _), rows) in enumerate(views)
    }
    draft.page.section("Data against model")
    if len(table) and (shown := table["n_subjects"].iloc[0]) < len(fits[0].subjects):
        draft.page.text(f"These panels show {shown} evenly spaced subjects.")
    _draw_with_key(draft, "agreement", panels)


def _add_parameters(draft: Draft) -> None:
    parameters, notes = draft.tables["parameters"], draft.tables["notes"]
    draft.page.section("Parameters")
    if "group" in draft.tables:
        models, names = list(parameters["model"].unique()), parameters["parameter"].unique()
        panels = {
            label(name): partial(plot_parameter, parameters, name, models=models, legend=False)
            for name in names[:_MOST_PANELS]
        }
        _draw_with_key(draft, "parameters", panels, height=0.7 + 2.2 * -(-len(panels) // 3))
    draft.show("parameters", "scores", "loo")
    if len(routine := by_note(notes[~notes["serious"]])):
        draft.page.table(routine, "Routine notes", folded=True)


def _add_derived(draft: Draft, fits: Sequence[Fit], level: float) -> None:
    """What follows from the parameters of the models of switching contexts."""
    found: dict[str, list[pd.DataFrame]] = {}
    for fit in fits:
        if "stimulus" in fit.model.columns and {"context", "p_positive"} & {*fit.trials}:
            from dynobs.studies.charlton import derived_page, derived_tables

            tables = derived_tables(fit, level)
            draft.page.extend(derived_page(tables))
            for name, table in tables.items():
                found.setdefault(name, []).append(table)
    draft.tables |= {name: joined(tables) for name, tables in found.items()}

"""From fits to their tables and their page."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from dynobs.comparison import compare, compare_pairs
from dynobs.inference import Fit
from dynobs.inference.criticism.residuals import worst_first
from dynobs.inference.criticism.subject import POOLED
from dynobs.report.figures.planning import plot_exceedance_matrix
from dynobs.report.page import Page
from dynobs.studies.draft import Draft
from dynobs.studies.fit_report import panels, words
from dynobs.studies.stacking import joined
from dynobs.trials import text
from dynobs.wording import some

_TABLES = {
    "advice": "Additions that clearly raise a subject's log-likelihood",
    "checks": "Tests of each subject's residuals",
    "comparison": "Summed scores (the best has a delta of 0) and random-effects selection",
    "contrasts": "Contrasts within each subject",
    "thresholds": "The stimulus at which each curve reaches a proportion, and its slope there",
    "families": "Random-effects selection between families of models",
    "goodness": "How well each model fits",
    "group": "The subjects' estimates",
    "loo": "Leave-one-out; a Pareto k above 0.7 makes a trial's term unreliable",
    "pairwise": "Each model against each rival alone",
    "parameters": "Each subject's parameters",
    "population": "The population",
    "scores": "Each subject's scores",
}


def draft_report(
    fits: Sequence[Fit],
    simulated: bool,
    criterion: str | None,
    level: float,
    families: Mapping[str, Sequence[str]] | None,
    contrasts: Sequence[Sequence[str]] = (),
) -> Draft:
    tables = _tables(fits, criterion, level)
    if families:
        tables["families"] = compare(fits, criterion, families=families)
    if any(contrasts):
        asked = ((fit, each) for fit, own in zip(fits, contrasts, strict=True) for each in own)
        tables["contrasts"] = joined([fit.contrast(each, level=level) for fit, each in asked])
    page = Page(_title(fits), words.verdict(fits, tables), simulated)
    draft, best_first = Draft(page, tables, _TABLES, panels.CAPTIONS), list(fits)
    if len(fits) > 1:
        best_first = [fits[index] for index in tables["comparison"]["delta"].argsort()]
    if len(serious := unreliable(fits)):
        page.table(serious, "Fits whose numbers are in doubt", folded=len(serious) > 12)
    figures = list(panels.predictive_figures(best_first))
    if figures:
        draft.add_figure(*figures[0])
    page.section("Summary")
    draft.show("families", "comparison", "goodness", "contrasts")
    page.section("Data against model")
    for figure in figures[1:]:
        draft.add_figure(*figure)
    panels.add_beliefs(draft, best_first, level)
    _add_parameters(draft, fits, level)
    _add_details(draft, fits)
    for paragraph in dict.fromkeys(words.methods(fit, level) for fit in fits):
        page.methods(paragraph)
    page.methods(words.CHECKS)
    for fit in fits:
        page.methods(words.model_methods(fit))
    return draft


def _tables(fits: Sequence[Fit], criterion: str | None, level: float) -> dict[str, pd.DataFrame]:
    tables = {
        "parameters": joined([fit.summary(level) for fit in fits]),
        "scores": joined([fit.scores() for fit in fits]),
        "notes": joined([fit.notes() for fit in fits]),
        "checks": joined([fit.checks() for fit in fits]),
        "advice": joined([fit.advice() for fit in fits]),
        "goodness": pd.DataFrame(map(_goodness, fits)),
    }
    if len(fits) > 1:
        tables["comparison"] = compare(fits, criterion)
        tables["pairwise"] = compare_pairs(fits, criterion)
    if criterion == "loo":
        tables["loo"] = joined([fit.loo() for fit in fits])
    if pooled := [fit.population_summary(level) for fit in fits if fit.population]:
        tables["population"] = joined(pooled)
    if len(fits[0].subjects) > 1:
        tables["group"] = _over_subjects(tables["parameters"])
    return tables


def _goodness(fit: Fit) -> dict[str, object]:
    """A model's checks and its best advice, over its subjects."""
    checks, advice = fit.checks(), fit.advice()
    failed = worst_first(checks)
    overall = failed[(failed["subject"] == POOLED) | (len(fit.subjects) == 1)]["against"]
    checks, failed = (table[table["subject"] != POOLED] for table in (checks, failed))
    gains = advice.groupby("advice", sort=False)["gain"].agg(["sum", "size"])
    best = gains.sort_values("sum", ascending=False).head(1)
    return {
        "model": fit.label,
        "median_explained": checks.drop_duplicates("subject")["explained"].median(),
        "n_subjects": len(fit.subjects),
        "n_misfit": pd.concat([failed, advice])["subject"].nunique(),
        "residuals_vary_with": ", ".join(overall.unique()[:3]),
        "best_advice": "".join(best.index),
        "n_advised": int(best["size"].sum()),
        "summed_gain": best["sum"].sum(),
    }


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


def unreliable(fits: Sequence[Fit]) -> pd.DataFrame:
    """The serious notes on the fitting itself. Those on misfit are summed up in `goodness`."""
    return by_note(joined([fit.notes(checks=False) for fit in fits]).query("serious"))


def _add_parameters(draft: Draft, fits: Sequence[Fit], level: float) -> None:
    draft.page.section("Parameters")
    draft.show("population", "group")
    if "group" in draft.tables:
        panels.add_parameters(draft, fits, level)
    draft.show("parameters")
    if len(routine := by_note(draft.tables["notes"].query("not serious"))):
        draft.page.table(routine, "Notes on the estimates", folded=len(routine) > 8)
    panels.add_traces(draft, fits)


def _add_details(draft: Draft, fits: Sequence[Fit]) -> None:
    draft.page.section("Scores and checks")
    if len(fits) > 2 and len(fits[0].subjects) > 1:
        names = draft.tables["comparison"]["model"]
        pairs = draft.tables["pairwise"].set_index(["model", "rival"])["protected_exceedance"]
        panel = {"": partial(plot_exceedance_matrix, pairs.unstack().loc[names, names])}
        draft.draw("pairwise", panel, width=2.5 + 1.7 * len(fits), height=0.6 + 0.4 * len(fits))
    draft.show("scores", "loo")
    draft.show("pairwise", "checks", *["advice"] * bool(len(draft.tables["advice"])), folded=True)

"""The report's figures: data against each model, beliefs, and estimates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.inference import Fit
from dynobs.inference.criticism.columns import Reports, kinds_of_report
from dynobs.inference.criticism.per_trial import estimate_and_draws
from dynobs.report import style
from dynobs.report.figures.fits import USUAL_BELIEFS, plot_beliefs, plot_parameter, plot_trace
from dynobs.report.figures.predictive import draw_view, legend_look
from dynobs.report.views import (
    View,
    replicates,
    shown_subjects,
    split_into_lines,
    suitable_views,
    view_table,
)
from dynobs.studies.draft import Draft, Plot
from dynobs.trials import text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIMULATIONS = 30
MOST_MODELS = 4  # side by side
MOST_PANELS = 9
_BELIEF_ROWS = 400

_BANDS = (
    "Points are the data, and lines the model. If the model is right, 19 points in 20 lie in its "
    f"band. The bands come from {SIMULATIONS} simulated data sets."
)
CAPTIONS = {
    "beliefs": "One subject's beliefs, with intervals where the fit gives them.",
    "parameters": "Each subject's estimate and interval. A band marks a population's median.",
    "pairwise": "The protected exceedance probability of each row's model against each column's.",
    "traces": "The chains of the first fit that did not converge.",
}
_MEANINGS = {
    "switch": "The bias is the change in P(1), at the same stimulus, in the switch's direction.",
    "kernel": "A kernel is the regression weight of each earlier choice or correct answer.",
    "repetition": "The repetition bias is how much likelier the last choice is than usual.",
    "weight": "With memory, the sound weighs less as the noise rises than as it falls.",
    "bias": "The response bias is the response less the true place. With two buttons, it is the "
    "change in P(1) at the same place.",
}


def predictive_figures(fits: Sequence[Fit]) -> Iterator[tuple[str, Figure, str]]:
    """The name, figure and caption of each view that suits the trials. `fits` are best first."""
    subjects, shown = shown_subjects(fits), fits[:MOST_MODELS]
    simulated = [replicates(fit, subjects, SIMULATIONS) for fit in shown]
    # Fits that are compared have the same rows, but a saved one may have lost some columns.
    trials = max((table for table, _ in simulated), key=lambda table: table.shape[1])
    best = simulated[0][1]
    views, legend = list(suitable_views(kinds_of_report(trials, fits[0].model), best)), _BANDS
    if len(subjects) < len(fits[0].subjects):
        legend += f" The figures show {len(subjects)} evenly spaced subjects."
    if len(shown) < len(fits):
        legend += f" The figures show the best {len(shown)} models."
    if views and len(shown) == 1:
        tables = {view.title: view_table(view, own, best) for _, view, own in views}
        meanings = (_MEANINGS[name] for name, *_ in views if name in _MEANINGS)
        yield "agreement", _views(tables, alike=False), " ".join([legend, *meanings])
    compared = [
        (name, view, [view_table(view, own, responses) for _, responses in simulated])
        for name, view, own in (views if len(shown) > 1 else ())
    ]
    # The view in which the models differ most comes first.
    for name, view, found in sorted(compared, key=lambda each: -np.ptp([*map(_misfit, each[2])])):
        tables = {style.label(fit.label) + " " * n: found[n] for n, fit in enumerate(shown)}
        caption, legend = f"{view.title}. {_MEANINGS.get(name, '')} {legend}", ""
        yield f"agreement_{name}", _views(tables, alike=True), caption
    if views and len(subjects) > 1 and (figure := _by_subject(*views[0][1:], best, subjects)):
        caption = f"{views[0][1].title}, for single subjects, against {shown[0].label}."
        yield "subjects", figure, caption


def _misfit(table: pd.DataFrame) -> float:
    """The mean distance of the data from the model, in widths of the band."""
    widths = table["upper"] - table["lower"]
    distances = (table["data"] - table["model"]).abs() / widths.where(widths > 0)
    return float(distances.fillna(0).sum() / max(len(table), 1))


def _by_subject(
    view: View, pooled: Reports, responses: np.ndarray, subjects: list[str]
) -> Figure | None:
    """The panels have one legend, so all take their lines from the pooled trials."""
    lines, tables = split_into_lines(view, pooled, responses), {}
    names = pooled.table["subject"].map(text).to_numpy()
    for subject in subjects[:: max(1, len(subjects) // 8)][:8]:
        if (kept := names == subject).any():
            own = replace(pooled, rows=pooled.rows[kept])
            own_lines = lines._replace(codes=lines.codes[..., kept])
            if len(table := view_table(view, own, responses, lines=own_lines)):
                tables[f"Subject {style.label(subject)}"] = table
    drawn = {name for table in tables.values() for name in table["line"]}
    in_legend = [name for name in dict.fromkeys(lines.names) if name in drawn]
    return _views(tables, alike=True, lines=in_legend) if tables else None


def _views(tables: dict[str, pd.DataFrame], alike: bool, lines: Sequence[str] = ()) -> Figure:
    """Panels that are `alike` share their y axis, and the first has the legend."""
    figure, axes = style.grid(len(tables), sharey=alike)
    for number, (ax, (title, table)) in enumerate(zip(axes, tables.items(), strict=True)):
        style.title(draw_view(table, ax, lines=lines), title)
        if not alike or not number:
            style.legend(ax, **legend_look(ax))
    return figure


def _draw_parameters(draft: Draft, name: str, plots: Sequence[Plot]) -> None:
    draft.draw_grid(name, [("", plot) for plot in plots[:MOST_PANELS]])
    if len(plots) > MOST_PANELS:
        draft.page.text(f"That figure has {MOST_PANELS} of the {len(plots)} parameters.")


def add_beliefs(draft: Draft, fits: Sequence[Fit], level: float) -> None:
    """What the first subject believed, by the best model that learns."""
    for fit in (each for each in fits if each.model.uses_history):
        subject = fit.subjects[0]
        table = fit.likelihood(subject).beliefs(estimate_and_draws(fit, subject, 0)[0])
        drifts = any(f"{name}_sd" in table for name in table)
        if drifts or fit.model.learners or table.keys() & {*USUAL_BELIEFS}:
            rows = slice(None if drifts else _BELIEF_ROWS)
            draw = partial(plot_beliefs, fit, subject=subject, rows=rows, level=level, draws=40)
            title = f"Subject {style.label(subject)}, by {style.label(fit.label)}"
            draft.page.section("What the observer learnt")
            draft.draw_grid("beliefs", [(title, draw)], width=9.6)
            return


def add_parameters(draft: Draft, fits: Sequence[Fit], level: float) -> None:
    names = draft.tables["parameters"]["parameter"].str.partition("[")[0].unique()
    _draw_parameters(
        draft, "parameters", [partial(plot_parameter, fits, n, level=level) for n in names]
    )


def add_traces(draft: Draft, fits: Sequence[Fit]) -> None:
    stuck = [
        [partial(plot_trace, fit, name, subject) for name in fit.params(subject)]
        for fit in fits
        for subject, own in fit.results.items()
        if fit.method == "mcmc" and not own.scores["converged"]
    ]
    _draw_parameters(draft, "traces", stuck[0] if stuck else [])

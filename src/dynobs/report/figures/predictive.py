"""The data against the band that a fitted model predicts."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynobs.errors import InputError, unknown
from dynobs.inference.criticism.columns import DERIVED, kinds_of_report
from dynobs.report import style
from dynobs.report.views import VIEWS, View, replicates, shown_subjects, suitable_views, view_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dynobs.inference import Fit


def plot_predictive(
    fit: Fit, view: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """The data as points, and the model as a line in its predictive band.

    Parameters
    ----------
    fit, view
        As in `predictive_table`.
    ax
        The axes to draw on. By default, new ones.
    **options
        The other arguments of `predictive_table`.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_predictive(fit, "psychometric").figure.savefig("curves.pdf")
    """
    ax = draw_view(predictive_table(fit, view, **options), ax)
    style.legend(ax, **legend_look(ax))
    return ax


def predictive_table(
    fit: Fit,
    view: str | None = None,
    *,
    x: str | None = None,
    by: str | None = None,
    subject: Hashable | None = None,
    report: str | None = None,
    level: float = 0.95,
    simulations: int = 100,
) -> pd.DataFrame:
    """A statistic of the data in bins, beside what the model predicts for it.

    Parameters
    ----------
    fit
        Any fit. Its model is simulated on the same trials, and reacts to its own responses.
    view
        The statistic, such as "psychometric" or "bias". By default, the first that suits.
    x, by
        A column to put on the x axis, and one to split the trials by, in place of the view's own.
    subject
        One subject. By default, the trials of all subjects are pooled.
    report
        "auditory", "visual" or "unity", where the table has several.
    level, simulations
        The share of simulated data sets that the band holds, and how many are simulated.

    Returns
    -------
    DataFrame
        A row for each point: `line`, `x`, `n_trials`, `data`, `model`, `lower`, `upper` and labels.

    Examples
    --------
    >>> figures.predictive_table(fit, "kernel", subject=1)
    """
    if view is not None and view not in VIEWS:
        raise unknown("view", view, VIEWS)
    subjects = shown_subjects([fit]) if subject is None else [subject]
    trials, responses = replicates(fit, subjects, simulations)
    kinds = kinds_of_report(trials, fit.model)
    if report not in (None, *(each.kind for each in kinds)):
        raise unknown("report", report, [each.kind for each in kinds])
    kinds = [each for each in kinds if report in (None, each.kind)]
    for name in filter(None, (x, by)):
        if name not in trials and name.removeprefix("previous ") not in (*trials, *DERIVED):
            raise unknown("column", name, [*trials.columns, *DERIVED])
    usual = [name.removesuffix("_visual") for name, *_ in suitable_views(kinds, responses)]
    chosen = VIEWS[view or usual[0]] if view or (not x and usual) else View("", (), x or "stimulus")
    chosen = replace(chosen, x=x, edges=()) if x else chosen
    chosen = replace(chosen, by=(by,)) if by else chosen
    for own in (each for each in kinds if each.kind in chosen.kinds or not chosen.kinds):
        if len(table := view_table(chosen, own, responses, level)):
            return table.reset_index(drop=True)
    raise InputError(
        f"These trials give that figure no points. They suit: {', '.join(usual) or 'none'}."
    )


def draw_view(
    table: pd.DataFrame,
    ax: Axes | None = None,
    data: bool = True,
    model: bool = True,
    lines: Sequence[str] = (),
) -> Axes:
    """Draw a `predictive_table`, or only one of its parts. No legend is added.

    `lines` lists the lines of all panels that share a legend, so that each keeps its colour.
    """
    ax = style.axes(ax)
    if table.empty:
        return ax
    first, named = table.iloc[0], table["x"].dtype.kind not in "iuf"
    if named:
        table = table.sort_values("data") if first["x_label"] == "subject" else table
        places, names = pd.factorize(table["x"])
        table = table.assign(x=places)
        style.name_ticks(ax, names)
    numbers = table[["x", "data", "model", "lower", "upper"]].to_numpy(float)
    for number, name in enumerate(lines or table["line"].unique()):
        (x, observed, *band), colour = numbers[table["line"] == name].T, style.colour(number)
        if model and named:
            ax.vlines(x, *band[1:], color=colour, alpha=0.3, linewidth=4)
            ax.plot(x, band[0], "_", color=colour)
        elif model and x.size:
            curved = first["y_label"] == "P(1)" and first["x_label"] == "stimulus"
            grid, mean, lower, upper = _smooth(x, band) if curved else [x, *band]
            style.band(ax, grid, mean, lower, upper, colour, linewidth=1.2)
        if data:
            key = style.label(name) or None
            ax.plot(x, observed, "o", color=colour, label=key, ms=5, mec="w", mew=0.5, zorder=3)
    if data:
        _annotate(ax, first)
    return ax


def _annotate(ax: Axes, labels: pd.Series) -> None:
    if "bias" in labels["y_label"] or "change" in labels["y_label"]:
        ax.axhline(0, color=style.GREY, linewidth=0.6)
    if labels["x_label"] == "trials since a switch":
        ax.axvline(0.5, color=style.GREY, linewidth=0.6)
    ax.set(xlabel=style.label(labels["x_label"]), ylabel=labels["y_label"], gid=labels["by"])


def legend_look(ax: Axes) -> dict[str, Any]:
    """The legend of axes that `draw_view` drew on."""
    title = style.label(ax.get_gid() or "") or None
    place = "upper left" if ax.get_xlabel() == "stimulus" else "best"
    look = {"title_fontsize": 8, "fontsize": 8, "handletextpad": 0.1, "labelspacing": 0.2}
    return look | {"title": title, "loc": place, "alignment": "left"}


def _smooth(x: np.ndarray, curves: list[np.ndarray]) -> list[np.ndarray]:
    """Curves that are straight between the points on a probit scale, as psychometric ones are."""
    grid = np.union1d(x, np.linspace(x.min(), x.max(), 80))
    return [grid, *(ndtr(np.interp(grid, x, ndtri(np.clip(y, 1e-3, 1 - 1e-3)))) for y in curves)]

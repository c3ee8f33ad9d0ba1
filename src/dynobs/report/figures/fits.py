"""Figures of any fit: posteriors, traces, beliefs, estimates, and data against model."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.errors import unknown
from dynobs.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dynobs.inference import Fit


def _column(table: pd.DataFrame, name: str, kind: str) -> pd.Series:
    if name not in table:
        raise unknown(kind, name, table.columns)
    return table[name]


def plot_posterior(
    fit: Fit, parameter: str, subject: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """A histogram of one subject's draws or bootstrap replicates, with the estimate."""
    ax, draws = style.axes(ax), _column(fit.draws(subject), parameter, "parameter")
    ax.hist(draws, bins=40, density=True, color=style.colour(0))
    ax.axvline(fit.params(subject)[parameter], color="black", linewidth=1)
    ax.set(xlabel=style.label(parameter), ylabel="density")
    return ax


def plot_trace(
    fit: Fit, parameter: str, subject: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """Each chain's kept draws, in order."""
    ax, draws = style.axes(ax), _column(fit.draws(subject), parameter, "parameter")
    for number, (_, chain) in enumerate(draws.groupby(level="chain")):
        ax.plot(chain.to_numpy(), color=style.colour(number), linewidth=0.6, alpha=0.7)
    ax.set(xlabel="draw", ylabel=style.label(parameter))
    return ax


def plot_beliefs(
    beliefs: pd.DataFrame, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Columns of `beliefs` (by default the first) along the rows that you pass in."""
    ax = style.axes(ax)
    for number, name in enumerate(names or beliefs.columns[:1]):
        values = _column(beliefs, name, "belief").to_numpy(float)
        rows = np.flatnonzero(~np.isnan(values))
        ax.plot(rows + 1, values[rows], color=style.colour(number), label=style.label(name))
    ax.set(xlabel="row", ylabel="belief")
    style.legend(ax)
    return ax


def plot_parameter(
    summary: pd.DataFrame,
    parameter: str,
    ax: Axes | None = None,
    *,
    models: Sequence[str] | None = None,
    legend: bool = True,
) -> Axes:
    """The subjects' estimates and intervals from `fit.summary()`, side by side for each model."""
    ax, rows = style.axes(ax), summary[summary["parameter"] == parameter]
    if rows.empty:
        raise unknown("parameter", parameter, summary["parameter"].unique())
    order, groups = list(models or summary["model"].unique()), rows.groupby("model", sort=False)
    for place, (model, own) in enumerate(groups):
        own = own.sort_values("estimate")
        x = place + 0.8 * (np.arange(len(own)) + 0.5) / len(own)
        colour = style.colour(order.index(str(model)))
        ax.vlines(x, own["lower"], own["upper"], color=colour, alpha=0.4, linewidth=1.2)
        ax.plot(x, own["estimate"], "o", color=colour, markersize=3, label=style.label(model))
    if (
        rows["lower"].min() > 0
        and rows["upper"].max() > 50 * rows["lower"].min()
        and rows["upper"].max() > 1
    ):
        ax.set_yscale("log")
    ax.set(xticks=[], xlabel="subjects")
    if legend and len(order) > 1:
        style.legend(ax, fontsize=8)
    return ax


def plot_agreement(view: pd.DataFrame, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """One view of `studies.data_against_model`: the data as points, and each model as a line."""
    ax = style.axes(ax)
    (_, data), *models = view.groupby("source", sort=False)
    for number, (model, rows) in enumerate(models):
        colour, dashes = style.colour(number), style.dashes(number)
        ax.plot(rows["x"], rows["mean"], dashes, color=colour, label=style.label(model))
    ax.errorbar(
        data["x"], data["mean"], data["sem"], fmt="o", color="black", markersize=3.5, label="data"
    )
    ax.set(xlabel=view["x_label"].iloc[0], ylabel=view["y_label"].iloc[0])
    if legend:
        style.legend(ax, fontsize=8)
    return ax

"""Figures of any fit: posteriors, traces, beliefs and estimates."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.inference.criticism.per_trial import estimate_and_draws, with_intervals
from dynobs.report import style
from dynobs.trials import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dynobs.inference import Fit

USUAL_BELIEFS = ("p_positive", "visual_variance")


def _column(table: pd.DataFrame, name: str, kind: str) -> pd.Series:
    if name not in table:
        raise unknown(kind, name, table.columns)
    return table[name]


def plot_posterior(
    fit: Fit, parameter: str, subject: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """A histogram of one subject's draws or bootstrap replicates, with the estimate.

    Parameters
    ----------
    fit
        A fit with posterior draws or bootstrap replicates.
    parameter
        The parameter's name.
    subject
        The subject's name. It can be left out if the fit has only one.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_posterior(fit, "hazard", subject=1)
    """
    ax, draws = style.axes(ax), _column(fit.draws(subject), parameter, "parameter")
    ax.hist(draws.dropna(), bins=40, density=True, color=style.colour(0))
    ax.axvline(fit.params(subject)[parameter], color="black", linewidth=1)
    ax.set(xlabel=style.label(parameter), ylabel="density")
    return ax


def plot_trace(
    fit: Fit, parameter: str, subject: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """Each chain's kept draws, in order.

    Parameters
    ----------
    fit
        A fit by MCMC.
    parameter
        The parameter's name.
    subject
        The subject's name. It can be left out if the fit has only one.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_trace(fit, "hazard", subject=1)
    """
    ax, draws = style.axes(ax), _column(fit.draws(subject), parameter, "parameter")
    for number, (_, chain) in enumerate(draws.groupby(level="chain")):
        ax.plot(chain.to_numpy(), color=style.colour(number), linewidth=0.6, alpha=0.7)
    ax.set(xlabel="draw", ylabel=style.label(parameter))
    return ax


def plot_corner(
    fit: Fit, subject: Hashable | None = None, parameters: Sequence[str] | None = None
) -> np.ndarray:
    """One subject's draws of each pair of parameters.

    Parameters
    ----------
    fit
        A fit with posterior draws or bootstrap replicates.
    subject
        The subject's name. It can be left out if the fit has only one.
    parameters
        Their names. By default, the first eight.

    Returns
    -------
    ndarray
        A square array of axes, with each parameter's histogram on the diagonal.

    Examples
    --------
    >>> figures.plot_corner(fit, subject=1)[0, 0].figure.savefig("corner.pdf")
    """
    draws = fit.draws(subject)
    shown = [_column(draws, name, "parameter") for name in parameters or draws.columns[:8]]
    if not (n := len(shown)):
        raise InputError("This fit has no free parameters.")
    size = 1 + 1.4 * n
    _, grid = style.subplots(n, n, size, size, sharex="col", squeeze=False)
    for (row, column), ax in np.ndenumerate(grid):
        if row == column:
            ax.hist(shown[row].dropna(), bins=30, histtype="stepfilled")
        elif row > column:
            step = -(-len(draws) // 1000)
            ax.plot(shown[column].iloc[::step], shown[row].iloc[::step], ".", ms=2, alpha=0.3)
        ax.set(visible=row >= column, xlabel=style.label(shown[column].name) * (row == n - 1))
        if column == 0 and row:
            ax.set_ylabel(style.label(shown[row].name))
        else:
            ax.set_yticks([])
    return grid


def plot_beliefs(
    fit: Fit | pd.DataFrame,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
    *,
    subject: Hashable | None = None,
    rows: slice = slice(None),
    level: float = 0.95,
    draws: int = 100,
) -> Axes:
    """A subject's beliefs over trials, with their intervals.

    Parameters
    ----------
    fit
        A fit; or a table from `beliefs()`, which is drawn as it is.
    names
        The beliefs. By default, all drifting weights, or else the one that a learner drives.
    subject, rows
        Whose beliefs, and which of their rows.
    level, draws
        The intervals' level, and the number of posterior draws behind them.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_beliefs(fit, ["p_positive"], subject=1, rows=slice(300))
    """
    ax, table, driven = style.axes(ax), fit, []
    if not isinstance(fit, pd.DataFrame):
        driven = [name for learner in fit.model.learners for name in learner.drives]
        subject = fit._find(subject)
        sets = estimate_and_draws(fit, subject, draws)
        table = with_intervals(fit.likelihood(subject).beliefs, *sets, level)
    assert isinstance(table, pd.DataFrame)
    table = table.reset_index(drop=True).iloc[rows]
    if not (names := names or _main_beliefs(table, driven)):
        raise InputError("This model has no beliefs.")
    for number, name in enumerate(names):
        known = table[_column(table, name, "belief").notna()]
        lower, upper = (known.get(f"{name}_{end}", known[name]) for end in ("lower", "upper"))
        colour, key = style.colour(number), style.label(name)
        style.band(ax, known.index + 1, known[name], lower, upper, colour, key, linewidth=1)
    ax.set(xlabel="row", ylabel=style.label(names[0]) if len(names) == 1 else "value")
    if len(names) > 1:
        ax.margins(y=0.2)  # room for the legend
        style.legend(ax, loc="upper center", ncols=min(len(names), 5), fontsize=8)
    return ax


def _main_beliefs(table: pd.DataFrame, driven: list[str]) -> list[str]:
    """The paths of drifting weights, or else the one belief that says most."""
    paths = [name for name in table if f"{name}_sd" in table]
    return paths or [name for name in (*driven, *USUAL_BELIEFS, *table) if name in table][:1]


def plot_parameter(
    fit: Fit | Sequence[Fit],
    parameter: str,
    ax: Axes | None = None,
    *,
    by: str | None = None,
    level: float = 0.95,
) -> Axes:
    """Each subject's estimate and interval, above their name.

    Parameters
    ----------
    fit
        A fit, or several to show side by side. A pooled fit adds the population's median.
    parameter
        A name. If it has levels, such as `sigma[low]`, a line joins each subject's conditions.
    by
        A column that puts the subjects into groups. By default, a pooled fit's `groups`.
    ax
        The axes to draw on. By default, new ones.
    level
        The share of probability that the intervals hold.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_parameter([fit, rival], "sigma")
    """
    ax, fits = style.axes(ax), list(fit) if isinstance(fit, Sequence) else [fit]
    summary = pd.concat([each.summary(level).assign(fit=n) for n, each in enumerate(fits)])
    names = summary["parameter"]
    rows = summary[(names == parameter) | names.str.startswith(f"{parameter}[")]
    if rows.empty:
        raise unknown("parameter", parameter, names.unique())
    groups, subjects = _groups(fits[0], by or fits[0].settings.groups), rows["subject"].map(text)
    order = sorted(subjects.unique(), key=lambda subject: groups.get(subject, ""))
    series = rows.groupby(["fit", "parameter"], sort=False).ngroup().to_numpy()
    shift = 0.6 * ((series + 0.5) / (series.max() + 1) - 0.5)
    rows = rows.assign(subject=subjects, x=subjects.map(order.index) + shift)
    paired = bool(series.max() >= rows["fit"].nunique())
    for _, own in rows.groupby(["fit", "subject"]) if paired else ():
        ax.plot(own["x"], own["estimate"], color=style.GREY, linewidth=0.6)
    for number, own in rows.groupby(series):
        index, name = own[["fit", "parameter"]].iloc[0]
        colour = style.colour(number if paired else index)
        words = [fits[index].label] * (len(fits) > 1) + [name[len(parameter) + 1 : -1]] * paired
        key = style.label(", ".join(filter(None, words))) or None
        ax.vlines(own["x"], own["lower"], own["upper"], color=colour, alpha=0.45, linewidth=1.2)
        ax.plot(own["x"], own["estimate"], "o", color=colour, markersize=3, label=key)
        _add_population(ax, fits[index], name, own, colour, level)
    if rows["lower"].min() > 0 and rows["upper"].max() > max(1, 50 * rows["lower"].min()):
        ax.set_yscale("log")
    _name_subjects(ax, order, groups)
    ax.set_ylabel(style.label(parameter))
    style.legend(ax, fontsize=7, handletextpad=0.1)
    return ax


def _name_subjects(ax: Axes, subjects: list[str], groups: dict[str, str]) -> None:
    style.name_ticks(ax, subjects)
    ax.set_xlabel("subject")
    places = pd.Series(range(len(subjects)), [groups.get(subject) for subject in subjects])
    for group, own in places.groupby(level=0):
        ax.axvline(own.min() - 0.5, color=style.GREY, linewidth=0.6, linestyle=":")
        above = ax.get_xaxis_transform()
        ax.text(own.mean(), 1.01, style.label(group), fontsize=8, ha="center", transform=above)


def _groups(fit: Fit, column: str | None) -> dict[str, str]:
    if column is None:
        return {}
    cells = _column(fit._trials, column, "column")
    if any(cells.iloc[rows].nunique(dropna=False) > 1 for rows in fit.rows.values()):
        raise InputError(f"{column!r} changes within a subject, so it cannot put them into groups.")
    return {text(subject): text(cells.iloc[rows[0]]) for subject, rows in fit.rows.items()}


def _add_population(
    ax: Axes, fit: Fit, name: str, subjects: pd.DataFrame, colour: str, level: float
) -> None:
    """The population's median and its interval, behind the subjects of each group."""
    if fit.population is None:
        return
    table, groups = fit.population_summary(level), _groups(fit, fit.settings.groups)
    medians = table[(table["parameter"] == name) & (table["quantity"] == "median")]
    for row in medians.to_dict("records"):
        own = subjects["subject"].map(groups) == text(row["group"]) if groups else slice(None)
        span = subjects["x"][own].agg(["min", "max"]) + np.array([-0.4, 0.4])
        median, lower, upper = ([row[column]] * 2 for column in ("estimate", "lower", "upper"))
        style.band(ax, span, median, lower, upper, colour, linewidth=0.8)

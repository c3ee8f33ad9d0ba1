"""The aligned bias, and estimates across conditions (Charlton et al. 2023, Figures 3C to 6)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dynobs.report import style
from dynobs.report.figures.contexts import split
from dynobs.trials import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_aligned_bias(
    biases: pd.DataFrame,
    by: str | None = "contrast",
    static: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """`aligned_bias` against `trials_since_switch`, with a line for each level of `by`.

    Columns `lower` and `upper` add a band, and `true` a dotted line. `static` is drawn in thin
    lines: in the colour of its level of `by`, or in black if it has no such column.

    Parameters
    ----------
    biases
        A table from `charlton.aligned_bias`, for one subject.
    by
        The column whose levels each get a line.
    static
        The same table for a static model.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_aligned_bias(charlton.aligned_bias(fit).query("subject == 1"))
    """
    ax = style.axes(ax)
    for index, (name, part) in enumerate(split(biases, by)):
        age, bias, colour = part["trials_since_switch"], part["aligned_bias"], style.colour(index)
        lower, upper = part.get("lower", bias), part.get("upper", bias)
        style.band(ax, age, bias, lower, upper, colour, name, linestyle=style.dashes(index))
        if "true" in part:
            ax.plot(age, part["true"], ":", color="black", linewidth=1)
    for index, (name, part) in enumerate([] if static is None else split(static, by)):
        colour, label = style.colour(index) if name else "black", f"{name or ''} static".strip()
        ax.plot(
            part["trials_since_switch"], part["aligned_bias"], color=colour, lw=0.8, label=label
        )
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    ax.set(xlabel="Trials since a switch", ylabel="Aligned bias")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if static is not None:  # room for the longer legend
        ax.set_ylim(top=1.35 * biases["aligned_bias"].max())
    style.legend(ax, **({} if static is None else {"ncols": 2, "loc": "upper left"}))
    return ax


def plot_bias_by_previous_run(biases: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """`aligned_bias` as a colour, by `trials_since_switch` and `previous_run`; blue is negative.

    Parameters
    ----------
    biases
        A simulation's `aligned_bias(by_previous_run=True)`, for one contrast.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> run = charlton.simulate_ideal(10_000, sigma={"low": 5}, seed=1)
    >>> figures.plot_bias_by_previous_run(run.aligned_bias(by_previous_run=True))
    """
    ax = style.axes(ax)
    grid = biases.pivot(index="previous_run", columns="trials_since_switch", values="aligned_bias")
    most = grid.abs().max(axis=None)
    mesh = ax.pcolormesh(grid.columns, grid.index, grid, cmap="RdBu_r", vmin=-most, vmax=most)
    negative = biases[biases["aligned_bias"] < 0]
    ax.plot(negative["trials_since_switch"], negative["previous_run"], "k_", markersize=6)
    ax.figure.colorbar(mesh, ax=ax, label="Aligned bias")
    ax.set(xlabel="Trials since a switch", ylabel="Length of the previous run")
    return ax


def plot_across(
    table: pd.DataFrame, value: str, across: str, order: Sequence[object], ax: Axes | None = None
) -> Axes:
    """A line for each subject through the levels `order` of a column, by `cue_condition`.

    Parameters
    ----------
    table
        A row for each subject and level.
    value
        The column to draw.
    across
        The column of the levels.
    order
        The levels, from left to right.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_across(charlton.normalised_bias(rival), "sigma", "contrast", ["low", "high"])
    """
    ax, names = style.axes(ax), [text(each) for each in order]
    for index, (name, part) in enumerate(split(table, "cue_condition")):
        lines = _wide(part, value, across).reindex(columns=names).T.to_numpy()
        drawn = ax.plot(
            lines, style.marker(index) + "-", color=style.colour(index), lw=1, markersize=4
        )
        drawn[0].set_label(name)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    ax.set_xticks(range(len(names)), map(style.label, names))
    ax.set(xlim=(-0.4, len(names) - 0.6), ylabel=_words(value))
    style.legend(ax)
    return ax


def plot_against(
    table: pd.DataFrame, value: str, across: str, pair: Sequence[object], ax: Axes | None = None
) -> Axes:
    """Each subject's `value` at the second level of `pair` against the first, with any bars.

    Parameters
    ----------
    table
        A row for each subject and level.
    value
        The column to draw.
    across
        The column of the levels.
    pair
        The levels on the x axis and on the y axis.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_against(charlton.normalised_bias(rival), "sigma", "contrast", ["low", "high"])
    """
    ax, names = style.axes(ax), [text(each) for each in pair]
    prefix = f"{value}_" if f"{value}_lower" in table else ""
    for index, (name, part) in enumerate(split(table, "cue_condition")):
        (x, y), (left, bottom), (right, top) = (
            _wide(part, column if column in part else value, across).reindex(columns=names).T.values
            for column in (value, f"{prefix}lower", f"{prefix}upper")
        )
        ax.scatter(x, y, s=18, color=style.colour(index), marker=style.marker(index), label=name)
        ax.hlines(y, left, right, color=style.colour(index), linewidth=0.8)
        ax.vlines(x, bottom, top, color=style.colour(index), linewidth=0.8)
    ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(ends, ends, color=style.GREY, linewidth=0.8)
    x_name, y_name = (
        f"{_words(value)}, {across.replace('_', ' ')} {style.label(n)}" for n in names
    )
    ax.set(xlabel=x_name, ylabel=y_name, xlim=ends, ylim=ends)
    ax.locator_params(nbins=5)
    style.legend(ax)
    return ax


def plot_estimates(table: pd.DataFrame, value: str = "estimate", ax: Axes | None = None) -> Axes:
    """Each subject's `value` with its interval, by `cue_condition`; `true_VALUE` is a dash.

    Parameters
    ----------
    table
        A row for each subject.
    value
        The column to draw.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_estimates(charlton.assumed_dynamics(fit), "hazard")
    """
    ax, subjects = style.axes(ax), pd.Index(table["subject"].unique())
    prefix = f"{value}_" if f"{value}_lower" in table else ""
    for index, (name, part) in enumerate(split(table, "cue_condition")):
        places, colour = subjects.get_indexer(part["subject"]), style.colour(index)
        ax.scatter(places, part[value], s=18, color=colour, marker=style.marker(index), label=name)
        ax.vlines(places, part[f"{prefix}lower"], part[f"{prefix}upper"], color=colour, linewidth=1)
    if f"true_{value}" in table:
        places = subjects.get_indexer(table["subject"])
        ax.scatter(places, table[f"true_{value}"], s=120, color="black", marker="_", label="true")
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    style.name_ticks(ax, subjects)
    ax.set(xlabel="Subject", ylabel=_words(value), ymargin=0.22)
    style.legend(ax, ncols=2, loc="upper center")
    return ax


def plot_recovered_weights(weights: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Estimates (`median`, `lower`, `upper`) against their `true` values, by `parameter`.

    Parameters
    ----------
    weights
        A table with those five columns.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> row = {"parameter": "w", "true": 1, "median": 0.9, "lower": 0.7, "upper": 1.2}
    >>> figures.plot_recovered_weights(pd.DataFrame([row]))
    """
    ax = style.axes(ax)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
    for index, (name, part) in enumerate(split(weights, "parameter")):
        colour = style.colour(index)
        ax.scatter(
            part["true"], part["median"], s=18, color=colour, marker=style.marker(index), label=name
        )
        ax.vlines(part["true"], part["lower"], part["upper"], color=colour, linewidth=1)
    ax.set(xlabel="True weight", ylabel="Estimated weight")
    style.legend(ax)
    return ax


def _wide(table: pd.DataFrame, value: str, across: str) -> pd.DataFrame:
    named = table.assign(subject=table["subject"].map(text), **{across: table[across].map(text)})
    return named.pivot(index="subject", columns=across, values=value)


def _words(column: str) -> str:
    return column.replace("_", " ").capitalize()

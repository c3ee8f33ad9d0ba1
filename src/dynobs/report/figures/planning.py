"""Figures of model comparison and of simulation studies: recovery, power and designs' scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDE = 30  # a ratio of largest to smallest, past which an axis is logarithmic


def plot_recovery(estimates: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One parameter's `estimate` against its `true` value; a histogram if that never varies.

    Parameters
    ----------
    estimates
        One parameter's rows of the table `estimates` from `studies.recover`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> study = dynobs.studies.recover("sdt", trials, {"bias": (-2, 2)}, 5, figures=False)
    >>> figures.plot_recovery(study.tables["estimates"].query("parameter == 'bias'"))
    """
    ax, true, found = style.axes(ax), estimates["true"], estimates["estimate"]
    low, high = min(true.min(), found.min()), max(true.max(), found.max())
    wide = low > 0 and high > _WIDE * low and high > 1
    if true.nunique() == 1:
        edges = (np.geomspace if wide else np.linspace)(low, high, 21)
        ax.hist(found, edges.tolist() if high > low else 1, color=style.colour(0))
        ax.axvline(true.iloc[0], color="black", linestyle="--", linewidth=1)
        ax.set(xlabel="recovered", ylabel="subjects", xscale="log" if wide else "linear")
        return ax
    ends = np.linspace(true.min(), true.max(), 50)
    ax.plot(ends, ends, color="black", linestyle="--", linewidth=1)
    missed = estimates["covered"].eq(False)  # not where there is no interval
    for chosen, marker, colour in ((~missed, "o", 0), (missed, "x", 1)):
        ax.scatter(true[chosen], found[chosen], 14, style.colour(colour), marker=marker, alpha=0.7)
    ax.set(xlabel="true", ylabel="recovered", yscale="log" if wide else "linear")
    return ax


def plot_exceedance_matrix(probabilities: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Probabilities as coloured, numbered cells: say, a row a pair of models, a column a study.

    Parameters
    ----------
    probabilities
        Numbers from 0 to 1. The table's labels become those of the axes.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_exceedance_matrix(pd.DataFrame({"study 1": [0.9, 0.2]}, ["a > b", "a > c"]))
    """
    ax, values = style.axes(ax), probabilities.to_numpy(float)
    ax.imshow(values, cmap="PuOr", vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if abs(value - 0.5) > 0.3 else "black"
        number = "" if np.isnan(value) else f"{value:.2f}"
        ax.text(column, row, number, ha="center", va="center", color=colour)
    ax.set_xticks(range(values.shape[1]), [style.label(name) for name in probabilities.columns])
    ax.set_yticks(range(values.shape[0]), [style.label(name) for name in probabilities.index])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def plot_confusion(confusion: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The `share` of each `model`'s subjects for whom each model is `chosen`.

    Parameters
    ----------
    confusion
        The table `confusion` from `studies.recover`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> study = dynobs.studies.recover(["sdt", "static-glm"], trials)  # doctest: +SKIP
    >>> figures.plot_confusion(study.tables["confusion"])  # doctest: +SKIP
    """
    labels = confusion["model"].unique()
    shares = confusion.pivot(index="model", columns="chosen", values="share").loc[labels, labels]
    ax = plot_exceedance_matrix(shares, ax)
    ax.images[0].set_cmap("Blues")
    for number, share in zip(ax.texts, shares.to_numpy().ravel(), strict=True):
        number.set_color("white" if share > 0.55 else "black")
    for tick in ax.get_xticklabels():
        tick.set(rotation=20, horizontalalignment="right", rotation_mode="anchor")
    ax.set(xlabel="chosen", ylabel="simulated")
    return ax


def plot_against_subjects(
    table: pd.DataFrame, value: str = "power", by: str = "trials", ax: Axes | None = None
) -> Axes:
    """A column against `subjects`, with two standard errors each way and a line for each `by`.

    Parameters
    ----------
    table
        The table `power` or `precision` from `studies.power`.
    value
        The column to draw.
    by
        The column whose levels each get a line.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> plan = dynobs.studies.power(["sdt", "static-glm"], "context-test")  # doctest: +SKIP
    >>> figures.plot_against_subjects(plan.tables["power"])  # doctest: +SKIP
    """
    ax, ceiling = style.axes(ax), 1 if value == "power" else None
    for index, (level, rows) in enumerate(table.groupby(by, sort=False)):
        mean, half_width = rows[value], 2 * rows[f"{value}_se"]
        low, high = ((mean + side * half_width).clip(0, ceiling) for side in (-1, 1))
        name = style.label(f"{level} trials" if by == "trials" else level)
        style.band(ax, rows["subjects"], mean, low, high, style.colour(index), name, marker="o")
    sizes = table["subjects"].unique()
    ax.set(xscale="log", xlabel="subjects", ylabel=value.replace("_", " "))
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    ax.set_ylim(-0.03 if ceiling else 0, 1.03 if ceiling else None)
    style.legend(ax)
    return ax


def plot_design_scores(designs: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A bar for each `candidate`'s `score`, with two standard errors. The baseline is grey.

    Parameters
    ----------
    designs
        The table `designs` from `studies.search_design`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> rivals = ["exponential-learner", "bayesian-learner"]
    >>> found = dynobs.studies.search_design(rivals, "jumps", {"jump": [4, 8]})  # doctest: +SKIP
    >>> figures.plot_design_scores(found.tables["designs"])  # doctest: +SKIP
    """
    ax, places = style.axes(ax), np.arange(len(designs))
    colours = [style.GREY if usual else style.colour(0) for usual in designs["baseline"]]
    ax.barh(places, designs["score"], color=colours, xerr=2 * designs["score_se"].fillna(0))
    names = [", ".join(map(style.label, name.split(", "))) for name in designs["candidate"]]
    ax.set_yticks(places, names)
    ax.invert_yaxis()
    ax.set_xlabel("expected log-likelihood difference, a subject")
    return ax

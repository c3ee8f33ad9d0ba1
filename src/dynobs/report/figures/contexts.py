"""The context task, and the choices made in it (Charlton et al. 2023, Figures 2, 3B and 4)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.report import style
from dynobs.trials import labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def split(table: pd.DataFrame, column: str | None) -> list[tuple[str | None, pd.DataFrame]]:
    """The rows of each level of a column, ascending; all rows, unnamed, if it is absent."""
    if column is None or column not in table:
        return [(None, table)]
    codes, names = labels(table, column)
    return [(style.label(name), table[codes == index]) for index, name in enumerate(names)]


def plot_stimulus_distributions(choices: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each context's share of trials at each stimulus, from a table with `n_trials`.

    Parameters
    ----------
    choices
        A table from `analysis.choice_proportions`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_stimulus_distributions(analysis.choice_proportions(trials))
    """
    ax = style.axes(ax)
    for index, (name, part) in enumerate(split(choices, "context")):
        counts = part.groupby("stimulus")["n_trials"].sum()
        ax.plot(counts / counts.sum(), marker=style.marker(index), markersize=4, label=name)
    ax.set(xlabel="Stimulus", ylabel="Share of trials", ylim=(0, None))
    style.legend(ax, title="Context", ncols=3, loc="lower center")
    return ax


def plot_switch_distribution(switches: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The share of trials at each number of trials since a switch.

    Parameters
    ----------
    switches
        A table from `analysis.switch_distribution`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_switch_distribution(analysis.switch_distribution(trials))
    """
    ax = style.axes(ax)
    for name, part in split(switches, "phase"):
        mean = f"mean {part['trials_since_switch'] @ part['share']:.3g}"
        label = f"{name}, {mean}" if name else mean
        ax.plot(part["trials_since_switch"], part["share"], drawstyle="steps-mid", label=label)
    ax.set(xlabel="Trials since a switch", ylabel="Share of trials", yscale="log")
    style.legend(ax)
    return ax


def plot_trial_counts(task: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each subject's responses in each phase, from a `task_statistics` table.

    Parameters
    ----------
    task
        A table from `analysis.task_statistics`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_trial_counts(analysis.task_statistics(trials))
    """
    ax, subjects = style.axes(ax), pd.Index(task["subject"].unique())
    below = np.zeros(len(subjects))
    for name, part in split(task, "phase"):
        places = subjects.get_indexer(part["subject"])
        ax.bar(places, part["n_responses"], bottom=below[places], label=name)
        below[places] += part["n_responses"]
    style.name_ticks(ax, subjects)
    ax.set(xlabel="Subject", ylabel="Responses", ylim=(0, 1.25 * below.max() + 1))
    style.legend(ax, ncols=2, loc="upper center")
    return ax


def plot_accuracies(accuracies: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A bar for the accuracy of each variant of the ideal observer.

    Parameters
    ----------
    accuracies
        A table from `charlton.variant_accuracies`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_accuracies(charlton.variant_accuracies(10_000, seed=1))
    """
    ax = style.axes(ax)
    names = {1: "1\nNoise", 2: "2\n+ cue", 3: "3\n+ contrast", 4: "4\n+ hazard"}
    bars = ax.bar(accuracies["variant"].map(names), 100 * accuracies["accuracy"])
    ax.bar_label(bars, fmt="%.1f", fontsize=9)
    ax.set(xlabel="What the observer knows", ylabel="Correct (%)")
    ax.set_ylim(50, 100 * accuracies["accuracy"].max() + 3)
    return ax


def plot_context_curves(
    curves: pd.DataFrame, choices: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """`p_positive` against `stimulus` by `context`: lines for `curves`, and marks for `choices`.

    Parameters
    ----------
    curves, choices
        Tables with those three columns, such as `analysis.choice_proportions` gives.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> run = charlton.simulate_ideal(10_000, sigma={"low": 5}, seed=1)
    >>> figures.plot_context_curves(run.psychometric())
    """
    ax = style.axes(ax)
    marks = dict(split(choices, "context")) if choices is not None else {}
    for index, (name, part) in enumerate(split(curves, "context")):
        line = part.sort_values("stimulus")
        ax.plot(line["stimulus"], line["p_positive"], color=style.colour(index), label=name)
        if name in marks:
            seen = marks[name]["stimulus"], marks[name]["p_positive"]
            ax.scatter(*seen, s=16, color=style.colour(index), marker=style.marker(index))
    ax.axhline(0.5, color=style.GREY, linewidth=0.6)
    ax.set(xlabel="Stimulus", ylabel="P(positive)", ylim=(-0.03, 1.03))
    style.legend(ax, title="Context", loc="upper left")
    return ax

"""The visual noise, and what the learners make of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.analysis.cycle import cycle
from dynobs.analysis.sounds import nominal, sounds
from dynobs.analysis.weights import has_jumps, jump_times
from dynobs.errors import InputError
from dynobs.report import style
from dynobs.report.figures.weights import SD, series_colour, series_label
from dynobs.trials import numbers, require, session_starts, subject_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_noise(
    trials: pd.DataFrame,
    beliefs: Mapping[str, pd.DataFrame] | None = None,
    start: float = 0.0,
    seconds: float = 70.0,
    ax: Axes | None = None,
    **folding: float,
) -> Axes:
    """Figures 5A, 6C and 6D: the clouds' SD over a stretch of the table's first session.

    Alone, it is the nominal SD with a dot on each trial. With `beliefs`, it is the SD of the dots
    shown, with a line for each named `model.beliefs(...)`. Jumps are placed by the table's period,
    or by `period` and `origin`.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    beliefs
        Each learner's beliefs about these trials, by its name.
    start, seconds
        Where the stretch starts, and its length, both in seconds.
    ax
        The axes to draw on. By default, new ones.
    **folding
        `period` and `origin`, as in `auditory_weights`.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_noise(clouds, {"learner": learner.beliefs(clouds, params)})
    """
    require(trials, ["time", "auditory", "visual_sd"], "This figure")
    rows = next(iter(subject_rows(trials).values()))
    rows = rows[np.cumsum(session_starts(trials.iloc[rows])) == 1]
    time = numbers(trials.iloc[rows], "time")
    inside = (start <= time - time[0]) & (time - time[0] <= start + seconds)
    if not inside.any():
        raise InputError(f"The first session has no row from {start:g} to {start + seconds:g} s.")
    jumps = _jump_moments(trials, folding) if has_jumps(trials) else np.empty(0)
    time, rows = time[inside], rows[inside]
    shown, ax = trials.iloc[rows], style.axes(ax)
    sd = numbers(shown, "visual_sd" if beliefs else nominal(shown, "visual_sd"))
    jumps = jumps[(time[0] < jumps) & (jumps < time[-1])]
    after = np.searchsorted(time, jumps)  # the rows on either side of a jump give its two ends
    places, ends = after.repeat(2), sd[np.column_stack([after - 1, after]).ravel()]
    course = np.insert(time, places, jumps.repeat(2)), np.insert(sd, places, ends)
    ax.plot(*course, color=style.GREY, linewidth=3, alpha=0.5, label="cloud")
    for index, (name, table) in enumerate((beliefs or {}).items()):
        estimate = np.sqrt(table["visual_variance"].iloc[rows])
        colour, label = series_colour(name, index), series_label(name)
        ax.plot(time, estimate, color=colour, label=label, drawstyle="steps-post", linewidth=1.2)
    if not beliefs:
        heard = shown["auditory"].notna().to_numpy()
        ax.plot(time[heard], sd[heard], "k.", markersize=4, label="trial")
    ax.set(xlabel="Time (s)", ylabel=SD, ylim=(0, 1.25 * sd.max()))
    style.legend(ax, ncols=4, loc="upper center", fontsize=8, columnspacing=1)
    return ax


def _jump_moments(trials: pd.DataFrame, folding: Mapping[str, float]) -> np.ndarray:
    """The times at which the SD jumps in the first session."""
    rows = sounds(trials)
    starts, first = rows.time - cycle(rows, **folding).elapsed, rows.sessions()[0]
    return np.unique(np.round([(starts + at)[first] for at in jump_times(rows)], 3))


def plot_spectrum(spectrum: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The amplitudes of `noise_spectrum`.

    Parameters
    ----------
    spectrum
        A table from `analysis.noise_spectrum`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_spectrum(analysis.noise_spectrum(clouds))
    """
    require(spectrum, ["frequency", "amplitude"], "This figure")
    ax = style.axes(ax)
    ax.vlines(spectrum["frequency"], 0, spectrum["amplitude"], color=style.GREY)
    ax.plot(spectrum["frequency"], spectrum["amplitude"], "k.", clip_on=False)
    ax.set(
        xlabel="Frequency (Hz)", ylabel="Amplitude of the SD (°)", xlim=(0, None), ylim=(0, None)
    )
    return ax


def plot_noise_posteriors(posteriors: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Appendix 2, figure 3: the densities of `grid_posteriors`, side by side for each row.

    Parameters
    ----------
    posteriors
        A table from `beierholm.grid_posteriors`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_noise_posteriors(beierholm.grid_posteriors(clouds, params, rows=3))
    """
    lines = {
        "current_cloud": ("current cloud alone", style.GREY, "-"),
        "exact": ("exact, on a grid", style.colour(4), "-"),
        "variational": ("variational", style.colour(0), "--"),
    }
    require(posteriors, ["row", "sd", *lines], "This figure")
    ax = style.axes(ax)
    tallest = posteriors[list(lines)].max(axis=None)
    for place, (_, rows) in enumerate(posteriors.groupby("row", sort=False), start=1):
        for column, (name, colour, dashes) in lines.items():
            seen = rows[rows[column] > 0.003 * tallest]
            width = 0.85 * seen[column] / tallest
            ax.plot(
                place + width, seen["sd"], dashes, color=colour, label=name if place == 1 else None
            )
    ax.set(xlabel="Cloud, each with its density to the right", ylabel=SD, yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "235" else "")
    style.legend(ax, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax

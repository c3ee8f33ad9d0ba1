"""Auditory weights through the period and round the jumps (Beierholm et al., Figures 2 to 6)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from dynobs.errors import unknown
from dynobs.report import style
from dynobs.trials import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WEIGHT, SD = "Relative auditory weight", "SD of the cloud (°)"
SUBJECTS = "subjects"  # the `model` of rows that come from the responses themselves
_FIXED_COLOURS = {
    "bayesian-learner": style.COLOURS[0],
    "instantaneous-learner": style.COLOURS[1],
    "exponential-learner": style.COLOURS[2],
    "log-learner": style.COLOURS[3],
    SUBJECTS: style.COLOURS[6],
}
_SPARE_COLOURS = [style.COLOURS[index] for index in (4, 5, 3)]


def series_label(name: str) -> str:
    return style.label(name.removesuffix("-learner") if name in _FIXED_COLOURS else name)


def series_colour(name: object, index: int) -> str:
    """Each of the paper's learners has one colour in every figure."""
    return _FIXED_COLOURS.get(str(name), _SPARE_COLOURS[index % len(_SPARE_COLOURS)])


def plot_weight_course(weights: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Figure 2: `auditory_weights` (mean ± SEM), with the visual SD dotted on a second axis.

    Parameters
    ----------
    weights
        A table from `analysis.auditory_weights`.
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_weight_course(analysis.auditory_weights(clouds))
    """
    require(weights, ["time", "weight", "visual_sd"], "This figure")
    ax = style.axes(ax)
    noise = ax.twinx()
    for name, colour, rows in _series(weights):
        _mean_line(ax, rows, "weight", colour, name, marker="o", markersize=3, **_steps(weights))
        sd = rows.groupby("time")["visual_sd"].mean()
        noise.plot(sd.index, sd, ":", color=colour if name else style.GREY, **_steps(weights))
    noise.set_ylabel(f"{SD}, dotted", color=style.GREY)
    noise.tick_params(colors=style.GREY, labelsize=9)
    noise.spines["top"].set_visible(False)
    ax.set(xlabel="Time in the period (s)", ylabel=WEIGHT)
    style.legend(ax)
    return ax


def plot_halves(mirrored: pd.DataFrame, value: str = "weight", ax: Axes | None = None) -> Axes:
    """Figures 3 to 6: `mirrored_weights`, the first half solid and the flipped second dashed.

    Each `jump`, or else each `model`, has a colour. With `value="visual_sd"` it draws the noise.

    Parameters
    ----------
    mirrored
        A table from `analysis.mirrored_weights`.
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
    >>> figures.plot_halves(analysis.mirrored_weights(clouds))
    """
    require(mirrored, ["time", "part", value], "This figure")
    ax, line = style.axes(ax), _steps(mirrored)
    for name, colour, rows in _series(mirrored):
        _mean_line(ax, rows[rows["part"] == "first"], value, colour, name, **line)
        _mean_line(ax, rows[rows["part"] == "second"], value, colour, None, linestyle="--", **line)
    ax.plot([], [], "-", color=style.GREY, label="first half")
    ax.plot([], [], "--", color=style.GREY, label="second, flipped")
    ax.set(xlabel="Time in the half period (s)", ylabel=SD if value == "visual_sd" else WEIGHT)
    style.legend(ax, fontsize=8)
    return ax


def plot_jump_weights(weights: pd.DataFrame, direction: str = "up", ax: Axes | None = None) -> Axes:
    """Figure 5, supplement 2A: `jump_weights` (mean ± SEM), with a line for each `model`.

    Parameters
    ----------
    weights
        A table from `analysis.jump_weights`.
    direction
        The jumps to show: "up" or "down".
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> figures.plot_jump_weights(analysis.jump_weights(clouds), "down")
    """
    return _round_the_jump(weights, direction, "weight", WEIGHT, ax)


def plot_jump_errors(errors: pd.DataFrame, direction: str = "up", ax: Axes | None = None) -> Axes:
    """Figure 5, supplement 2B: `jump_errors`, with a line for each `model`.

    Parameters
    ----------
    errors
        A table from `analysis.jump_errors`.
    direction
        The jumps to show: "up" or "down".
    ax
        The axes to draw on. By default, new ones.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> predicted = beierholm.predicted_trials(learner, clouds, params)
    >>> figures.plot_jump_errors(analysis.jump_errors(clouds, predicted))
    """
    return _round_the_jump(errors, direction, "rmse", "RMSE of the weight", ax)


def _round_the_jump(
    table: pd.DataFrame, direction: str, value: str, meaning: str, ax: Axes | None
) -> Axes:
    require(table, ["direction", "time", value], "This figure")
    if direction not in ("up", "down"):
        raise unknown("direction", direction, ("up", "down"))
    ax = style.axes(ax)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for name, colour, rows in _series(table[table["direction"] == direction]):
        _mean_line(ax, rows[rows["time"] < 0], value, colour, name)
        _mean_line(ax, rows[rows["time"] > 0], value, colour, None)
    ax.set(xlabel=f"Time from the {direction}-jump (s)", ylabel=meaning)
    style.legend(ax, fontsize=8)
    return ax


def _steps(weights: pd.DataFrame) -> dict[str, Any]:
    """Jumps lie on the edges of the bins, so a sloping line between bins would misplace them."""
    return {"drawstyle": "steps-mid"} if "jump" in weights else {}


def _series(table: pd.DataFrame) -> Iterator[tuple[str | None, str, pd.DataFrame]]:
    """The label, colour and rows of each line: one for each model and jump that the table has."""
    keys = [key for key in ("model", "jump") if key in table and table[key].nunique() > 1]
    if not keys:
        yield (
            None,
            series_colour(table["model"].iloc[0] if "model" in table else SUBJECTS, 0),
            table,
        )
        return
    for index, (names, rows) in enumerate(table.groupby(keys, sort=False)):
        name = ", ".join(map(str, names))
        yield series_label(name), series_colour(name, index), rows


def _mean_line(
    ax: Axes, rows: pd.DataFrame, value: str, colour: str, label: str | None, **line: Any
) -> None:
    by_time = rows.groupby("time")[value]
    mean, error = by_time.mean(), by_time.sem()
    style.band(ax, mean.index, mean, mean - error, mean + error, colour, label, **line)

"""Colours, axes and labels that all figures share. Nothing here touches pyplot's global state."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dynobs.trials import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#8A8F98"
LONGEST_LABEL = 40


def colour(index: int) -> str:
    """The palette's colours, round and round."""
    return COLOURS[index % len(COLOURS)]


def dashes(index: int) -> str:
    """A style for each line, so that lines which coincide all show."""
    return ("-", "--", ":", "-.")[index % 4]


def marker(index: int) -> str:
    """A shape for each set of points, round and round."""
    return "os^Dv<>"[index % 7]


def subplots(
    rows: int = 1,
    columns: int = 1,
    width: float | None = None,
    height: float | None = None,
    layout: Any = "constrained",
    **options: Any,
) -> tuple[Figure, Any]:
    """A figure and its axes, in the style of the reports. It is not one of pyplot's figures.

    Parameters
    ----------
    rows, columns
        The numbers of panels.
    width, height
        The figure's size in inches. By default, it suits the panels.
    layout, **options
        As in `matplotlib.pyplot.subplots`.

    Returns
    -------
    tuple
        The figure, and its axes as from `matplotlib.pyplot.subplots`.

    Examples
    --------
    >>> figure, (left, right) = style.subplots(1, 2, sharey=True)
    """
    from matplotlib.figure import Figure

    size = (width or min(10.5, 2.0 + 3.6 * columns), height or 0.5 + 2.8 * rows)
    figure = Figure(figsize=size, layout=layout)
    grid = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=COLOURS)
        ax.tick_params(labelsize=9)
    return figure, grid


def grid(n: int, sharey: bool = False, width: float = 3.6) -> tuple[Figure, list[Axes]]:
    """n panels in rows. Their margins are fixed, which draws twice as fast as fitting them."""
    columns = min(n, 4 if sharey else 3)
    rows, gap = -(-n // columns), 0.25 if sharey else 0.85
    wide, high = min(width, (10.9 - gap * (columns - 1)) / columns), 2.2
    width, height = 1 + wide * columns + gap * (columns - 1), (high + 1) * rows
    margins = {"left": 0.85 / width, "right": 1 - 0.15 / width, "wspace": gap / wide}
    margins |= {"bottom": 0.7 / height, "top": 1 - 0.3 / height, "hspace": 1 / high}
    figure, _ = subplots(rows, columns, width, height, None, sharey=sharey, gridspec_kw=margins)
    for ax in figure.axes[n:]:
        ax.remove()
    for number, ax in enumerate(figure.axes):
        ax.locator_params(nbins=5)
        ax.yaxis.label.set_visible(not sharey or number % columns == 0)
    return figure, figure.axes


def axes(ax: Axes | None = None) -> Axes:
    """The given axes, or those of a new figure."""
    return subplots()[1] if ax is None else ax


def label(value: object) -> str:
    """A user's text as matplotlib will print it: never as maths, and never hidden from a legend."""
    words = "".join(char if char.isprintable() else " " for char in text(value))
    if len(words) > LONGEST_LABEL:
        words = f"{words[: LONGEST_LABEL // 2]}…{words[-LONGEST_LABEL // 2 + 1 :]}"
    return (" " if words.startswith("_") else "") + words.replace("$", r"\$")


def title(ax: Axes, words: str) -> None:
    """A panel's title. Its height is given, which spares matplotlib a search for one."""
    ax.set_title(words, fontsize=10, loc="left", y=1)


def legend(ax: Axes, **options: Any) -> None:
    """A small legend with no frame, if anything has a label."""
    if "handles" in options or ax.get_legend_handles_labels()[0]:
        ax.legend(**({"frameon": False, "fontsize": 9} | options))


def mark_simulated(figure: Figure) -> None:
    """Write "Simulated data" in a corner, since an exported image has no banner to say so.

    Parameters
    ----------
    figure
        The figure, which is changed in place.

    Examples
    --------
    >>> style.mark_simulated(figures.plot_predictive(fit).figure)
    """
    figure.supxlabel("Simulated data", x=0.995, ha="right", fontsize=9, style="italic")


def name_ticks(ax: Axes, names: Collection[object]) -> None:
    """Name the places 0, 1, ... of the x axis. Of more than 40, only some get their name."""
    shown = [label(name) for name in names][:: (step := -(-len(names) // 40))]
    crowded = sum(len(name) + 2 for name in shown) > 36
    look: dict[str, Any] = (
        {"rotation": 90, "fontsize": 8 if len(shown) < 20 else 6} if crowded else {}
    )
    ax.set_xticks(range(0, len(names), step), shown, **look)
    ax.set_xlim(-0.6, len(names) - 0.4)


def band(
    ax: Axes,
    x: ArrayLike,
    mean: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    colour: str,
    label: str | None = None,
    **line: Any,
) -> None:
    """A line inside its shaded interval."""
    x, lower, upper = (np.asarray(values, float) for values in (x, lower, upper))
    step: Any = "mid" if line.get("drawstyle") == "steps-mid" else None
    ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0, step=step)
    ax.plot(x, np.asarray(mean, float), color=colour, label=label, **line)

"""Pairwise model comparisons as a matrix (Beierholm et al., Figure 4F)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        ink = "white" if abs(value - 0.5) > 0.3 else "black"
        ax.text(
            column,
            row,
            "" if np.isnan(value) else f"{value:.2f}",
            ha="center",
            va="center",
            color=ink,
        )
    ax.set_xticks(range(values.shape[1]), [style.label(name) for name in probabilities.columns])
    ax.set_yticks(range(values.shape[0]), [style.label(name) for name in probabilities.index])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax

"""What the paper found by simulation, each with the criterion that our result must meet."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dynobs.studies.claims import Claim
from dynobs.studies.judging import listed

Tables = Mapping[str, pd.DataFrame]
_ASSUMED = ["hazard", "cue_concentration"]


def accuracy_claims(tables: Tables) -> Iterator[Claim]:
    by_reading = tables["ideal_accuracy"].set_index("noise_as")
    percent = 100 * by_reading.loc["SD", "accuracy"].to_numpy()
    steps, error = np.diff(percent), 100 * by_reading["se"].max()
    for reading in ("variance", "SD"):
        first = 100 * by_reading.loc[reading, "accuracy"].iloc[0]
        yield Claim(
            f"The least informed observer's accuracy, with the printed noise as {reading}s",
            "61.5%",
            f"{first:.1f}%",
            "within 0.5 points",
            abs(first - 61.5) <= 0.5,
        )
    yield Claim(
        "Each further piece of knowledge raises the accuracy",
        "models 1 < 2 < 3 < 4",
        f"{listed(percent, '.1f')}%",
        "each step above 3 standard errors",
        bool((steps > 3 * error).all()),
    )
    yield Claim(
        "Knowing the cue and the contexts adds about one point",
        "about 1",
        f"{steps[0]:.2f}",
        "from 0.5 to 1.5 points",
        0.5 <= steps[0] <= 1.5,
    )
    yield Claim(
        "Knowing the hazard is as useful as the other knowledge",
        "a like step",
        f"steps of {listed(steps, '.2f')} points",
        "the last step is at least half of the smaller other one",
        steps[2] >= steps[:2].min() / 2,
    )


def bias_claims(tables: Tables) -> Iterator[Claim]:
    low, high = (_curves(tables["ideal_bias"], contrast) for contrast in ("low", "high"))
    yield Claim(
        "The ideal observer's bias is larger at low contrast",
        "Figure 3B",
        f"low/high at S = 10: {_span(low[10] / high[10])}",
        "above 1 for all nine assumptions",
        bool((low[10] > high[10]).all()),
    )
    stable = low[low.index.get_level_values("hazard") < 0.5]
    yield Claim(
        "Its bias grows with the trials since a switch, if it assumes a hazard below 0.5",
        "Figure 3C",
        f"S = 10 less S = 1: {_span(stable[10] - stable[1])}°",
        "a rise at each step from S = 1 to 5, and from 5 to 10, for all six assumptions",
        bool((np.diff(stable[[1, 2, 3, 4, 5, 10]]) > 0).all()),
    )
    level = low[10].unstack()
    yield Claim(
        "It saturates higher for a lower assumed hazard and a more reliable cue",
        "Figure 3C",
        f"at S = 10: {_span(low[10])}°",
        "ordered so along every row and column of the grid",
        _falls(level, axis=0) and _falls(-level, axis=1),
    )
    to_come = ((low[10] - low[3]) / (low[10] - low[1])).unstack()
    yield Claim(
        "It saturates later for a lower assumed hazard and a less reliable cue",
        "Figure 3C",
        f"share of the rise still to come at S = 3: {_span(to_come.stack())}",
        "ordered so along every column, and every row with a hazard below 0.5",
        _falls(to_come, axis=0) and _falls(to_come[to_come.index < 0.5], axis=1),
    )
    yield from _previous_run_claims(tables, low)


def _previous_run_claims(tables: Tables, low: pd.DataFrame) -> Iterator[Claim]:
    table = tables["ideal_bias_by_run"].query("contrast == 'low' and trials_since_switch == 1")
    first = table.pivot(index=_ASSUMED, columns="previous_run", values="aligned_bias")
    yield Claim(
        "A longer previous run weakens the bias after a switch",
        "Figure A of S1",
        f"at S = 1, after a run of 5 less after a run of 1: {_span(first[5] - first[1])}°",
        "below 0 for all nine assumptions",
        bool((first[5] < first[1]).all()),
    )
    lowest = low.min(axis=None), first.loc[:, :5].min(axis=None)
    yield Claim(
        "The aligned bias never turns negative",
        "never",
        f"lowest: {lowest[0]:.3f}° by S, {lowest[1]:.3f}° by S and previous run (up to 5)",
        "both at least 0",
        min(lowest) >= 0,
    )


def control_claims(tables: Tables) -> Iterator[Claim]:
    controls = {
        "static_bias": ("Control: the static observer's bias does not change with S", "Figure 3C"),
        "certain_bias": (
            "An observer who trusts the cue is moved by neither S nor the hazard",
            "Discussion",
        ),
    }
    for name, (claim, source) in controls.items():
        by_cue = tables[name].query("contrast == 'low'").groupby("cue_concentration")
        change = (by_cue["aligned_bias"].max() - by_cue["aligned_bias"].min()).max()
        yield Claim(claim, source, f"range {change:.1g}°", "range below 0.001°", change < 0.001)


def recovery_claims(tables: Tables) -> Iterator[Claim]:
    for name, what in {
        "recovered_weights": "history weights",
        "recovered_bias": "bias curve",
    }.items():
        table = tables[name]
        error = ((table["mean"] - table["true"]).abs() / table["sd"]).max()
        yield Claim(
            f"The GLM recovers the {what} without bias",
            "Figure 6B",
            f"largest error of a mean: {error:.2f} SD",
            "within 0.25 SD of the estimates, for all three observers",
            error <= 0.25,
        )


def _curves(table: pd.DataFrame, contrast: str) -> pd.DataFrame:
    own = table[table["contrast"] == contrast]
    return own.pivot(index=_ASSUMED, columns="trials_since_switch", values="aligned_bias")


def _falls(grid: pd.DataFrame, axis: int) -> bool:
    return bool((np.diff(grid, axis=axis) < 0).all())


def _span(values: pd.Series) -> str:
    return f"{values.min():.2f} to {values.max():.2f}"

"""Relative auditory weights through the period (Beierholm et al. 2020, eq. 1)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dynobs.analysis.cycle import Cycle, cycle
from dynobs.analysis.regression import grouped_mean, grouped_regression
from dynobs.analysis.significance import left_out
from dynobs.analysis.sounds import Sounds, sounds
from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.trials import numbers, previous, require, text

FEWEST_TRIALS = 7  # the smallest cell that the paper estimates a weight in
ON_EDGE = 1e-6  # of a bin's width: absorbs the rounding of times that lie on an edge
_JUMP_NAMES = {2: ["outer", "inner"], 3: ["outer", "middle", "inner"]}


def auditory_weights(
    trials: pd.DataFrame,
    *,
    bins: int | None = None,
    period: float | None = None,
    origin: float | None = None,
    previous_location: bool = False,
) -> pd.DataFrame:
    """Each subject's β_A / (β_A + β_V) in each time bin, from response ~ auditory + visual.

    Bin 0 is centred on the start of the period. There are 20 bins, or 15 for each `jump` position
    if the table has jumps. `previous_location` adds the previous trial's cloud as a regressor.
    A bin that gives no weight keeps its row, with the reason in `note`.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    bins
        The number of time bins in a period.
    period
        The period of the visual noise in seconds. By default, it is found from the table.
    origin
        The time at which a period starts. By default, it is found from the table.
    previous_location
        Whether the previous trial's cloud is a regressor too.

    Returns
    -------
    DataFrame
        A row for each subject and bin, with its `time`, `visual_sd` and `weight`.

    Examples
    --------
    >>> analysis.auditory_weights(clouds, bins=10)
    """
    rows = sounds(trials)
    return binned_weights(rows, cycle(rows, period, origin), bins, previous_location)


def has_jumps(trials: pd.DataFrame) -> bool:
    """Whether the table says when its visual SD jumps."""
    return any(name in trials and trials[name].notna().any() for name in ("up_jump", "down_jump"))


def binned_weights(
    rows: Sounds, folded: Cycle, bins: int | None, previous_location: bool
) -> pd.DataFrame:
    jumps = has_jumps(rows.table)
    bins = whole_number("bins", (15 if jumps else 20) if bins is None else bins, 5, 1000)
    position = folded.elapsed / folded.period * bins
    # A trial on an edge goes the same way in both halves, unless edges are where the SD jumps.
    nudge = np.where(jumps | (position < bins / 2), ON_EDGE, -ON_EDGE)
    factors = {"bin": (np.floor(position + 0.5 + nudge).astype(int) % bins, range(bins))}
    table = cell_weights(
        rows,
        {"jump": _jump_positions(rows, folded)} | factors if jumps else factors,
        previous_location=previous_location,
    )
    table.insert(2 + jumps, "time", table["bin"] * folded.period / bins)
    return table


def cell_weights(
    rows: Sounds,
    factors: Mapping[str, tuple[np.ndarray, Sequence]],
    previous_location: bool = False,
) -> pd.DataFrame:
    """Weights by subject and cell. A factor is each row's code (−1: none) and the levels."""
    require(rows.table, ["response"], "An analysis of auditory weights")
    factors = {"subject": (rows.subject, rows.names), **factors}
    codes, levels = zip(*factors.values(), strict=True)
    shape = [len(each) for each in levels]
    cell = np.asarray(np.ravel_multi_index(codes, shape, mode="clip"))
    size = int(np.prod(shape))
    regressors = {"auditory": rows.auditory, "visual": rows.visual}
    spreads = {"visual_sd": rows.sd}
    if previous_location:
        regressors["previous"] = previous(rows.visual, rows.starts | rows.after_gap)
        spreads["previous_sd"] = previous(rows.sd, rows.starts | rows.after_gap)
    inside = np.min(codes, axis=0) >= 0
    slopes, _, count = grouped_regression(
        cell[inside], size, np.column_stack([*regressors.values()])[inside], rows.response[inside]
    )
    note = _notes(slopes, count)
    slopes[count < FEWEST_TRIALS] = np.nan
    places = np.unravel_index(np.arange(size), shape)
    return pd.DataFrame(
        {name: pd.Index(each)[at] for name, each, at in zip(factors, levels, places, strict=True)}
        | {"n_trials": count}
        | {name: grouped_mean(cell[inside], size, sd[inside]) for name, sd in spreads.items()}
        | {f"beta_{name}": slope for name, slope in zip(regressors, slopes.T, strict=True)}
        | {"weight": slopes[:, 0] / np.where(note == "", slopes[:, :2].sum(axis=1), np.nan)}
        | {"note": note}
    )


def name_gaps(weights: pd.DataFrame, what: str = "Bins with no weight") -> str:
    """A note that names the cells that have no weight."""
    gaps = weights[weights["note"] != ""]
    keys = [key for key in ("subject", "jump", "part", "bin") if key in gaps]
    names = (
        ", ".join(f"{key} {text(value)}" for key, value in zip(keys, row, strict=False))
        + f" ({row[-1]})"
        for row in gaps[[*keys, "note"]].itertuples(index=False)
    )
    return left_out(what, names)


def jump_times(rows: Sounds) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the seconds into its period at which the SD jumps up, and down."""
    require(rows.table, ["up_jump", "down_jump"], "An analysis of jumps")
    return numbers(rows.table, "up_jump"), numbers(rows.table, "down_jump")


def _jump_positions(rows: Sounds, folded: Cycle) -> tuple[np.ndarray, Sequence]:
    """Recombine half periods: a first half goes by its up-jump and a second by its down-jump."""
    up, down = jump_times(rows)
    (ups, first), (downs, second) = (np.unique(at, return_inverse=True) for at in (up, -down))
    if len(ups) != len(downs) or len(ups) > 9:
        raise InputError(
            f"The table has {len(ups)} times of up-jumps and {len(downs)} of down-jumps. They must "
            "pair up, nine pairs at most, and be given in seconds from the start of the period."
        )
    names = _JUMP_NAMES.get(len(ups), [f"{at:g} s" for at in ups])
    return np.where(folded.elapsed < folded.period / 2, first, second), names


def _notes(slopes: np.ndarray, count: np.ndarray) -> np.ndarray:
    problems = {
        f"fewer than {FEWEST_TRIALS} trials": count < FEWEST_TRIALS,
        "the locations do not vary apart": np.isnan(slopes[:, 0]),
        "the responses follow neither cue": np.abs(slopes[:, :2].sum(axis=1)) < 1e-9,
    }
    return np.select(list(problems.values()), list(problems), "")

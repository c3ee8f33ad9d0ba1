"""The rows of a localisation table that have a sound, as arrays in the order they happened."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.trials import (
    checked_table,
    lost_trials,
    numbers,
    refuse,
    require,
    session_starts,
    subject_rows,
)
from dynobs.trials.columns import reports


@dataclass(frozen=True, eq=False)
class Sounds:
    """`visual` and `sd` are the nominal values where the table has them."""

    table: pd.DataFrame
    names: list[Hashable]
    subject: np.ndarray  # each row's index into `names`
    starts: np.ndarray  # true on a session's first row
    after_gap: np.ndarray  # true where trials were lost since the last of these rows
    time: np.ndarray
    auditory: np.ndarray
    visual: np.ndarray
    sd: np.ndarray
    response: np.ndarray  # NaN where missed, or where the report was not of the sound

    def sessions(self) -> list[slice]:
        edges = [*np.flatnonzero(self.starts), len(self.starts)]
        return [slice(*pair) for pair in pairwise(edges)]


def nominal(trials: pd.DataFrame, column: str) -> str:
    """The column of nominal values, if the table has one; otherwise `column`."""
    return f"{column}_nominal" if f"{column}_nominal" in getattr(trials, "columns", ()) else column


def sounds(trials: pd.DataFrame) -> Sounds:
    """Check a table, and keep the rows that have both a sound and a cloud."""
    trials = checked_table(trials)
    place, spread = nominal(trials, "visual"), nominal(trials, "visual_sd")
    require(trials, ["time", "auditory", place, spread], "An analysis of auditory weights")
    auditory, visual = (numbers(trials, column, missing=True) for column in ("auditory", place))
    both = ~np.isnan(auditory + visual)
    if not both.any():
        raise InputError(f"No row has a value in both 'auditory' and {place!r}.")
    by_subject = subject_rows(trials)
    kept = [rows[both[rows]] for rows in by_subject.values()]
    order = np.concatenate(kept)
    table = trials.iloc[order]
    whole = np.concatenate(list(by_subject.values()))
    lost = np.cumsum(lost_trials(trials.iloc[whole]))[both[whole]]
    sd = numbers(table, spread)
    refuse(table, sd <= 0, spread, "is not above 0")
    response = numbers(table, "response", missing=True)
    return Sounds(
        table=table,
        names=list(by_subject),
        subject=np.repeat(np.arange(len(kept)), [len(rows) for rows in kept]),
        starts=session_starts(table),
        after_gap=np.diff(lost, prepend=0) > 0,
        time=numbers(table, "time"),
        auditory=auditory[order],
        visual=visual[order],
        sd=sd,
        response=np.where(reports(table, "auditory"), response, np.nan),
    )

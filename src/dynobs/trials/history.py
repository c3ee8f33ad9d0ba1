"""What came before each row. These take a table that is in order (see `in_order`)."""

import numpy as np
import pandas as pd


def session_starts(trials: pd.DataFrame) -> np.ndarray:
    """True on the first row of each subject and of each session."""
    starts = np.arange(len(trials)) == 0
    for column in ("subject", "session"):
        if column in trials:
            starts[1:] |= np.diff(pd.factorize(trials[column])[0]) != 0
    return starts


def previous(values: np.ndarray, starts: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """Each row's previous value, and `fill` on a session's first row."""
    return np.where(starts, fill, np.roll(values, 1))


def trials_since_switch(context: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """S: 1 on the first trial of a context or of a session, and counting up from there."""
    position = np.arange(len(context))
    first = starts | (context != np.roll(context, 1))
    return position - np.maximum.accumulate(np.where(first, position, 0)) + 1

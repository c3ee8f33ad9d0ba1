"""What came before each row. These take a table that is in order (see `in_order`)."""

import numpy as np
import pandas as pd

from dynobs.trials.columns import numbers


def session_starts(trials: pd.DataFrame) -> np.ndarray:
    """True on the first row of each subject and of each session."""
    starts = np.arange(len(trials)) == 0
    for column in ("subject", "session"):
        if column in trials:
            starts[1:] |= np.diff(pd.factorize(trials[column])[0]) != 0
    return starts


def lost_trials(trials: pd.DataFrame) -> np.ndarray:
    """How many trials are missing just before each row, by the gaps in `trial`.

    A subject's counter that never steps by 1 counts something else, such as screens or seconds,
    and so has no gaps.
    """
    steps = np.nan_to_num(np.diff(numbers(trials, "trial", missing=True), prepend=np.nan))
    steps[session_starts(trials)] = 0
    subject = (
        pd.factorize(trials["subject"])[0] if "subject" in trials else np.zeros(len(steps), int)
    )
    counts_trials = (np.bincount(subject, steps == 1) > 0) & (np.bincount(subject, steps % 1) == 0)
    return np.where(counts_trials[subject], np.clip(steps - 1, 0, 2**31), 0).astype(np.intp)


def previous(values: np.ndarray, starts: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """Each row's previous value, and `fill` on a session's first row."""
    return np.where(starts, fill, np.roll(values, 1))


def trials_since_switch(context: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """S: 1 on the first trial of a context or of a session, and counting up from there."""
    position = np.arange(len(context))
    first = starts | (context != np.roll(context, 1))
    return position - np.maximum.accumulate(np.where(first, position, 0)) + 1

"""What came before each row. These take a table that is in order (see `in_order`)."""

import numpy as np
import pandas as pd

from dynobs.trials.columns import numbers, present
from dynobs.trials.names import LABELS


def session_starts(trials: pd.DataFrame) -> np.ndarray:
    """True on the first row of each subject and of each session."""
    starts = np.arange(len(trials)) == 0
    for column in present(trials, LABELS):
        starts[1:] |= np.diff(trials[column].array.factorize()[0]) != 0
    return starts


def lost_trials(trials: pd.DataFrame, starts: np.ndarray | None = None) -> np.ndarray:
    """How many trials are missing just before each row, by the gaps in `trial`.

    A subject's counter may step by more than 1, as when it also counts fixation screens. A gap
    is then a whole multiple of that step; any other step holds a break or an instruction. A
    counter with no regular step, such as a time, has no gaps.
    """
    steps = np.nan_to_num(np.diff(numbers(trials, "trial", missing=True), prepend=np.nan))
    steps[session_starts(trials) if starts is None else starts] = 0
    lost = np.zeros(len(steps), np.intp)
    if steps.max(initial=0) <= 1:
        return lost
    subject = pd.factorize(trials["subject"])[0] if "subject" in trials else lost
    for rows in np.split(np.arange(len(steps)), np.flatnonzero(np.diff(subject)) + 1):
        if usual := _usual_step(steps[rows]):
            multiple = np.where(steps[rows] % usual == 0, steps[rows] // usual, 0)
            lost[rows] = np.clip(multiple - 1, 0, 2**31)
    return lost


def _usual_step(steps: np.ndarray) -> int:
    """A counter's step from one trial to the next, or 0 if it has no regular one."""
    sizes, counts = np.unique(steps[steps > 0], return_counts=True)
    if not sizes.size or (sizes % 1).any():
        return 0
    # Where many trials are lost, a longer step may be the commonest by chance.
    usual = sizes[2 * counts >= counts.max()][0]
    return int(usual) if counts[sizes % usual == 0].sum() >= 0.8 * counts.sum() else 0


def previous(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's previous value, and NaN on a session's first row."""
    return np.where(starts, np.nan, np.roll(values, 1))


def trials_since_switch(context: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """S: 1 on the first trial of a context or of a session, and counting up from there."""
    position = np.arange(len(context))
    first = starts | (context != np.roll(context, 1))
    return position - np.maximum.accumulate(np.where(first, position, 0)) + 1

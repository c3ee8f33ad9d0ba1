"""The `context` column, and how long each context has lasted."""

import numpy as np
import pandas as pd

from dynobs.trials.columns import labels, numbers, refuse
from dynobs.trials.history import lost_trials, session_starts, trials_since_switch


def signed_contexts(trials: pd.DataFrame) -> np.ndarray:
    """+1 where the positive side is likelier, −1 where the other is, and 0 for neither."""
    context = numbers(trials, "context")
    problem = (
        "is not -1, 0 or 1 (the side that the context favours, 0 for neither); "
        "map the codes with --map"
    )
    # Graded contexts lie on both sides of 0, which tells them from codes and from probabilities.
    graded = context.min() < 0 < context.max()
    signed = np.abs(context) <= 1 if graded else np.isin(context, (-1, 0, 1))
    refuse(trials, ~signed, "context", problem)
    return context


def context_ages(trials: pd.DataFrame, lost: np.ndarray | None = None) -> np.ndarray:
    """S, the trials since a switch, for a table that is in order. Contexts may have any names.

    A context that is the same on both sides of a gap is taken to have lasted through it. `lost`
    counts the trials that are missing before each row; by default, those of `lost_trials`.
    """
    context, _ = labels(trials, "context")
    refuse(trials, context < 0, "context", "is not allowed, because each row needs a context")
    starts = session_starts(trials)
    ages = trials_since_switch(context, starts)
    missing = np.cumsum(lost_trials(trials, starts) if lost is None else lost)
    return ages + missing - missing[np.arange(len(ages)) - ages + 1]

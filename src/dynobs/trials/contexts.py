"""The `context` column, and how long each context has lasted."""

import numpy as np
import pandas as pd

from dynobs.trials.columns import labels, numbers, refuse
from dynobs.trials.history import session_starts, trials_since_switch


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


def context_ages(trials: pd.DataFrame) -> np.ndarray:
    """S, the trials since a switch, for a table that is in order. Contexts may have any names."""
    context, _ = labels(trials, "context")
    refuse(trials, context < 0, "context", "stands where a context is needed")
    return trials_since_switch(context, session_starts(trials))

"""Which contexts there are, and which one each row belongs to or cues."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.discrimination.context_filter import context_angles
from dynobs.trials import labels, refuse, text

MOST_CONTEXTS = 100


def checked_names(contexts: Any) -> list[str] | None:
    """The option `contexts` as labels, or None."""
    if contexts is None:
        return None
    names = [text(each) for each in contexts] if isinstance(contexts, list) else []
    if len(names) < 2 or len(set(names)) < len(names):
        raise InputError(f"contexts must list two or more different names, not {contexts!r}.")
    return names


def context_column(trials: pd.DataFrame) -> str | None:
    """The column that tells the rows' true contexts best."""
    return next((name for name in ("context", "p_positive", "cue") if name in trials), None)


def names_in(trials: pd.DataFrame, column: str, expected: int | None = None) -> list[str]:
    """A column's labels, ascending. Three expected contexts are −1, 0 and 1 if the labels fit."""
    _, names = labels(trials, column)
    if expected == 3 and set(names) <= {"-1", "0", "1"}:
        return ["-1", "0", "1"]
    if expected not in (None, len(names)):
        raise InputError(
            f"The probabilities describe {expected} contexts, and the column {column!r} has "
            f"{len(names)}. Name the contexts, in the same order, with the option `contexts`."
        )
    if not 2 <= len(names) <= MOST_CONTEXTS:
        raise InputError(
            f"This observer needs from 2 to {MOST_CONTEXTS} contexts, and the column {column!r} "
            f"has {len(names)}. Describe them with `contexts` and `stimulus_probabilities`."
        )
    return names


def places(trials: pd.DataFrame, column: str, names: list[str]) -> np.ndarray:
    """Each row's place among the contexts, and −1 for an empty cell."""
    codes, present = labels(trials, column)
    found = np.array([*(names.index(name) if name in names else -2 for name in present), -1])[codes]
    problem = (
        f"is not one of the contexts ({', '.join(names)}); code it like them with --map, or "
        "describe every context with `contexts` and `stimulus_probabilities`"
    )
    refuse(trials, found == -2, column, problem)
    return found


def cue_angles(trials: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Each row's cue as the angle of the context that it names, and NaN where there is none."""
    return np.r_[context_angles(len(names)), np.nan][places(trials, "cue", names)]

"""The designs by name.

A design is a function `(study, subjects, trials=default, *, setting=default, ...)`. It gets a
generator for what all subjects share and one for each subject, and returns each subject's columns.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.designs import contexts, localisation
from dynobs.designs.size import MOST_ROWS, check_size
from dynobs.errors import unknown
from dynobs.streams import resolve_seed, stream

MOST_SUBJECTS = 100_000

DESIGNS: dict[str, Callable[..., list[dict[str, np.ndarray]]]] = {
    "sinusoid": localisation.sinusoid,
    "random-walk-1": localisation.random_walk_1,
    "random-walk-2": localisation.random_walk_2,
    "jumps": localisation.jumps,
    "context-training": contexts.training,
    "context-test": contexts.test,
}


def design(
    name: str,
    subjects: int = 1,
    trials: int | None = None,
    seed: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """An experiment's table of trials, without responses.

    Parameters
    ----------
    name
        One of the designs that `describe_designs` lists.
    subjects
        The number of subjects.
    trials
        The number of trials for each subject. By default, the paper's.
    seed
        The seed of the random numbers.
    **settings
        The design's own settings, which `design_settings` lists.

    Returns
    -------
    DataFrame
        The trials. A subject's rows do not depend on how many other subjects there are.

    Examples
    --------
    >>> dynobs.design("sinusoid", subjects=2, trials=400, seed=1, n_dots=5)
    """
    defaults = design_settings(name)
    for key in settings:
        if key not in defaults:
            raise unknown(f"setting of {name}", key, defaults)
    subjects = whole_number("subjects", subjects, 1, MOST_SUBJECTS)
    trials = whole_number("trials", defaults["trials"] if trials is None else trials, 1, MOST_ROWS)
    check_size(subjects * trials)
    seed = resolve_seed(seed)
    streams = [stream(seed, "design", name, subject) for subject in range(1, subjects + 1)]
    return _table(DESIGNS[name](stream(seed, "design", name), streams, trials, **settings))


def design_settings(name: str) -> dict[str, Any]:
    """A design's settings, `trials` among them, with their defaults.

    Parameters
    ----------
    name
        The design's name.

    Returns
    -------
    dict
        Each default by its name.

    Examples
    --------
    >>> designs.design_settings("jumps")
    """
    if name not in DESIGNS:
        raise unknown("design", name, DESIGNS)
    parameters = list(inspect.signature(DESIGNS[name]).parameters.values())[2:]
    return {parameter.name: parameter.default for parameter in parameters}


def describe_designs() -> pd.DataFrame:
    """List the built-in designs.

    Returns
    -------
    DataFrame
        A row for each design, with the columns `design`, `description` and `settings`.

    Examples
    --------
    >>> designs.describe_designs()
    """
    rows = [
        (
            name,
            (inspect.getdoc(function) or "").partition("\n")[0],
            ", ".join(f"{key}={value}" for key, value in design_settings(name).items()),
        )
        for name, function in DESIGNS.items()
    ]
    return pd.DataFrame(rows, columns=["design", "description", "settings"])


def _table(parts: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    lengths = [len(next(iter(part.values()))) for part in parts]
    numbering = {
        "subject": np.repeat(np.arange(1, len(parts) + 1), lengths),
        "trial": np.concatenate([np.arange(1, length + 1) for length in lengths]),
    }
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return pd.DataFrame(numbering | columns, copy=False)

"""Columns as checked arrays. Every refusal names the row, the column and the value."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from dynobs.errors import InputError, RowError


def require(trials: pd.DataFrame, columns: Iterable[str], user: str) -> None:
    """Refuse a table that lacks a column that `user` (a model or an analysis) needs."""
    if not isinstance(trials, pd.DataFrame):
        raise InputError(f"The trials must be a pandas DataFrame, not {type(trials).__name__}.")
    if not trials.columns.is_unique:
        twice = trials.columns[trials.columns.duplicated()][0]
        raise InputError(f"The table has two columns named {twice!r}.")
    for column in columns:
        if column not in trials:
            present = [str(name) for name in trials.columns]
            theirs = next(iter(get_close_matches(column, present, n=1)), "THEIRS")
            raise InputError(
                f"{user} needs a column {column!r}, and the table has: {', '.join(present)}. "
                f"If it goes by another name, pass --column {column}={theirs} "
                "(in Python, rename it)."
            )
    if not len(trials):
        raise InputError("The table has no rows.")


def present(trials: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Those of the columns that the table has."""
    return [name for name in columns if name in trials]


def refuse(trials: pd.DataFrame, bad: np.ndarray, column: str, problem: str) -> None:
    """Raise for the first row where `bad` holds. `problem` continues "<the value> ..."."""
    if not np.count_nonzero(bad):
        return
    rows = np.flatnonzero(bad)
    value = trials[column].iloc[rows[0]]
    shown = "an empty cell" if pd.isna(value) else repr(value) if isinstance(value, str) else None
    others = f" ({rows.size:,} rows are like this.)" if rows.size > 1 else ""
    raise RowError(trials.index[rows[0]], column, f"{shown or text(value)} {problem}.{others}")


def numbers(trials: pd.DataFrame, column: str, *, missing: bool = False) -> np.ndarray:
    """Finite floats. Empty cells are NaN if `missing` allows them; so is an absent column."""
    if missing and column not in trials:
        return np.full(len(trials), np.nan)
    cells = trials[column]
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        values = np.array(cells.values, float)
    elif pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan, copy=True)
    else:
        parsed = pd.to_numeric(cells.astype(object), errors="coerce")
        values = parsed.to_numpy(float, na_value=np.nan, copy=True)
        refuse(trials, np.isnan(values) & cells.notna().to_numpy(), column, "is not a number")
    refuse(trials, np.isinf(values), column, "is not a finite number")
    if not missing:
        problem = "is not allowed here, because each row needs a number"
        refuse(trials, np.isnan(values), column, problem)
    return values


def binary(trials: pd.DataFrame, column: str) -> np.ndarray:
    """1 for the positive side, 0 for the other (coded 0 or −1), NaN where empty."""
    values = numbers(trials, column, missing=True)
    advice = "map the codes with --map, and leave a missed trial empty"
    zero, minus = values == 0, values == -1
    coded = np.isnan(values) | (values == 1) | zero | minus
    refuse(trials, ~coded, column, f"is not 1 (the positive side), 0 or -1; {advice}")
    if np.count_nonzero(minus) and zero.any():
        rarer = zero if zero.sum() <= minus.sum() else minus
        refuse(trials, rarer, column, f"is a third value: the column has 0 and -1; {advice}")
    return np.where(minus, 0.0, values)


def text(value: object) -> str:
    """A value as a label: 2.0 and 2 are the same level, and "007" stays as it is."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def labels(trials: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    """Each row's level (−1 where empty) and the levels' names: numbers ascending, then words."""
    codes, values = trials[column].array.factorize()
    names = [text(value) for value in values]
    ordered = sorted(set(names), key=_numbers_first)
    place = {name: index for index, name in enumerate(ordered)}
    return np.array([*(place[name] for name in names), -1])[codes], ordered


def _numbers_first(name: str) -> tuple[float, str]:
    try:
        return min(np.inf, float(name)), name
    except ValueError:
        return np.inf, name


def places_among(trials: pd.DataFrame, column: str, words: Sequence[str], blank: int) -> np.ndarray:
    """Each row's place among `words`, in any case, or −1. An empty cell gives `blank`."""
    codes, values = trials[column].array.factorize()
    tidy = (text(value).strip().lower() for value in values)
    return np.array([*(words.index(word) if word in words else -1 for word in tidy), blank])[codes]


def reports(trials: pd.DataFrame, word: str) -> np.ndarray:
    """The rows whose `report` is this word. With none given, it is "auditory"."""
    if "report" not in trials:
        return np.full(len(trials), word == "auditory")
    return places_among(trials, "report", [word], 0 if word == "auditory" else -1) == 0

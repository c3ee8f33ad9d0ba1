"""Refusing columns that follow from the recorded responses.

One that gives away a trial's own response would win every comparison. One that holds earlier
responses would make a simulation replay the recorded ones.
"""

from collections.abc import Iterable

import numpy as np

from dynobs.errors import InputError
from dynobs.trials import labels, subject_rows
from dynobs.trials.rows import Factor, Rows

_FEWEST = 20  # rows on which a match is no accident
_MATCH = 0.99
_STIMULI = ("stimulus", "category", "auditory", "visual")  # a perfect subject matches these
_OURS = ("response", "previous_response", "previous_correct")
_LAGS = 3
_SUBJECTS = 10  # that are looked at one by one


def refuse_peeking(rows: Rows, columns: Iterable[str]) -> None:
    """Refuse a column, read on the trial itself, that holds its response or its correctness."""
    for column in sorted(columns):
        for name in _outcomes(rows):
            is_ours = column == name and (name == "response" or name not in rows.table)
            if is_ours or _reveals(rows, column, _outcome(rows, name)):
                raise InputError(
                    f"{column!r} gives away the response of its own trial, which the observer "
                    f"cannot know before it answers. Use lag({name}) in a formula, or "
                    f"previous_{name} in a learner."
                )


def refuse_replaying(rows: Rows, columns: Iterable[str]) -> None:
    """Refuse a column that holds the recorded responses of this or of earlier trials."""
    for column in sorted(columns):
        for name in _outcomes(rows):
            for k in range(_LAGS + 1):
                if _reveals(rows, column, rows.lag(_outcome(rows, name), k)):
                    raise InputError(
                        f"{column!r} follows from the recorded responses, so a simulation would "
                        f"replay them. Use lag({name}, {max(k, 1)}) in a formula, or "
                        f"previous_{name} in a learner: those follow the simulated responses."
                        + " They need the column 'category', the correct answer."
                        * (name == "correct")
                    )


def _outcomes(rows: Rows) -> list[str]:
    has_answers = rows.two_choices and not {"category", "stimulus"}.isdisjoint(rows.table.columns)
    return ["response", "correct"] if has_answers else ["response"]


def _outcome(rows: Rows, name: str) -> np.ndarray:
    if name == "response":
        return rows.numbers(name)
    if "category" in rows.table:
        return np.abs(rows.response - rows.numbers("category"))
    side = np.sign(rows.numbers("stimulus"))
    return np.where(side == 0, np.nan, np.abs(rows.response - (side > 0)))


def _reveals(rows: Rows, column: str, outcome: np.ndarray) -> bool:
    if column in (*_STIMULI, *_OURS) or column not in rows.table:
        return False
    found = rows.variable(column)
    values = labels(rows.table, column)[0] if isinstance(found, Factor) else found
    stimuli = [rows.numbers(name) for name in _STIMULI if name in rows.table]

    def reveals(part: np.ndarray | slice) -> bool:
        is_known = _predicts(values[part], outcome[part])
        return is_known and not any(_predicts(each[part], outcome[part]) for each in stimuli)

    # Keys are often assigned to the two responses in opposite ways for half of the subjects.
    subjects = list(subject_rows(rows.table, strict=False).values())[:_SUBJECTS]
    return reveals(slice(None)) or 2 * sum(map(reveals, subjects)) > max(2, len(subjects))


def _predicts(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether a few levels, a threshold or a line tell the outcome with almost no error."""
    known = ~np.isnan(values) & ~np.isnan(outcome)
    values, (kinds, outcome_codes) = values[known], np.unique(outcome[known], return_inverse=True)
    levels, codes = np.unique(values, return_inverse=True)
    if len(values) < _FEWEST or len(kinds) < 2 or len(levels) < 2:
        return False
    if len(kinds) > len(values) // 5:
        return bool(abs(np.corrcoef(values, kinds[outcome_codes])[0, 1]) > 0.9999)
    if len(levels) > len(values) // 10:  # in order of size, with as many groups as outcomes
        order, counts = np.argsort(values), np.bincount(outcome_codes)
        ascending = np.repeat(np.arange(len(kinds)), counts)
        right = max((outcome_codes[order] == each).sum() for each in (ascending, ascending[::-1]))
    else:
        table = np.zeros((len(levels), len(kinds)))
        np.add.at(table, (codes, outcome_codes), 1)
        right = table.max(axis=1).sum()
    by_guessing = np.bincount(outcome_codes).max()
    return bool(right - by_guessing >= _MATCH * (len(values) - by_guessing) >= _FEWEST / 4)

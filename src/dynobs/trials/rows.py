"""A table in order, as the arrays that formulas and learners read."""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynobs.trials.columns import binary, labels, numbers, reports, require, text
from dynobs.trials.contexts import context_ages
from dynobs.trials.history import lost_trials, session_starts, trials_since_switch

# These follow from the responses, so a simulation works them out afresh.
FROM_RESPONSES = ("response", "correct", "previous_response", "previous_correct")
DERIVED = (*FROM_RESPONSES, "trials_since_switch")


class Factor(NamedTuple):
    codes: np.ndarray  # each row's level, or −1 for none
    levels: list[str]

    def in_order(self, levels: list[str]) -> "Factor":
        """The same values, coded by `levels`, which must hold all of its own."""
        return Factor(np.array([*map(levels.index, self.levels), -1])[self.codes], levels)


class Rows:
    """The rows of a table that is in order (see `in_order`), with the history of each.

    A *trial* is one row, or the adjacent rows of one `presentation`. With `gaps`, history does
    not cross a gap in the column `trial`.
    """

    def __init__(self, table: pd.DataFrame, two_choices: bool, gaps: bool = True) -> None:
        self.table, self.two_choices, self._gaps = table, two_choices, gaps
        self.response = (
            binary(table, "response") if two_choices else numbers(table, "response", missing=True)
        )
        self._columns: dict[str, np.ndarray] = {}
        answered = ~np.isnan(self.response)
        self.wanted = answered | ~answered.any()  # rows that must have what a prediction needs
        if two_choices and "correct" in table and "category" in table and self._records_correct():
            self.table = table.drop(columns="correct")

    def _records_correct(self) -> bool:
        """Whether the table's `correct` is what we would work out, so that ours can replace it."""
        theirs = pd.to_numeric(self.table["correct"], errors="coerce").astype(float).to_numpy()
        agrees = (theirs - self._correct())[~np.isnan(theirs + self._correct())] == 0
        return bool(agrees.size and agrees.all())

    def _correct(self) -> np.ndarray:
        return 1 - np.abs(self.response - self.numbers("category"))

    def __len__(self) -> int:
        return len(self.table)

    def with_responses(self, response: np.ndarray) -> "Rows":
        changed = copy.copy(self)
        changed.response = response
        return changed

    def with_stand_in_responses(self) -> "Rows":
        """With responses of the usual size, so that a prior does not depend on the real ones."""
        if self.two_choices:
            return self.with_responses(np.random.default_rng(0).integers(2, size=len(self)) * 1.0)
        return self.with_responses(np.fmax(self.numbers("auditory"), self.numbers("visual")))

    @cached_property
    def starts(self) -> np.ndarray:
        """True on the first row of each session."""
        return session_starts(self.table)

    @cached_property
    def lost(self) -> np.ndarray:
        """The count of trials that are missing just before each row."""
        return lost_trials(self.table, self.starts) if self._gaps else np.zeros(len(self), np.intp)

    @cached_property
    def trial(self) -> np.ndarray:
        """Each row's trial, counted from 0."""
        if self.two_choices or "presentation" not in self.table:
            return np.arange(len(self))
        codes, _ = labels(self.table, "presentation")
        return np.cumsum(self.starts | (codes < 0) | (codes != np.roll(codes, 1))) - 1

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each trial's first row."""
        return np.flatnonzero(np.diff(self.trial, prepend=-1))

    @cached_property
    def _known_past(self) -> np.ndarray:
        """For each trial, the count of trials since the last gap or session's start."""
        broken = (self.starts | (self.lost > 0))[self.first_rows]
        return trials_since_switch(np.zeros(len(broken)), broken) - 1

    def lag(self, values: np.ndarray, k: int = 1, fill: float = np.nan) -> np.ndarray:
        """Each row's value k trials back, or `fill` where there is no such trial."""
        earlier = np.roll(values[self.first_rows], k)
        return np.where(self._known_past >= k, earlier, fill)[self.trial]

    def numbers(self, name: str) -> np.ndarray:
        """A column, or one of `DERIVED`, with NaN where it is empty. Two choices are 0 and 1."""
        if name == "response":
            return self._remembered_response()
        if name == "correct" and name not in self.table:
            return self._correct()
        if name in ("previous_response", "previous_correct"):
            return self.lag(self.numbers(name.removeprefix("previous_")))
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def has(self, name: str) -> bool:
        needs = {"correct": "category", "trials_since_switch": "context", "response": None}
        source = needs.get(name.removeprefix("previous_") if name in DERIVED else name, name)
        return source is None or source in self.table or name in self.table.columns

    def variable(self, name: str) -> np.ndarray | Factor:
        """A name in a formula: words are a factor, and a choice or its category is ±1."""
        if not self.has(name):
            require(self.table, [name], "The formula")
        if name not in DERIVED and (factor := self._words(name)) is not None:
            return factor
        signed = self.two_choices and name in ("response", "previous_response", "category")
        return 2 * self.numbers(name) - 1 if signed else self.numbers(name)

    def _read(self, name: str) -> np.ndarray:
        if name == "trials_since_switch" and name not in self.table:
            return context_ages(self.table, self.lost).astype(float)
        if name == "category" and self.two_choices:
            return binary(self.table, name)
        return numbers(self.table, name, missing=True)

    def _words(self, name: str) -> Factor | None:
        """None for numbers. A few words among many numbers are mistakes, which `_read` names."""
        cells = self.table[name]
        if pd.api.types.is_numeric_dtype(cells):
            return None
        cells = cells.mask(cells.astype(str).str.strip() == "")  # a blank is no level
        factor = Factor(*labels(cells.to_frame(name), name))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            declared = dict.fromkeys(map(text, cells.cat.categories))
            return factor.in_order([level for level in declared if level in factor.levels])
        numeric = pd.to_numeric(pd.Series(factor.levels, dtype=object), errors="coerce").notna()
        return factor if numeric.mean() <= 0.75 else None

    def _remembered_response(self) -> np.ndarray:
        """Each trial's choice, or the first place that was reported on it."""
        if self.two_choices:
            return self.response
        places = np.flatnonzero(~np.isnan(self.response) & ~reports(self.table, "unity"))[::-1]
        by_trial = np.full(len(self.first_rows), np.nan)
        by_trial[self.trial[places]] = self.response[places]
        return by_trial[self.trial]

"""What was read, and where each row came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from dynobs.errors import InputError, RowError
from dynobs.reading.table import Table
from dynobs.trials.columns import labels
from dynobs.trials.order import subject_rows
from dynobs.wording import some

_LEVELLED = ("response", "report", "visual_level", "context", "contrast", "cue", "category")
_MOST_LEVELS = 9


@dataclass(frozen=True, eq=False)
class Reading:
    """`notes` count every dropped row by cause and say what was inferred; `dropped` is the sum."""

    trials: pd.DataFrame = field(repr=False)
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    dropped: int
    _tables: tuple[Table, ...] = field(repr=False)
    _origin: np.ndarray = field(repr=False)  # each row's position among all the tables' rows

    def overview(self) -> pd.DataFrame:
        """A row for each subject: counts, and the values of the response and of each condition."""
        trials = self.trials
        levelled = {name: labels(trials, name) for name in _LEVELLED if name in trials}
        session = pd.factorize(trials["session"])[0] if "session" in trials else None
        rows = []
        for subject, own in subject_rows(trials, strict=False).items():
            answers = levelled["response"][0][own] >= 0 if "response" in levelled else []
            rows.append(
                {
                    "subject": subject,
                    "sessions": 1 if session is None else len(np.unique(session[own])),
                    "trials": len(own),
                    "misses": len(own) - int(np.sum(answers)),
                    **{name: _values(codes[own], all_) for name, (codes, all_) in levelled.items()},
                }
            )
        return pd.DataFrame(rows)

    def locate(self, error: InputError) -> InputError:
        """The error with a file, line and column in place of a row label, if it has one."""
        if not isinstance(error, RowError) or not isinstance(error.row, Integral):
            return error
        if not 0 <= int(error.row) < len(self._origin):
            return error
        position = self._origin[error.row]
        ends = np.cumsum([len(table) for table in self._tables])
        index = np.searchsorted(ends, position, side="right")
        table = self._tables[index]
        advice = "" if "--" in error.problem else _advice(table, error)
        return table.error(
            position - ends[index] + len(table), error.column, error.problem + advice
        )

    @contextmanager
    def located(self) -> Iterator[None]:
        """Apply `locate` to an error that is raised inside the block."""
        try:
            yield
        except RowError as error:
            raise self.locate(error) from None


def _advice(table: Table, error: RowError) -> str:
    name = table.theirs.get(error.column, error.column)
    if error.problem.startswith("an empty cell"):
        return f" To leave such rows out, pass --where '{name}!='."
    if error.column == "response":
        return " Translate responses with --map, and name those that mean no response with --miss."
    return f" Translate values with --map '{name}:A=1,B=2', or drop rows with --where '{name}!=A'."


def _values(codes: np.ndarray, names: list[str]) -> str:
    present = [names[code] for code in np.unique(codes[codes >= 0])]
    if len(present) > _MOST_LEVELS:
        return f"{len(present):,} values, {present[0][:12]} to {present[-1][:12]}"
    return some(present)

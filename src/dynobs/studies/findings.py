"""The analyses of one data set. Each is made once, when it is first needed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from dynobs import inference
from dynobs.errors import InputError, RowError
from dynobs.inference import Fit, FitWarning
from dynobs.models import Model

Result = TypeVar("Result")
Numbers = dict[str, tuple[float, float]]


class step(Generic[Result]):
    """A cached property of `Findings` that also remembers why it could not be computed."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self.compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, found: "Findings", owner: type) -> Result:
        if self.name not in found.done:
            try:
                found.done[self.name] = self.compute(found)
            except RowError:  # a bad cell is for the user to mend, and never a reason to skip
                raise
            except InputError as error:
                found.done[self.name] = error
        if isinstance(result := found.done[self.name], InputError):
            raise result
        return result


@dataclass(eq=False)
class Findings:
    """A subclass defines each analysis as a `step`. One that does not suit raises `InputError`."""

    done: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def complete(self) -> Self:
        """Run every step that suits the data."""
        for owner in reversed(type(self).__mro__):
            for name in [name for name, each in vars(owner).items() if isinstance(each, step)]:
                self.has(name)
        return self

    def has(self, name: str) -> bool:
        """Whether this step suits the data."""
        try:
            getattr(self, name)
        except RowError:
            raise
        except InputError:
            return False
        return True

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that have been made so far."""
        return {name: each for name, each in self.done.items() if isinstance(each, pd.DataFrame)}

    @property
    def skipped(self) -> pd.DataFrame:
        """The steps that did not suit. Those that only depend on such a step are not listed."""
        first: dict[InputError, str] = {}
        for name, each in self.done.items():
            if isinstance(each, InputError):
                first.setdefault(each, name)
        rows = [(name, str(error)) for error, name in first.items()]
        return pd.DataFrame(rows, columns=["analysis", "reason"])

    @step
    def numbers(self) -> Numbers:
        """A paper's printed value and ours, for each quantity that a reproduction compares."""
        return {}


def fit_quietly(model: Model, trials: pd.DataFrame, **settings: Any) -> Fit:
    """A fit with no warning, for a caller that reports its `serious_notes`."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return inference.fit(model, trials, **settings)


def fitted_trials(fit: Fit) -> pd.DataFrame:
    """The rows of the subjects who could be fitted."""
    return fit.trials.iloc[np.concatenate([fit.rows[subject] for subject in fit.subjects])]


def serious_notes(*fits: Fit) -> pd.DataFrame:
    notes = pd.concat([fit.notes(checks=False) for fit in fits], ignore_index=True)
    return notes[notes["serious"]].drop(columns="serious")


def select(table: pd.DataFrame, **where: object) -> pd.DataFrame:
    """The rows that have these values in these columns."""
    for column, value in where.items():
        table = table[table[column] == value] if column in table else table[:0]
    if table.empty:
        wanted = ", ".join(f"{column} {value!r}" for column, value in where.items())
        raise InputError(f"The data give no result for {wanted}.")
    return table

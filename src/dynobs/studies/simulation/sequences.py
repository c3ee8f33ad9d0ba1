"""Where a simulated subject's trials come from: a named design, or the user's own table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dynobs.designs import design, design_settings
from dynobs.errors import InputError, unknown
from dynobs.trials import checked_table, subject_rows, text
from dynobs.version import identify


@dataclass(frozen=True)
class Designed:
    """A fresh sequence of a named design for each simulated subject."""

    name: str
    options: dict[str, Any]

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        return design(self.name, seed=int(rng.integers(2**63)), **self.options)

    def sample(self) -> pd.DataFrame:
        """A table on which to check the models and parameters before the work starts."""
        return design(self.name, seed=0, **self.options)

    def pick(self, turn: int, subject: str | None = None) -> "Designed":
        return self

    def describe(self) -> str:
        options = design_settings(self.name) | self.options
        listed = ", ".join(f"{key}={value}" for key, value in options.items())
        return f"fresh sequences of the design {self.name} ({listed})"


@dataclass(frozen=True, eq=False)
class OwnSequence:
    """One subject's rows, in order."""

    subject: str
    digest: str
    table: pd.DataFrame = field(repr=False)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.table

    def sample(self) -> pd.DataFrame:
        return self.table


class Supplied:
    """The user's subjects, whose sequences simulated subjects take in turn."""

    def __init__(self, trials: pd.DataFrame, strict: bool) -> None:
        self._trials = trials = checked_table(trials)
        self._by_name = {
            text(name): OwnSequence(text(name), identify(trials.iloc[rows]), trials.iloc[rows])
            for name, rows in subject_rows(trials, strict=strict).items()
        }
        self.sequences = list(self._by_name.values())

    def sample(self) -> pd.DataFrame:
        return self._trials

    def pick(self, turn: int, subject: str | None = None) -> OwnSequence:
        """The named subject's sequence if the table has it, and else the next in turn."""
        return self._by_name.get(subject or "") or self.sequences[turn % len(self.sequences)]

    def describe(self) -> str:
        return (
            f"the {len(self.sequences):,} supplied trial sequence(s), taken in turn, with missed "
            "trials left missing"
        )


Source = Designed | Supplied


def source_of(
    trials: str | pd.DataFrame, options: Mapping[str, Any] | None, strict: bool
) -> Source:
    if not isinstance(trials, str):
        if options:
            raise InputError("A design's settings go with a design's name, not with a table.")
        return Supplied(trials, strict)
    known = design_settings(trials)
    for key in options or {}:
        if key not in known:
            raise unknown(f"setting of {trials}", key, known)
    return Designed(trials, dict(sorted((options or {}).items())))

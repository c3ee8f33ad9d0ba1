"""The ideal observer's knowledge of its contexts, completed from the table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.discrimination import stimuli
from dynobs.models.discrimination.context_filter import context_angles
from dynobs.models.discrimination.decision import Gaussians, Levels
from dynobs.trials import labels, numbers, refuse, text

MOST_CONTEXTS = 100
_UNINFORMED = np.linspace(0.1, 0.9, 5)  # the contexts' odds, if the table names no contexts


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Each context is a distribution over levels, or a probability of the positive category."""

    contexts: list[str] | None
    levels: np.ndarray | None
    stimulus_probabilities: np.ndarray | None
    category_probabilities: np.ndarray | None

    @classmethod
    def checked(cls, contexts: Any, levels: Any, table: Any, odds: Any) -> "Knowledge":
        levels, table = stimuli.checked_distributions(levels, table)
        odds = stimuli.checked_array("category_probabilities", odds, 1)
        if odds is not None and (table is not None or (odds < 0).any() or (odds > 1).any()):
            raise InputError(
                "category_probabilities must lie from 0 to 1, and replace stimulus_probabilities."
            )
        known = cls(checked_names(contexts), levels, table, odds)
        if known._count == 1 or (known.contexts and known._count not in (None, len(contexts))):
            raise InputError("Give probabilities for each context, of which there are two or more.")
        return known

    @property
    def _count(self) -> int | None:
        tables = (self.stimulus_probabilities, self.category_probabilities)
        return next((len(table) for table in tables if table is not None), None)

    def named(self, trials: pd.DataFrame, cued: bool) -> "Knowledge":
        """With the contexts' names, which matter only to cues and to estimates from the table."""
        if self.contexts:
            return self
        column = context_column(trials)
        if self._count is None and column is None:
            return replace(self, category_probabilities=_UNINFORMED).named(trials, cued)
        if self._count is None:
            return replace(self, contexts=names_in(trials, str(column)))
        if cued:
            return replace(self, contexts=names_in(trials, "cue", self._count))
        return replace(self, contexts=[str(index + 1) for index in range(self._count)])

    def completed(self, trials: pd.DataFrame) -> "Knowledge":
        """With the probabilities that the rows of each named context show."""
        if self.category_probabilities is not None:
            return self
        levels = stimuli.discrete_levels(trials) if self.levels is None else self.levels
        if self.stimulus_probabilities is not None:
            found = np.unique(numbers(trials, "stimulus"))
            return replace(self, levels=found if levels is None else levels)
        groups = self._groups(trials)
        if levels is None:
            return replace(self, category_probabilities=_odds(trials, groups))
        table = stimuli.frequencies(trials, levels, groups)
        return replace(self, levels=levels, stimulus_probabilities=table)

    def decision(self, trials: pd.DataFrame, zero_follows_context: bool) -> Levels | Gaussians:
        """The decision rule of knowledge that is `completed`."""
        if self.category_probabilities is not None:
            return stimuli.two_categories(trials, self.category_probabilities, self.levels)
        assert self.levels is not None and self.stimulus_probabilities is not None
        return stimuli.known_levels(self.levels, self.stimulus_probabilities, zero_follows_context)

    def _groups(self, trials: pd.DataFrame) -> np.ndarray:
        names, column = self.contexts or [], context_column(trials)
        groups = places(trials, column, names) if column else np.empty(0, np.intp)
        for absent in np.setdiff1d(np.arange(len(names)), groups):
            raise InputError(
                f"Context {names[absent]} never occurs, so the table cannot show its stimuli. "
                "Give `levels` and `stimulus_probabilities`, or `category_probabilities`."
            )
        return groups


def _odds(trials: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Each context's probability of the positive category: as stated, or else as it fell."""
    if "p_positive" in trials:
        share = numbers(trials, "p_positive", missing=True)
        refuse(trials, (share < 0) | (share > 1), "p_positive", "is not a probability")
    else:
        share = stimuli.feedback(trials)
    means = pd.Series(share[groups >= 0]).groupby(groups[groups >= 0]).mean()
    if means.isna().any():
        raise InputError("A context has no row with a category. Give `category_probabilities`.")
    return means.to_numpy().round(12)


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

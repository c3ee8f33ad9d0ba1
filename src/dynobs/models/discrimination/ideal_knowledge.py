"""The ideal observer's knowledge of its contexts, completed from the table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.discrimination import context_names, stimuli
from dynobs.models.discrimination.decision import Gaussians, Levels
from dynobs.trials import numbers, refuse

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
        known = cls(context_names.checked_names(contexts), levels, table, odds)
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
        column = context_names.context_column(trials)
        if self._count is None and column is None:
            return replace(self, category_probabilities=_UNINFORMED).named(trials, cued)
        if self._count is None:
            return replace(self, contexts=context_names.names_in(trials, str(column)))
        if cued:
            return replace(self, contexts=context_names.names_in(trials, "cue", self._count))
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
        names, column = self.contexts or [], context_names.context_column(trials)
        groups = context_names.places(trials, column, names) if column else np.empty(0, np.intp)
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

"""One subject's part of a fit, as values for each condition and each draw."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.contexts import favoured_sides, with_contexts
from dynobs.checks import check_level
from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.models.discrimination.choice_checks import unidentified
from dynobs.models.discrimination.choices import ChoiceObserver
from dynobs.trials import labels


class Fitted:
    """Each parameter's first set is the estimate; draws follow."""

    def __init__(self, fit: Fit, subject: Hashable, trials: pd.DataFrame) -> None:
        self.fit, self.subject, self.trials = fit, subject, trials
        self.likelihood = fit.likelihood(subject)
        draws, estimate = fit.results[subject].draws, list(fit.params(subject).values())
        self.values = np.vstack([estimate, *(() if draws is None else draws)])

    def at(self, name: str, row: int, values: np.ndarray | None = None) -> np.ndarray:
        """A parameter's value on a row, in each set."""
        space, values = self.likelihood.space, self.values if values is None else values
        constants = np.tile(space.constants, (len(values), 1))
        return np.hstack([values, constants])[:, space.entries(name)[row]]

    @cached_property
    def ages(self) -> np.ndarray:
        return self.fit.model.rows(self.trials).numbers("trials_since_switch").astype(int)

    @cached_property
    def sides(self) -> np.ndarray:
        sides = favoured_sides(self.trials) if "context" in self.trials else None
        if sides is None:
            raise InputError("A bias is aligned with a `context` of -1, 0 or 1, or a probability.")
        return sides

    @cached_property
    def _unidentified(self) -> list[int]:
        """The places of the free parameters that have run off at a maximum."""
        observer, weights = self.likelihood.observer, self.likelihood.scored_weights
        assert isinstance(observer, ChoiceObserver)
        found = unidentified(observer, weights, self.values[0]) if self.fit.method == "ml" else {}
        return [self.likelihood.space.names.index(name) for name in found]

    def is_step(self, row: int) -> bool:
        """Whether the maximum's curve is a step on this row, which leaves σ with no estimate."""
        space = self.likelihood.space
        return "sigma" in space.levels and space.entries("sigma")[row] in self._unidentified

    def is_flat(self, row: int) -> bool:
        """Whether a GLM's slope may be 0 or has no estimate, so that no ratio to it has one."""
        _, lower, upper = self.parameter("w_stimulus", row, 0.95)
        return bool(lower <= 0 <= upper or self._unidentified)

    def parameter(self, name: str, row: int, level: float) -> np.ndarray:
        """A parameter's estimate and interval on a row, as the fit's summary has them."""
        summary = self.fit.results[self.subject].summary(level)
        return self.at(name, row, np.array([summary[k] for k in ("estimate", "lower", "upper")]))

    def conditions(
        self, among: np.ndarray | bool, columns: list[str] | None = None
    ) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """The labels and rows of each combination of the columns that split any parameter."""
        if columns is None:
            model = self.fit.model
            usual = [column for record in model.declare(None) for column in record.by]
            columns = [*usual, *(c for each in model.constraints.vary.values() for c in each)]
        columns = [column for column in dict.fromkeys(columns) if column in self.trials]
        found = [labels(self.trials, column) for column in columns]
        codes = np.column_stack([np.zeros(len(self.trials), int), *(code for code, _ in found)])
        for kind in np.unique(codes[np.broadcast_to(among, len(codes))], axis=0):
            rows = (codes == kind).all(axis=1) & among
            names = {column: self.trials[column].iloc[rows.argmax()] for column in columns}
            yield {"subject": self.subject, "model": self.fit.label} | names, rows


def each_subject(fit: Fit) -> Iterator[Fitted]:
    trials = with_contexts(fit.trials)
    return (Fitted(fit, name, trials.iloc[rows]) for name, rows in fit.rows.items())


def interval(name: str, values: np.ndarray, level: float) -> dict[str, Any]:
    """`values` (..., sets) as an estimate, and the ends of an interval if there are draws."""
    check_level(level)
    estimate, draws = values[..., 0][()], values[..., 1:]
    ends = [estimate * np.nan] * 2
    if draws.size:
        ends = list(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1))
    return {name: estimate, "lower": ends[0], "upper": ends[1]}


def with_ends(name: str, values: np.ndarray) -> dict[str, float]:
    """An estimate and the ends of its interval, as columns of a table that has several."""
    return dict(zip([name, f"{name}_lower", f"{name}_upper"], values, strict=True))

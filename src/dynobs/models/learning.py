"""A learner: two plain functions that carry a state from trial to trial.

`init(...)` gives the state before a session's first trial. `step(state, ...)` gives the state to
hand on, followed by its results for this trial. Their other arguments go by name, and are
parameters or columns. A built-in learner gets its parameters as `Lanes` of sets.
"""

import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dynobs.models import loops
from dynobs.models.graph import Argument, Arguments, Graph, Quantity, Stage, argument_names
from dynobs.parameters import Parameter
from dynobs.trials.rows import Rows

_LONGEST_GAP = 1000  # lost trials that a learner is taken through


@dataclass(frozen=True, eq=False)
class Learner:
    """`step` returns a value for each parameter in `drives`, and then one for each of `reports`.

    With `steps_through_gaps`, `step` also runs on each trial that a gap has lost, where every
    column is NaN. Otherwise such trials leave the state as it is.
    """

    init: Callable[..., Any]
    step: Callable[..., Any]
    drives: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    steps_through_gaps: bool = False

    @property
    def arguments(self) -> list[str]:
        return list(dict.fromkeys([*argument_names(self.init), *argument_names(self.step)[1:]]))

    def frozen(self, model: Any, trials: pd.DataFrame) -> "Learner":
        """The learner with its code as it is now, if the table has its columns."""
        return self

    def digest(self) -> str:
        """A hash of any code that is not the package's own."""
        return ""

    def stage(self, given: Arguments, starts: np.ndarray, constants: Any) -> "Learning":
        return Learning(self, given, starts, constants)

    def run(
        self,
        graph: Graph,
        rows: Rows,
        given: Mapping[str, Argument],
        carry_over: bool = False,
        constants: Any = None,
        lengths: Mapping[str, int] | None = None,
    ) -> dict[str, Quantity]:
        """Its results by name. Those in `lengths` are vectors: arrays (length, WIDTH) in `step`."""
        first = rows.first_rows
        lost = np.minimum(rows.lost[first], _LONGEST_GAP) * self.steps_through_gaps
        steps = np.cumsum(lost + 1) - 1  # each trial's step, after those that were lost
        arguments = Arguments(given, np.repeat(first, lost + 1), len(rows))
        starts, seen = np.zeros((2, len(arguments.data)), bool)
        starts[steps], seen[steps] = rows.starts[first] & (not carry_over), True
        starts[0] = True
        if lost.any():
            _blank(arguments, rows, seen, steps[lost > 0] - lost[lost > 0], first[lost > 0] - 1)
        sizes = {name: (lengths or {}).get(name, 0) for name in (*self.drives, *self.reports)}
        offsets = np.cumsum([0, *(max(1, size) for size in sizes.values())])
        stage = self.stage(arguments, starts, constants)
        stage.size = len(starts) * int(offsets[-1])
        stages = graph.add(stage, arguments.quantities.values())
        entries = stage.start + steps[rows.trial] * offsets[-1]
        return {
            name: Quantity(entries + offset, stages, size)
            for (name, size), offset in zip(sizes.items(), offsets, strict=False)
        }


def _blank(
    given: Arguments, rows: Rows, seen: np.ndarray, after_gap: np.ndarray, last_rows: np.ndarray
) -> None:
    """A lost trial shows nothing. The first of them still follows a known response."""
    given.data[~seen] = np.nan
    for place, name in enumerate(given.columns):
        if name in ("previous_response", "previous_correct"):
            given.data[after_gap, place] = rows.numbers(name.removeprefix("previous_"))[last_rows]


class Learning(Stage):
    """A learner on one subject's trials."""

    def __init__(
        self, learner: Learner, given: Arguments, starts: np.ndarray, constants: Any
    ) -> None:
        self._is_ours = loops.is_built_in(learner.step)
        kind = loops.PARAMETER if self._is_ours else loops.NUMBER
        names = argument_names(learner.init), argument_names(learner.step)[1:]
        plans = (given.plan(each, kind, loops.COLUMN) for each in names)
        self.loop, self.constants = (learner.init, learner.step, *plans), constants
        self.index, self.data, self.starts = given.index, given.data, starts

    @property
    def kind(self) -> Hashable | None:
        """A user's learner is checked on each subject's own rows."""
        return (self.loop, pickle.dumps(self.constants)) if self._is_ours else None

    def joined(self, stages: Sequence[Self], places: Sequence[np.ndarray], start: int) -> Self:
        joined = super().joined(stages, places, start)
        joined.starts = np.concatenate([each.starts for each in stages])
        return joined

    def run(self, table: np.ndarray, n_sets: int) -> None:
        loop = loops.over_trials(*self.loop)
        loop(table, self.start, self.index, self.data, self.constants, self.starts, n_sets)

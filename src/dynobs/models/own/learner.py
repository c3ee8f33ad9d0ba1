"""A user's learner: its declaration, checked, and a snapshot of its code."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dynobs.errors import unknown
from dynobs.models.graph import Arguments, argument_names
from dynobs.models.learning import Learner, Learning
from dynobs.models.own.declaring import Declared, records
from dynobs.models.own.guarded import GuardedLearning
from dynobs.models.own.mistakes import ObserverError, definition
from dynobs.models.own.snapshot import Snapshot, plain
from dynobs.parameters import Parameter

if TYPE_CHECKING:
    from dynobs.models.base import Model

_RESERVED = ("chain", "draw", "subject", "response")  # a saved fit's dimensions, and the data
_PAST = {"previous_response", "previous_correct"}


@dataclass(frozen=True, eq=False)
class UsersLearner(Learner):
    """It reads helpers and globals as Python does, when it is used. A fit keeps a snapshot."""

    driven: tuple[Parameter, ...] = ()
    snapshot: Snapshot | None = field(default=None, repr=False)

    @classmethod
    def checked(
        cls,
        model: "Model",
        init: Callable[..., Any],
        step: Callable[..., Any],
        parameters: Declared,
        drives: tuple[str, ...],
        reports: tuple[str, ...],
        steps_through_gaps: bool | None,
    ) -> "UsersLearner":
        """The learner, if it can be added to this model."""
        drivable = {each.name: each for each in model.declare(None)}
        for name in (name for name in drives or (None,) if name not in drivable):
            raise unknown("parameter to drive", name, drivable)
        own, driven = tuple(records(parameters)), tuple(drivable[name] for name in drives)
        functions = _plain_function("init", init), _plain_function("step", step)
        learner = cls(*functions, drives, reports, own, driven=driven)
        learner._check_names(model)
        if steps_through_gaps is None:
            read = set(model.learner_columns(learner))
            steps_through_gaps = bool(read) and read <= _PAST
        return replace(learner, steps_through_gaps=bool(steps_through_gaps))

    def _check_names(self, model: "Model") -> None:
        new = [each.name for each in self.parameters]
        taken = [*model.records, *model.columns, *_RESERVED, *_PAST]
        state, where = argument_names(self.step)[:1], definition(self.step)
        if not state or state[0] in {*new, *model.records, *model.columns} - {*self.drives}:
            raise ObserverError(f"{where} must take the state as its first argument.")
        if "response" in self.arguments:
            raise ObserverError(
                f"{self._reader('response')} takes response, but an observer cannot know its "
                "response before it answers. Take previous_response, which is nan if there is none."
            )
        for name in [*new, *self.reports]:
            if [*taken, *new, *self.reports].count(name) > 1:
                raise ObserverError(f"{name} is taken: give yours another name.")
        for name in (name for name in new if name not in self.arguments):
            raise ObserverError(
                f"The parameter {name} is declared, and neither init nor {where} takes it."
                + _hint(name, set(self.arguments).difference(new, model.records))
            )

    def _reader(self, name: str) -> str:
        return definition(self.step if name in argument_names(self.step)[1:] else self.init)

    def frozen(self, model: "Model", trials: pd.DataFrame) -> "UsersLearner":
        rows = model.rows(trials.drop(columns="response", errors="ignore"))
        for name in (name for name in model.learner_columns(self) if not rows.has(name)):
            raise ObserverError(
                f"{self._reader(name)} takes {name}, which is neither a declared parameter nor a "
                f"column of the table.{_hint(name, [*model.records, *map(str, trials.columns)])}"
            )
        code = self._code()
        return replace(self, init=code.init, step=code.step, snapshot=code)

    def _code(self) -> Snapshot:
        return self.snapshot or Snapshot.of(self.init, self.step)

    def digest(self) -> str:
        own = [(each.name, str(each.prior)) for each in self.parameters]
        return repr([self._code().digest, own, self.drives, self.reports, self.steps_through_gaps])

    def stage(self, given: Arguments, starts: np.ndarray, constants: Any) -> Learning:
        return GuardedLearning(self, self._code(), self.driven, given, starts)


def _plain_function(role: str, function: Any) -> FunctionType:
    function = plain(function)
    if not isinstance(function, FunctionType):
        raise ObserverError(f"{role} must be a plain function, not {function!r}.")
    if len(argument_names(function)) != function.__code__.co_argcount:
        raise ObserverError(f"{definition(function)} must name each argument, with no * or **.")
    return function


def _hint(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(known), n=1)
    return "".join(f" Did you mean {each}?" for each in close)

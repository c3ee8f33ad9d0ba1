"""Models made from a user's `init` and `step`."""

import copy
import hashlib
import inspect
from collections.abc import Callable
from difflib import get_close_matches
from types import FunctionType
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.base import Model
from dynobs.models.discrimination.believing import Believe, PriorLearner
from dynobs.models.discrimination.choices import example_sigma
from dynobs.models.discrimination.response import bias_record, sigma_record
from dynobs.models.learning import argument_names
from dynobs.models.localisation.learners import ReliabilityLearner
from dynobs.models.own.declaring import Declared, records
from dynobs.models.own.guarded import Belief, GuardedLearner
from dynobs.models.own.mistakes import ObserverError, definition
from dynobs.models.own.snapshot import Snapshot, plain
from dynobs.models.registry import BUILT_IN
from dynobs.parameters import Parameter, lapse
from dynobs.trials import binary, numbers, require, session_starts

Function = Callable[..., Any]

_RESERVED = ("chain", "draw", "subject", "response")  # a saved fit's dimensions, and the data


def reliability_learner(
    name: str, init: Function, step: Function, parameters: Declared = (), **options: Any
) -> Model:
    """A localiser that learns the light's reliability by your rule.

    `init(...)` gives the state before a session. `step(state, ...)` sees a row's cloud and
    returns `(state, precision of one dot)`. Their other arguments are, by name, parameters and
    columns. `parameters` gives each new name a range or a prior, as in
    `{"gamma": (0, 1), "memory": "lognormal(5, 1)"}`. Other keywords are those of `dynobs.model`.
    """
    return OwnReliabilityLearner(name, init, step, parameters, **options)


def context_learner(
    name: str, init: Function, step: Function, parameters: Declared = (), **options: Any
) -> Model:
    """A two-choice observer that sets its threshold by your rule.

    As `reliability_learner`, but `step` returns `(state, probability that this row's stimulus is
    positive)`. A row's `category` and `stimulus` may change the state, and not that row's belief.
    """
    return OwnContextLearner(name, init, step, parameters, **options)


class OwnModel(Model):
    """It reads helpers and globals as Python does, when it is used. A fit keeps a snapshot."""

    belief: ClassVar[Belief]

    def __init__(
        self, name: str, init: Function, step: Function, parameters: Declared, **options: Any
    ) -> None:
        if not isinstance(name, str) or not name.strip() or name in BUILT_IN:
            raise InputError(
                f"First give your model a name that no built-in one has, not {name!r}."
            )
        self.name, self._own = name, records(parameters)
        self._functions = _checked("init", init), _checked("step", step)
        self._snapshot: Snapshot | None = None
        self.description = (inspect.getdoc(step) or "An observer of your own.").partition("\n")[0]
        super().__init__(**options)
        self._names = [record.name for record in self.declare(None)]
        self._check_names()
        extra = [name for name in self._readers() if name not in [*self._names, *self.columns]]
        self.optional_columns = tuple(dict.fromkeys([*self.optional_columns, *extra]))

    def _readers(self) -> dict[str, FunctionType]:
        """Each argument besides the state, and a function that takes it."""
        init, step = self._functions
        by_step = dict.fromkeys(argument_names(step)[1:], step)
        return dict.fromkeys(argument_names(init), init) | by_step

    def _check_names(self) -> None:
        readers, step = self._readers(), self._functions[1]
        if not argument_names(step) or argument_names(step)[0] in [*self._names, *self.columns]:
            raise ObserverError(f"{definition(step)} must take the state as its first argument.")
        if "response" in readers:
            raise ObserverError(
                f"{definition(readers['response'])} takes response, but a learner sees stimuli and "
                "feedback only: a simulation has no responses yet."
            )
        for name in (record.name for record in self._own):
            if self._names.count(name) > 1 or name in (*_RESERVED, *self.columns):
                raise ObserverError(f"{name} is taken: give your parameter another name.")
            if name not in readers:
                raise ObserverError(
                    f"The parameter {name} is declared, and neither init nor {definition(step)} "
                    f"takes it.{_hint(name, [*readers.keys() - {*self._names}])}"
                )

    def with_data_defaults(self, trials: pd.DataFrame) -> Self:
        require(trials, self.columns, self.name)
        for name, function in self._readers().items():
            if name not in self._names and name not in trials:
                known = [*self._names, *map(str, trials.columns)]
                raise ObserverError(
                    f"{definition(function)} takes {name}, which is neither a declared parameter "
                    f"nor a column of the table.{_hint(name, known)}"
                )
        kept = copy.copy(super().with_data_defaults(trials))
        kept._snapshot = self._code()
        kept._functions = kept._snapshot.init, kept._snapshot.step
        return kept

    def _code(self) -> Snapshot:
        return self._snapshot or Snapshot.of(*self._functions)

    def guarded(self) -> GuardedLearner:
        return GuardedLearner(self._code(), self._names, self.belief)

    def code_digest(self) -> str:
        facts = (super().code_digest(), type(self).__name__, self._code().digest, self._own)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"<Your model {self.name!r}, with the parameters {', '.join(self._names)}>"


class OwnReliabilityLearner(OwnModel, ReliabilityLearner):
    belief = Belief("the precision of one dot, finite and above 0", 1e-100, 1e100)
    learner = property(OwnModel.guarded)  # type: ignore[assignment]

    def own_parameters(self, size: float) -> list[Parameter]:
        return self._own

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        return super().example(trials) | {record.name: record.typical for record in self._own}


class OwnContextLearner(OwnModel, PriorLearner):
    belief = Belief("the probability of a positive stimulus", 0.0, 1.0, ("category", "stimulus"))
    columns = ("stimulus",)
    optional_columns = ("category", "contrast", "category_mean", "category_sd")

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        return [sigma_record(trials, by=("contrast",)), *self._own, bias_record(trials), lapse()]

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        usual = {name: value for name, value in super().example(trials).items() if name != "sigma"}
        return example_sigma(self, trials) | usual

    def learner(self, trials: pd.DataFrame, cells: np.ndarray) -> Believe:
        learner = self.guarded()
        columns = {
            name: binary(trials, name)
            if name == "category"
            else numbers(trials, name, missing=True)
            for name in learner.columns
        }
        return learner.bind(columns, session_starts(trials), cells)


def _checked(role: str, function: Any) -> FunctionType:
    function = plain(function)
    if not isinstance(function, FunctionType):
        raise ObserverError(f"{role} must be a plain function, not {function!r}.")
    if len(argument_names(function)) != function.__code__.co_argcount:
        raise ObserverError(f"{definition(function)} must name each argument, with no * or **.")
    return function


def _hint(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {each}?" for each in get_close_matches(name.lower(), known, n=1))

"""The interface that every model has."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.models.observer import Likelihood, Observer
from dynobs.models.own.classes import digest_with_classes
from dynobs.parameters import Constraints, Parameter, Space, Theta
from dynobs.parameters.constraints import bare, look_up
from dynobs.streams import resolve_seed, stream
from dynobs.trials import checked_table, merge_spellings, require, subject_rows, text

# Values by name; or a table like `fit.summary()`, with `subject`, `parameter` and `estimate`.
Params: TypeAlias = Mapping[str, float] | pd.DataFrame

_ESTIMATES = ["subject", "parameter", "estimate"]
_CONSTRAINTS = ("fixed", "tied", "shared", "vary", "priors")


class Model(ABC):
    """An observer with named parameters.

    A subclass takes its own options in `configure`, lists its parameters in `declare`, and turns
    one subject's rows into an `Observer` in `prepare`. Every model also takes the keywords
    `fixed`, `tied`, `shared`, `vary` and `priors` (see `Constraints`), and a `label` for tables.
    """

    name: str
    description: str
    columns: tuple[str, ...]  # needed besides `response`
    optional_columns: tuple[str, ...] = ()
    uses_history: ClassVar[bool] = True
    resample: ClassVar[str] = "trials"  # the default bootstrap: "trials" or "model"

    def __init__(self, *, label: str | None = None, **options: Any) -> None:
        constraints = {key: options.pop(key) for key in _CONSTRAINTS if key in options}
        for key in options:
            if key not in self.option_names():
                raise unknown(f"option of {self.name}", key, [*self.option_names(), *_CONSTRAINTS])
        self._label = label
        self._options = {key: _plain(value) for key, value in options.items()}
        self.configure(**self._options)
        self.constraints = Constraints.checked(self.declare(None), **constraints)

    @classmethod
    def option_names(cls) -> list[str]:
        return list(inspect.signature(cls.configure).parameters)[1:]

    def configure(self) -> None:  # noqa: B027
        """Check and keep the model's own options, which are this method's keywords."""

    @abstractmethod
    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        """Every parameter, with priors scaled to one subject's table (to 1 if there is none)."""

    @abstractmethod
    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> Observer:
        """Check one subject's rows, which are in order and may lack `response`."""

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        """The rows that a parameter acts on, for parameters that do not act on all."""
        return {}

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        """Options that the user left open and that the whole table, of all subjects, settles."""
        return {}

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """Plausible values, for a simulation whose user gives none."""
        return {record.name: record.idle for record in self.declare(trials)}

    def completed(self, trials: pd.DataFrame, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params`, and an example value for each free parameter that they leave out."""
        example = self.example(trials)
        usual = {
            record.name: record.typical if value is None else value
            for record in self.space(trials).free
            for value in [look_up(example, record.name)]
            if look_up(params, record.name) is None
        }
        return dict(params) | usual

    def code_digest(self) -> str:
        """A hash that changes with any code that this model's numbers depend on."""
        return digest_with_classes(type(self))

    @property
    def label(self) -> str:
        """The name that result tables show."""
        return self._label or self.default_label()

    def default_label(self) -> str:
        return self.name

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that rebuild this model, as plain JSON values."""
        label = {"label": self._label} if self._label else {}
        return copy.deepcopy(self._options) | self.constraints.as_options() | label

    def with_options(self, **changes: Any) -> Self:
        """A copy with some options replaced."""
        changed = copy.copy(self)
        Model.__init__(changed, **(self.options | changes))
        return changed

    def with_data_defaults(self, trials: pd.DataFrame) -> Self:
        """The model with the options that this table settles."""
        require(trials, self.columns, self.name)
        found = self.options_from(trials)
        return self.with_options(**found) if found else self

    def subject_rows(self, trials: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        return subject_rows(trials, strict=self.uses_history)

    def space(self, trials: pd.DataFrame) -> Space:
        """The free parameters of a table."""
        return Space(self.declare(trials), self.constraints, trials, self.active_rows(trials))

    def likelihood(self, trials: pd.DataFrame, weights: np.ndarray | None = None) -> Likelihood:
        """The likelihood of one subject's rows, in order, under a model that is `settled`."""
        space = self.space(trials)
        observer = self.prepare(trials, space.cells)
        weights = np.ones(len(trials)) if weights is None else weights
        again = partial(self._with_responses, trials, space.cells)
        return Likelihood(space, observer, weights, with_responses=again)

    def _with_responses(self, trials: pd.DataFrame, cells: np.ndarray, new: np.ndarray) -> Observer:
        return self.prepare(trials.assign(response=new), cells)

    def used_columns(self, trials: pd.DataFrame) -> list[str]:
        """The table's columns that this model's numbers depend on."""
        varied = [column for columns in self.constraints.vary.values() for column in columns]
        used = {"subject", "session", "trial", "response", *self.columns, *self.optional_columns}
        return [column for column in trials.columns if column in used or column in varied]

    def check_levels(self, trials: pd.DataFrame, names: Iterable[str] = ()) -> None:
        """Refuse a level, in the constraints or in `names`, that no subject has."""
        asked = self.constraints.named_levels() | {name for name in names if name != bare(name)}
        if asked:
            levels = self.space(trials).levels
            known = [level for each in levels.values() for level in each]
            for name in sorted(asked.difference(known)):
                raise unknown("parameter", name, known)

    def predict(self, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
        """Probabilities with a row for each trial and a column for each response, ascending."""
        parts = {}
        for subject, rows, likelihood, values in self._each_subject(trials, params):
            observer = likelihood.observer
            found = observer.probabilities(_theta(likelihood, values))
            parts[subject] = pd.DataFrame(found, rows, observer.responses)
        return pd.concat(parts.values()).sort_index().sort_index(axis=1).set_axis(trials.index)

    def log_likelihood(self, trials: pd.DataFrame, params: Params) -> np.ndarray:
        """A value for each row; 0 where there is no response."""
        require(trials, ["response"], "A likelihood")
        result = np.zeros(len(trials))
        for _, rows, likelihood, values in self._each_subject(trials, params):
            result[rows] = likelihood.by_row(values[None])[:, 0]
        return result

    def simulate(
        self, trials: pd.DataFrame, params: Params, seed: int | None = None
    ) -> pd.DataFrame:
        """The trials, with a new `response`."""
        seed, response = resolve_seed(seed), np.full(len(trials), np.nan)
        for subject, rows, likelihood, values in self._each_subject(trials, params, blank=True):
            rng = stream(seed, "simulate", text(subject))
            response[rows] = likelihood.observer.simulate(_theta(likelihood, values), rng)
        return trials.assign(response=response)

    def beliefs(self, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
        """The observer's hidden states, with a row for each trial."""
        parts = [
            pd.DataFrame(likelihood.observer.beliefs(_theta(likelihood, values)), rows)
            for _, rows, likelihood, values in self._each_subject(trials, params)
        ]
        return pd.concat(parts).sort_index().set_axis(trials.index)

    def _each_subject(
        self, trials: pd.DataFrame, params: Params, blank: bool = False
    ) -> Iterator[tuple[Hashable, np.ndarray, Likelihood, np.ndarray]]:
        """With `blank`, the responses settle the options and are then left out."""
        trials = checked_table(trials)
        trials = merge_spellings(trials, self.used_columns(trials))
        model = self.with_data_defaults(trials)
        trials = trials.drop(columns="response", errors="ignore") if blank else trials
        subjects = model.subject_rows(trials)
        values = _by_subject(params, subjects)
        model.check_levels(trials, params if isinstance(params, Mapping) else ())
        for subject, rows in subjects.items():
            likelihood = model.likelihood(trials.iloc[rows])
            yield subject, rows, likelihood, likelihood.space.vector(values[text(subject)])

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"dynobs.model({self.name!r}{options})"


def _theta(likelihood: Likelihood, values: np.ndarray) -> Theta:
    return likelihood.space.expand(values[None])


def _by_subject(params: Params, subjects: Iterable[Hashable]) -> dict[str, Mapping[str, float]]:
    names = [text(subject) for subject in subjects]
    if isinstance(params, Mapping):
        return dict.fromkeys(names, params)
    if not isinstance(params, pd.DataFrame) or {*_ESTIMATES} - {*params}:
        raise InputError(f"params is a dict, or a table with the columns {', '.join(_ESTIMATES)}.")
    found: dict[str, dict[str, float]] = {name: {} for name in names}
    for subject, name, value in params[_ESTIMATES].itertuples(False):
        if name in found.setdefault(text(subject), {}):
            raise InputError(f"The table of parameters gives {name} twice for subject {subject}.")
        found[text(subject)][name] = value
    return dict(found)


def _plain(value: Any) -> Any:
    """Arrays and tuples as lists, so that options can be stored as JSON."""
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list | tuple | range) else value

"""The interface that every model has."""

import copy
import hashlib
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd

from dynobs.checks import flag
from dynobs.errors import InputError, unknown
from dynobs.models import leaks
from dynobs.models.declaration import Declaration
from dynobs.models.learning import Learner
from dynobs.models.likelihood import Likelihood
from dynobs.models.observer import Observer
from dynobs.models.own.classes import digest_with_classes
from dynobs.models.own.declaring import Declared
from dynobs.models.own.learner import UsersLearner
from dynobs.parameters import Constraints, Parameter, Space
from dynobs.parameters.constraints import bare, look_up, names_in, spelling
from dynobs.parameters.expressions import refuse_distorted_lags
from dynobs.parameters.formulas import Formula
from dynobs.streams import resolve_seed, stream
from dynobs.trials import checked_table, in_order, merge_spellings, require, subject_rows, text
from dynobs.trials.order import by_session_names
from dynobs.trials.rows import FROM_RESPONSES, Rows

# Values by name; or a table like `fit.summary()`, with `subject`, `parameter` and `estimate`.
Params: TypeAlias = Mapping[str, float] | pd.DataFrame

_ESTIMATES = ["subject", "parameter", "estimate"]
_CONSTRAINTS = ("free", "fixed", "tied", "shared", "vary", "priors")
_ORDER = ("subject", "session", "trial")

# The package's own models by name. A class that gives itself a `name` enters here.
BUILT_IN: dict[str, type["Model"]] = {}


class Model:
    """An observer with named parameters. Make one with `dynobs.model`.

    A subclass lists its `parameters`, and names the `observer` that turns them into responses and
    any `learners` that drive some of them. Its own options are the keywords of `configure`.
    """

    name: str
    description: str
    observer: ClassVar[type[Observer]]
    columns: tuple[str, ...]  # needed besides `response`
    optional_columns: tuple[str, ...] = ()
    learners: tuple[Learner, ...] = ()
    two_choices: ClassVar[bool] = False
    uses_history = False  # it does anyway if it has a learner or a lag
    resample: ClassVar[str] = "trials"  # the default bootstrap: "trials" or "model"
    history_terms: ClassVar[dict[str, tuple[str, ...]]] = {}  # worth trying, by parameter

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and cls.__module__.startswith("dynobs.models."):
            BUILT_IN[cls.name] = cls

    def __init__(self, *, label: str | None = None, **options: Any) -> None:
        constraints = {key: options.pop(key) for key in _CONSTRAINTS if key in options}
        for key in options:
            if key not in self.option_names():
                raise unknown(f"option of {self.name}", key, [*self.option_names(), *_CONSTRAINTS])
        self._label = label
        self._options = {key: _plain(value) for key, value in options.items()}
        for configure in (self._configure_any, self.configure):
            configure(**{k: v for k, v in self._options.items() if k in _keywords(configure)})
        records = self._declaration.records(self.parameters(None))
        self.constraints = Constraints.checked(records, **constraints)
        # Every parameter by name, the driven ones included, with priors that fit no table.
        self.records = {each.name: each for each in [*self.parameters(None), *self.declare(None)]}
        now, earlier = self._reads()
        self.is_closed_loop = not (now | earlier).isdisjoint(FROM_RESPONSES)
        remembers = self.learners or earlier or self.is_closed_loop or "trials_since_switch" in now
        self.uses_history = type(self).uses_history or bool(remembers)

    def _configure_any(
        self,
        formulas: Mapping[str, str] | None = None,
        gaps: bool = True,
        carry_over: bool = False,
        ignore: Iterable[str] = (),
        codings: Mapping[str, Any] | None = None,
    ) -> None:
        if not (isinstance(formulas, Mapping | None) and isinstance(codings, Mapping | None)):
            raise InputError("formulas takes a dict by parameter, as in {'bias': 'lag(response)'}.")
        self.formulas = {name: Formula.of(given) for name, given in (formulas or {}).items()}
        self.gaps, self.carry_over = flag("gaps", gaps), flag("carry_over", carry_over)
        self.ignore, self.codings = names_in(ignore), dict(codings or {})

    @property
    def _declaration(self) -> Declaration:
        return Declaration(self.learners, self.formulas, self.codings)

    @classmethod
    def option_names(cls) -> list[str]:
        return [*_keywords(cls.configure), *_keywords(cls._configure_any)]

    def configure(self) -> None:
        """Check and keep the model's own options, which are this method's keywords."""

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        """Its own parameters, with priors scaled to one subject's table (to 1 if there is none)."""
        raise NotImplementedError

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        """The rows that a parameter acts on, for parameters that do not act on all."""
        return {}

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        """Options that the user left open and that the whole table, of all subjects, decides."""
        return {}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """Values for `example`, where the priors' medians would be poor ones."""
        return {}

    def for_held_out_trials(self) -> Self:
        """The model that cross-validation fits."""
        return self

    def all_formulas(self) -> list[Formula]:
        return list(self.formulas.values())

    def default_label(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        """The name that result tables show."""
        return self._label or self.default_label()

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that rebuild this model, as plain JSON values."""
        label = {"label": self._label} if self._label else {}
        return copy.deepcopy(self._options) | self.constraints.as_options() | label

    def with_options(self, **changes: Any) -> Self:
        """A copy with some options replaced.

        Parameters
        ----------
        **changes
            Options of `dynobs.model`. A new `fixed` replaces the whole of the old one.

        Returns
        -------
        Model
            The copy.

        Examples
        --------
        >>> learner.with_options(fixed={"lapse": 0})
        """
        changed = copy.copy(self)
        Model.__init__(changed, **(self.options | changes))
        return changed

    def with_learner(
        self,
        name: str,
        init: Callable[..., Any],
        step: Callable[..., Any],
        parameters: Declared = (),
        *,
        drives: str | Iterable[str],
        reports: str | Iterable[str] = (),
        steps_through_gaps: bool | None = None,
        **options: Any,
    ) -> Self:
        """A new model, in which your learner gives some parameters their value on each trial.

        Parameters
        ----------
        name
            The new model's name.
        init
            Returns the state before a session's first trial.
        step
            Takes the state, and returns the next state, this trial's value for each name in
            `drives`, and one for each name in `reports`. The other arguments of both functions go
            by name: parameters, columns, `previous_response` and `previous_correct`.
        parameters
            A range or a prior for each new parameter, as in `{"rate": (0, 1)}`.
        drives
            The parameters that the learner sets. They are no longer fitted.
        reports
            Names for further results, such as a prediction error. `beliefs` has them.
        steps_through_gaps
            Whether `step` also runs, with every column NaN, on the trials that a gap in `trial`
            has lost. By default it does if it reads responses alone.
        **options
            Those of `dynobs.model`, such as `fixed`.

        Returns
        -------
        Model
            The new model.

        Examples
        --------
        >>> def step(shift, previous_response, rate):
        ...     if not math.isnan(previous_response):
        ...         shift += rate * (2 * previous_response - 1 - shift)
        ...     return shift, shift
        >>> sdt = dynobs.model("sdt")
        >>> sdt.with_learner("sticky", lambda: 0.0, step, {"rate": (0, 1)}, drives="bias")
        """
        if not isinstance(name, str) or not name.strip() or name in BUILT_IN:
            raise InputError(
                f"First give your model a name that no built-in one has, not {name!r}."
            )
        results = names_in(drives), names_in(reports)
        learner = UsersLearner.checked(self, init, step, parameters, *results, steps_through_gaps)
        changed = copy.copy(self)
        changed.name, changed.learners, changed._label = name, (*self.learners, learner), None
        changed.description = (inspect.getdoc(step) or "An observer of your own.").partition("\n")[
            0
        ]
        return changed.with_options(**merged_options(changed.options, options))

    def extensions(self, trials: pd.DataFrame) -> dict[str, Self]:
        """The models with one more parameter or history term, by the flag that asks for each."""
        space, rows, found = self.space(trials), self.rows(trials), {}
        for name, record in space.records.items():
            is_open = name not in [*self.formulas, *self.constraints.fixed, *self.constraints.tied]
            if record.off and is_open and space.levels[name] and name in self.records:
                found[f"--free {name}"] = self.with_options(free=[*self.constraints.free, name])
        for name, terms in self.history_terms.items():
            own = self.formulas.get(name)
            for term in terms if space.levels.get(name, True) and name in self.records else ():
                needed = Formula.of(term).variables(True) | Formula.of(term).variables(False)
                if all(map(rows.has, needed)) and not (own and term in own.terms):
                    formulas = {name: f"{own.text} + {term}" if own else term}
                    options = merged_options(self.options, {"formulas": formulas})
                    found[f"--formula '{name} ~ {formulas[name]}'"] = self.with_options(**options)
        return found

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        """Every parameter that takes a value: its own, its learners' and its formulas'."""
        rows = self.rows(trials) if trials is not None and self.formulas else None
        own = self.parameters(trials if trials is None else self._visible(trials))
        return self._declaration.records(own, self.constraints, rows)

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """Plausible values of the free parameters, for a simulation whose user gives none.

        Parameters
        ----------
        trials
            A table with the model's columns. It may hold several subjects.

        Returns
        -------
        dict
            The values by name.

        Examples
        --------
        >>> learner.example(clouds)
        """
        usual, free = self.usual_values(self._visible(trials)), self.space(trials).free
        named = {name for record in free for name in (record.name, bare(record.name))}
        rest = {bare(r.name): r.example for r in free if look_up(usual, r.name) is None}
        return {name: value for name, value in (rest | usual).items() if name in named}

    def completed(self, trials: pd.DataFrame, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params`, and an example value for each free parameter that they leave out.

        Parameters
        ----------
        trials
            A table with the model's columns. It may hold several subjects.
        params
            The values that you choose, by name.

        Returns
        -------
        dict
            The values by name.

        Examples
        --------
        >>> learner.completed(clouds, {"kappa": 30})
        """
        example, names = self.example(trials), self.space(trials).names
        missing = [name for name in names if look_up(params, name) is None]
        return dict(params) | {name: look_up(example, name) for name in missing}

    def code_digest(self) -> str:
        """A hash that changes with any code that this model's numbers depend on."""
        facts = [digest_with_classes(type(self)), *(each.digest() for each in self.learners)]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def used_columns(self, trials: pd.DataFrame) -> list[str]:
        """The table's columns that this model's numbers depend on."""
        used = {*_ORDER, "response", *self.columns, *self.optional_columns}.union(*self._reads())
        used |= {"category"} if used & {"correct", "previous_correct"} else set()
        used |= {"context"} if "trials_since_switch" in used else set()
        return [name for name in trials.columns if name in used and name not in self.ignore]

    def _reads(self) -> tuple[set[str], set[str]]:
        """The names that it reads on a trial itself, and those that it reads on earlier ones."""
        now = {column for columns in self.constraints.vary.values() for column in columns}
        now |= {column for learner in self.learners for column in self.learner_columns(learner)}
        now |= {name for each in self.all_formulas() for name in each.variables(lagged=False)}
        earlier = {name for each in self.all_formulas() for name in each.variables(lagged=True)}
        return now, earlier | self.past_columns()

    def past_columns(self) -> set[str]:
        """The columns whose earlier values its own rule reads."""
        return set()

    def learner_columns(self, learner: Learner) -> list[str]:
        """A learner's arguments that are no parameter and no result of an earlier learner."""
        # A user's column keeps its meaning if a parameter that is off has the same name.
        is_users, own = (
            isinstance(learner, UsersLearner),
            {each.name for each in learner.parameters},
        )
        given = {name for name, each in self.records.items() if not (each.off and is_users)} | own
        before = self.learners[: (*self.learners, learner).index(learner)]
        given = given.difference(learner.drives).union(*(each.reports for each in before))
        return [name for name in learner.arguments if name not in given]

    def with_data_defaults(self, trials: pd.DataFrame) -> Self:
        """The model with the options that this table decides, and with its code as it is now."""
        trials = self._visible(trials)
        require(trials, self.columns, self.name)
        found = self.options_from(trials)
        if self.all_formulas() or self._own_columns():
            rows, codings = self.rows(in_order(trials)), copy.deepcopy(self.codings)
            for formula in self.all_formulas():
                formula.regressors(rows.with_stand_in_responses(), codings)
            leaks.refuse_peeking(rows, self._reads()[0])
            found |= {"codings": codings} if codings != self.codings else {}
        model = self.with_options(**found) if found else copy.copy(self)
        model.learners = tuple(each.frozen(self, trials) for each in self.learners)
        return model

    def _own_columns(self) -> set[str]:
        """The names that the user made it read."""
        ours = {*self.columns, *self.optional_columns, "response", "previous_response"}
        return set.union(*self._reads()) - ours

    def check_fittable(self, trials: pd.DataFrame) -> None:
        """Refuse what would mislead a fit to this table, of all subjects."""
        self._check_constraints(trials)
        refuse_distorted_lags(self.codings)

    def _check_constraints(self, trials: pd.DataFrame) -> None:
        self.check_levels(trials, self.constraints.named_levels())
        for name, prior in self.constraints.priors.items():
            self.records[bare(name)].check_prior(prior)

    def check_levels(self, trials: pd.DataFrame, names: Iterable[str]) -> None:
        """Refuse a level that no subject has."""
        if asked := sorted(name for name in names if name != bare(name)):
            known = {spelling(k): k for each in self.space(trials).levels.values() for k in each}
            for name in (name for name in asked if spelling(name) not in known):
                raise unknown("parameter", name, known.values())

    def _visible(self, trials: pd.DataFrame) -> pd.DataFrame:
        return trials.drop(columns=list(self.ignore), errors="ignore") if self.ignore else trials

    def rows(self, trials: pd.DataFrame) -> Rows:
        return Rows(self._visible(trials), self.two_choices, self.gaps)

    def subject_rows(self, trials: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        found = subject_rows(trials, strict=self.uses_history)
        if self.carry_over:  # only then does the sessions' order matter
            return {subject: by_session_names(trials, rows) for subject, rows in found.items()}
        return found

    def space(self, trials: pd.DataFrame) -> Space:
        """The free parameters of a table."""
        trials = self._visible(trials)
        active = self._declaration.active_rows(self.active_rows(trials))
        return Space(self.declare(trials), self.constraints, trials, active)

    def likelihood(self, trials: pd.DataFrame, weights: np.ndarray | None = None) -> Likelihood:
        """The likelihood of one subject's rows, in order, once the model has its data defaults."""
        return Likelihood.of(self.observer(self, self.rows(trials), self.space(trials)), weights)

    def predict(self, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
        """The probability of each response on each trial, given the recorded past.

        Parameters
        ----------
        trials
            A table with the model's columns. It may hold several subjects.
        params
            Values by name, or each subject's own, as `fit.estimates()` gives them.

        Returns
        -------
        DataFrame
            A table with a row for each trial and a column for each response, ascending.

        Examples
        --------
        >>> dynobs.model("sdt").predict(pd.DataFrame({"stimulus": [-1, 2]}), {"sigma": 2})
        """
        parts = [
            pd.DataFrame(likelihood.probabilities(values), rows, likelihood.responses)
            for _, rows, likelihood, values in self._each_subject(trials, params)
        ]
        return pd.concat(parts).sort_index().sort_index(axis=1).set_axis(trials.index)

    def log_likelihood(self, trials: pd.DataFrame, params: Params) -> np.ndarray:
        """The log-likelihood of each row's response, given the recorded past.

        Parameters
        ----------
        trials, params
            As in `predict`.

        Returns
        -------
        ndarray
            A number for each row, which is 0 if the row has no response.

        Examples
        --------
        >>> learner.log_likelihood(clouds, params).sum()
        """
        require(checked_table(trials), ["response"], "A likelihood")
        result = np.zeros(len(trials))
        for _, rows, likelihood, values in self._each_subject(trials, params):
            result[rows] = likelihood.by_row(values[None])[:, 0]
        return result

    def simulate(
        self, trials: pd.DataFrame, params: Params, seed: int | None = None
    ) -> pd.DataFrame:
        """Simulate the observer. Each simulated response feeds the later trials' history.

        Parameters
        ----------
        trials, params
            As in `predict`.
        seed
            The seed of the random numbers.

        Returns
        -------
        DataFrame
            A copy of the trials, with a new column `response`.

        Examples
        --------
        >>> learner.simulate(clouds, params, seed=1)
        """
        seed, response = resolve_seed(seed), np.full(len(trials), np.nan)
        for subject, rows, likelihood, values in self._each_subject(trials, params, blank=True):
            rng = stream(seed, "simulate", text(subject))
            response[rows] = likelihood.observer.simulate(values, rng)
        return self.with_response(trials, response)

    def with_response(self, trials: pd.DataFrame, response: np.ndarray) -> pd.DataFrame:
        """The table with new responses, and with its `correct` in step if the model reads that."""
        simulated = trials.assign(response=response)
        if self.is_closed_loop and "correct" in trials and "correct" not in self.rows(trials).table:
            simulated["correct"] = self.rows(simulated.drop(columns="correct")).numbers("correct")
        return simulated

    def beliefs(self, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
        """The observer's hidden states on each trial.

        Parameters
        ----------
        trials, params
            As in `predict`.

        Returns
        -------
        DataFrame
            A row for each trial, and a column for each hidden state.

        Examples
        --------
        >>> learner.beliefs(clouds, params)
        """
        parts = [
            pd.DataFrame(likelihood.beliefs(values), rows)
            for _, rows, likelihood, values in self._each_subject(trials, params)
        ]
        return pd.concat(parts).sort_index().set_axis(trials.index)

    def check_simulation(self, trials: pd.DataFrame, params: Iterable[str] = ()) -> None:
        """Refuse a misspelt level, and a column that would replay the recorded responses."""
        self._check_constraints(trials)
        self.check_levels(trials, params)
        if "response" in trials and self._own_columns():
            leaks.refuse_replaying(self.rows(in_order(trials)), self._own_columns())

    def _each_subject(
        self, trials: pd.DataFrame, params: Params, blank: bool = False
    ) -> Iterator[tuple[Hashable, np.ndarray, Likelihood, np.ndarray]]:
        """With `blank`, the responses decide the options and are then left out."""
        trials = checked_table(trials)
        trials = merge_spellings(trials, self.used_columns(trials))
        model = self.with_data_defaults(trials)
        subjects = model.subject_rows(trials)
        values = _by_subject(params, subjects)
        # A misspelt level would pass unnoticed only where its bare name has a value too.
        given = params if isinstance(params, Mapping) else {}
        shadowed = [k for k in [*given, *self.constraints.named_levels()] if bare(k) in given]
        (model.check_simulation if blank else model.check_levels)(trials, shadowed)
        if blank and not (model.all_formulas() or model.is_closed_loop):
            trials = trials.drop(columns="response", errors="ignore")
        for subject, rows in subjects.items():
            likelihood = model.likelihood(trials.iloc[rows])
            yield subject, rows, likelihood, likelihood.space.vector(values[text(subject)])

    def __repr__(self) -> str:
        if self.name not in BUILT_IN:
            names = ", ".join(record.name for record in self.declare(None) if not record.off)
            return f"<Your model {self.name!r}, with the parameters {names}>"
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"dynobs.model({self.name!r}{options})"


def merged_options(own: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """`more`, added to what a model has: one more fixed parameter must not free the others."""
    merged = dict(more)
    for key in more.keys() & own.keys():
        if isinstance(more[key], Mapping):
            merged[key] = {**own[key], **more[key]}
        elif key in ("free", "shared"):
            merged[key] = list(dict.fromkeys([*own[key], *names_in(more[key])]))
    return merged


def _keywords(method: Callable[..., Any]) -> list[str]:
    code = getattr(method, "__func__", method).__code__
    return list(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount])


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

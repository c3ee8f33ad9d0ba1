"""A model on one subject's rows: its parameters on each row, its rule and its read-out."""

import copy
import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dynobs.errors import InputError, RowError
from dynobs.models.graph import Argument, Graph, Quantity
from dynobs.models.learning import Learner
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, maximum, minimum
from dynobs.numerics.special import exp
from dynobs.parameters import Space
from dynobs.parameters.formulas import Formula
from dynobs.trials.rows import Rows

if TYPE_CHECKING:
    from dynobs.models.base import Model

_LARGEST_EFFECT = 100.0  # of a formula on a log or logit scale, so that squares stay finite


class Observer(ABC):
    """`observer[name]` is a parameter on each row, from a constant, a formula or a learner.

    A subclass turns those into responses. Its methods take one set of free values.
    """

    responses: np.ndarray  # the possible ones, ascending; for continuous reports, a grid of them
    rugged = False  # whether the best peak is often a narrow one, which few searches find
    erratic: tuple[str, ...] = ()  # parameters along which the likelihood has many narrow peaks

    def __init__(self, model: "Model", rows: Rows, space: Space) -> None:
        self.model, self.rows, self.space = model, rows, space
        self.graph = Graph(space, len(rows))
        self.undefined = np.zeros(len(rows), bool)  # missed trials that lack a formula's column
        self._known: dict[str, Quantity | None] = {}
        self._learnt: dict[Learner, dict[str, Quantity]] = {}
        self._empty_terms: dict[str, tuple[str, int]] = {}

    @abstractmethod
    def log_likelihood(self) -> Quantity:
        """The log-probability of each response, with no value on the rows that have none."""

    @abstractmethod
    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Probabilities (rows, responses); NaN on a row that asks for no response."""

    @abstractmethod
    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A response for each row, with all of the observer's noise, given the recorded past.

        The random numbers that a row takes must not depend on the responses (see `simulate`).
        """

    def hidden_states(self) -> dict[str, Quantity]:
        """By name: here what learners report, and the parameters that change."""
        named = {name: self[name] for name in self.model.formulas}
        for learner in self.model.learners:
            named |= self._results(learner) | {name: self[name] for name in learner.drives}
        return named

    @cached_property
    def _states(self) -> dict[str, Quantity]:
        return self.hidden_states()

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The hidden states, each with a value a row."""
        found = self.graph.evaluate(values, *self._states.values())
        return dict(zip(self._states, found, strict=True))

    def check_data(self, weights: np.ndarray) -> list[str]:
        """Reasons to doubt a fit to the rows with these weights. Raise where none can be made."""
        return []

    def check_maximum(self, weights: np.ndarray, values: np.ndarray) -> list[str]:
        """Reasons to doubt a maximum of the likelihood. Raise where it is no estimate at all."""
        return []

    def scores(self, values: np.ndarray) -> dict[str, float]:
        """Further scores of a maximum-likelihood fit."""
        return {}

    @cached_property
    def short_cut(self) -> Any:
        """A quick way to the maxima, if there is one. See `Likelihood.maximise`."""
        return None

    def given_paths(self, values: np.ndarray) -> Self:
        return self

    def with_responses(self, response: np.ndarray) -> Self:
        return type(self)(self.model, self.rows.with_responses(response), self.space)

    def simulate(
        self, values: np.ndarray, rng: np.random.Generator, missed: np.ndarray | bool = False
    ) -> np.ndarray:
        """New responses, each of which feeds the history of the later ones.

        All rows are answered at once, again and again with the same noise, until the responses
        are those that the history assumed. A response depends on earlier ones alone, so that is
        exactly what answering trial by trial gives. It takes tens of rounds, or some hundreds
        for a long session of an observer whose own responses sway it strongly.
        """
        if not self.model.is_closed_loop:
            return np.where(missed | self.undefined, np.nan, self.respond(values, rng))
        noise, assumed = rng.spawn(1)[0], np.full(len(self.rows), np.nan)
        for _ in range(len(self.rows) + 1):
            observer = self.with_responses(assumed)
            response = observer.respond(values, copy.deepcopy(noise))
            response = np.where(missed | observer.undefined, np.nan, response)
            if np.allclose(response, assumed, rtol=1e-12, atol=0, equal_nan=True):
                break
            assumed = response
        return response

    def __getitem__(self, name: str) -> Quantity:
        if name not in self._known:
            self._known[name] = None
            self._known[name] = self._with_formula(name, self._plain(name))
        if (quantity := self._known[name]) is None:
            raise InputError(f"{name} drives itself through the learners, in a circle.")
        return quantity

    def is_off(self, name: str) -> bool:
        """Whether a parameter is held at its neutral value, so that its work can be skipped."""
        return self.graph.constant_value(self[name]) == self.model.records[name].neutral

    def learn(
        self,
        learner: Learner,
        constants: Any = None,
        lengths: Any = None,
        **given: Any,
    ) -> dict[str, Quantity]:
        """A learner's results. Arguments that are not given are parameters, or else columns."""
        names = [name for name in learner.arguments if name != "constants" or constants is None]
        found = {
            name: given[name] if name in given else self._argument(learner, name) for name in names
        }
        return learner.run(self.graph, self.rows, found, self.model.carry_over, constants, lengths)

    def terms(self, formula: Formula, prefix: str) -> dict[str, tuple[Quantity, np.ndarray]]:
        """Each coefficient of a formula, whose names start with `prefix`, and its regressor."""
        terms = {}
        for term, found in formula.regressors(self.rows, dict(self.model.codings)).items():
            name, empty = prefix + term, ~np.isfinite(found.columns).all(axis=1)
            if empty.any():
                self.undefined |= empty
                self._empty_terms[prefix.rstrip(":")] = term, int(empty.argmax())
            columns = np.where(empty, 0.0, found.columns.T)
            if not found.levels and len(columns):
                terms[name] = self[name], columns[0]
            for level, column in zip(found.levels, columns, strict=False):
                if (full := f"{name}[{level}]") in self.space.levels[name]:
                    terms[full] = Quantity(self.space.entries(full)), column
        return terms

    def _plain(self, name: str) -> Quantity:
        for learner in self.model.learners:
            if name in learner.drives:
                return self._results(learner)[name]
        return Quantity(self.space.entries(name))

    def _results(self, learner: Learner) -> dict[str, Quantity]:
        if learner not in self._learnt:
            self._learnt[learner] = self.learn(learner)
        return self._learnt[learner]

    def _argument(self, learner: Learner, name: str) -> Argument:
        if name in self.model.learner_columns(learner):
            return self.rows.numbers(name)
        if name in self.model.records:
            quantity = self[name]
            if name in self._empty_terms:
                term, row = self._empty_terms[name]
                problem = f"the term is empty here, but the learner needs {name} on every trial."
                raise RowError(self.rows.table.index[row], term, problem)
            return quantity
        return next(self._results(k)[name] for k in self.model.learners if name in k.reports)

    def _with_formula(self, name: str, base: Quantity) -> Quantity:
        if name not in self.model.formulas:
            return base
        record = self.model.records[name]
        terms = list(self.terms(self.model.formulas[name], f"{name}:").values())
        if record.link == "identity" or not terms:
            return self.graph.weighted_sum([(base, 1.0), *terms])
        effect, (lower, upper) = self.graph.weighted_sum(terms), record.support
        if record.link == "logit":
            return self.graph.apply(_on_logit, base=base, effect=effect, lower=lower, upper=upper)
        bound, side = (lower, 1.0) if math.isfinite(lower) else (upper, -1.0)
        return self.graph.apply(_on_log, base=base, effect=effect, bound=bound, side=side)


@inline
def _factor(effect: Lanes) -> Lanes:
    return exp(minimum(_LARGEST_EFFECT, maximum(-_LARGEST_EFFECT, effect)))


@inline
def _on_log(base: Lanes, effect: Lanes, bound: Lanes, side: Lanes) -> Lanes:
    return bound + (base - bound) * _factor(side * effect)


@inline
def _on_logit(base: Lanes, effect: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    """In this form, a base on a bound needs no infinite logit."""
    above = (base - lower) * _factor(effect)
    return lower + (upper - lower) * (above / (above + (upper - base)))

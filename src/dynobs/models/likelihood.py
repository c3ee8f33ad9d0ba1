"""One subject's likelihood and its gradient: all that inference sees of a model."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.graph import Program
from dynobs.models.identifiability import refuse_confounds
from dynobs.models.observer import Observer
from dynobs.numerics import WIDTH
from dynobs.parameters import Space
from dynobs.trials.distinct import distinct_rows

_BLOCK_VALUES = 1 << 18  # in the table of one block of sets, so that it stays in the cache


class Scoring(NamedTuple):
    """Scored rows that must have the same likelihood share a *unit*, which is computed once."""

    program: Program
    units: np.ndarray  # each row's unit, counted from 0, or −1 for a row with no response
    entries: np.ndarray | slice  # the units' places in the program's table

    @classmethod
    def of(cls, observer: Observer) -> "Scoring":
        quantity = observer.log_likelihood()
        units, rows = quantity.entries.copy(), np.flatnonzero(quantity.entries >= 0)
        units[rows], firsts = distinct_rows([units[rows]], len(rows))
        entries = quantity.entries[rows[firsts]]
        is_adjacent = len(entries) and entries[-1] - entries[0] == len(entries) - 1
        places = slice(entries[0], entries[-1] + 1) if is_adjacent else entries
        return cls(observer.graph.program(quantity), units, places)


class Maxima(NamedTuple):
    """What a short cut finds for n data sets."""

    values: np.ndarray  # (n, free)
    information: np.ndarray  # (n, free, free): minus the Hessian among the weights, and else 0


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log-likelihood for batches of free values (sets, free parameters).

    `weights` has a value a row. A weight of 0 masks the response and keeps the row's history.
    """

    observer: Observer
    scoring: Scoring
    weights: np.ndarray
    threads: Executor | None = None  # to share large batches

    @classmethod
    def of(cls, observer: Observer, weights: np.ndarray | None = None) -> "Likelihood":
        weights = np.ones(len(observer.rows)) if weights is None else weights
        return cls(observer, Scoring.of(observer), weights)

    @property
    def space(self) -> Space:
        return self.observer.space

    @property
    def units(self) -> np.ndarray:
        return self.scoring.units

    @property
    def rugged(self) -> bool:
        return self.observer.rugged

    @property
    def erratic(self) -> tuple[str, ...]:
        return self.observer.erratic

    @property
    def responses(self) -> np.ndarray:
        return self.observer.responses

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows whose responses count."""
        return np.flatnonzero((self.units >= 0) & (self.weights > 0))

    @property
    def scored_weights(self) -> np.ndarray:
        """The weights, with 0 on a row that has no response."""
        return self.weights * (self.units >= 0)

    @cached_property
    def counts(self) -> np.ndarray:
        """The summed weight of each unit."""
        return np.bincount(self.units[self.scored], self.weights[self.scored], self.units.max() + 1)

    def pointwise(self, values: np.ndarray) -> np.ndarray:
        """Unweighted log-likelihoods (units, sets)."""
        return self.scoring.program.run(values)[self.scoring.entries, : len(values)]

    def gradient(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The total and its derivatives, for one set of free values."""
        return self.scoring.program.gradient(values, self.scoring.entries, self.counts)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Unweighted log-likelihoods (rows, sets), with 0 where there is no response."""
        result, units = np.zeros((len(self.units), len(values))), self.units
        if units.max() >= 0:
            result[units >= 0] = self.pointwise(values)[units[units >= 0]]
        return result

    def map_blocks(
        self, function: Callable[[slice, np.ndarray], Any], values: np.ndarray
    ) -> Iterable[Any]:
        """`function(sets, their pointwise values)` for blocks that are small enough to hold.

        The blocks do not depend on the threads, so neither does any rounding.
        """
        size = self._block_size
        blocks = [slice(start, start + size) for start in range(0, len(values), size)]
        each = self.threads.map if self.threads and len(blocks) > 1 else map
        return each(lambda block: function(block, self.pointwise(values[block])), blocks)

    @cached_property
    def _block_size(self) -> int:
        """Slow stages get smaller blocks, so that threads can share even a short batch."""
        program = self.scoring.program
        work = program.size + sum((stage.effort - 1) * stage.size for stage in program.stages)
        return WIDTH * max(1, _BLOCK_VALUES // (WIDTH * max(1, work)))

    def summed(self, terms: np.ndarray) -> np.ndarray:
        """The weighted sum of pointwise values, for each set."""
        return np.einsum("u,us->s", self.counts, terms)

    def total(self, values: np.ndarray) -> np.ndarray:
        if 0 < len(values) <= self._block_size:
            return self.summed(self.pointwise(values))
        sums = self.map_blocks(lambda _, terms: self.summed(terms), values)
        return np.concatenate([np.empty(0), *sums])

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Probabilities (rows, `responses`) for one set of free values, given the recorded past."""
        found = self.observer.probabilities(values)
        return np.where(self.observer.undefined[:, None], np.nan, found)

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The hidden states by name, each with a value a row, for one set of free values."""
        found, undefined = self.observer.beliefs(values), self.observer.undefined
        return {name: np.where(undefined, np.nan, each) for name, each in found.items()}

    def simulate(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New responses that feed their own history, with the same trials missed."""
        return self.observer.simulate(values, rng, ~self.observer.rows.wanted)

    def given_paths(self, values: np.ndarray) -> "Likelihood":
        """One that simulates with any hidden random walk held on its likeliest path at `values`."""
        return replace(self, observer=self.observer.given_paths(values))

    def simulated(self, values: np.ndarray, rng: np.random.Generator) -> "Likelihood":
        """The likelihood of the responses that `simulate` gives."""
        observer = self.observer.with_responses(self.simulate(values, rng))
        return replace(self, observer=observer, scoring=Scoring.of(observer))

    def check_data(self) -> list[str]:
        """Reasons to doubt a fit to these rows. This raises where none can be made."""
        if not self.space.names:
            return []
        notes = self.observer.check_data(self.scored_weights)
        refuse_confounds(self.space, self.pointwise, self.counts)
        return notes

    def check_maximum(self, values: np.ndarray) -> list[str]:
        """Reasons to doubt a maximum. This raises where it is no estimate at all."""
        return self.observer.check_maximum(self.scored_weights, values)

    def scores(self, values: np.ndarray) -> dict[str, float]:
        """The model's own further scores of a maximum, if every response counts once."""
        return self.observer.scores(values) if (self.weights[self.units >= 0] == 1).all() else {}

    def maximise(self, counts: np.ndarray) -> Maxima | None:
        """The maxima for counts (units, n), if there is a short cut."""
        if not self.observer.short_cut:
            return None
        units, rows = np.unique(self.units, return_index=True)
        return self.observer.short_cut.maximise(rows[units >= 0], counts)

    def refit_simulated(
        self, values: np.ndarray, n: int, rng: np.random.Generator
    ) -> Maxima | None:
        """The maxima of n data sets simulated at `values`, if there is a short cut."""
        short_cut = self.observer.short_cut
        return short_cut and short_cut.refit_simulated(values, self.weights, n, rng)

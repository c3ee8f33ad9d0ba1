"""What a model makes of one subject's table, and the likelihood that inference sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.parameters import Space, Theta

_BLOCK_VALUES = 1 << 17  # pointwise values in a block, so that a block stays in the cache


class Observer(ABC):
    """One subject's rows, in order, checked and prepared once for many evaluations.

    Scored rows that must have the same likelihood may share a *unit*, which is computed once.
    `theta` holds an array (cells, sets) for each parameter; all but `pointwise` get one set.
    """

    units: np.ndarray  # each row's unit, counted from 0, or −1 for a row with no response
    responses: np.ndarray  # the possible ones, ascending; for continuous reports, a grid of them
    rugged = False  # whether the best peak is often a narrow one, which few searches find
    workspace = 0  # numbers that `pointwise` holds for each row and set, besides its result

    @abstractmethod
    def pointwise(self, theta: Theta) -> np.ndarray:
        """Log-likelihoods (units, sets)."""

    @abstractmethod
    def probabilities(self, theta: Theta) -> np.ndarray:
        """Probabilities (rows, responses); NaN on a row that asks for no response."""

    @abstractmethod
    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        """A response for each row, from the observer with all of its noise."""

    @abstractmethod
    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        """The hidden states by name, each with a value a row."""

    def check_data(self, space: Space, counts: np.ndarray) -> list[str]:
        """Reasons to doubt a fit to the units with these counts. Raise where none can be made."""
        return []

    def check_maximum(self, space: Space, counts: np.ndarray, values: np.ndarray) -> list[str]:
        """Reasons to doubt a maximum of the likelihood. Raise where it is no estimate at all."""
        return []

    def maximise(self, space: Space, counts: np.ndarray) -> np.ndarray | None:
        """Maximum-likelihood values (n, free) for counts (units, n), if there is a short cut."""
        return None

    def refit_simulated(
        self,
        space: Space,
        values: np.ndarray,
        weights: np.ndarray,
        n: int,
        rng: np.random.Generator,
    ) -> np.ndarray | None:
        """The maxima (n, free) of n data sets simulated at `values`, if there is a short cut."""
        return None


def share_units(scored: np.ndarray, *keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give scored rows with equal keys one unit. Returns `units` and a row for each unit.

    Units are sorted by their keys, so sums over them do not depend on the order of the rows.
    """
    rows = np.flatnonzero(scored)
    rows = rows[np.lexsort([key[rows] for key in reversed(keys)])]
    new = np.arange(len(rows)) == 0
    for key in keys:
        last, this = key[rows[:-1]], key[rows[1:]]
        new[1:] |= (this != last) & ((this == this) | (last == last))  # NaN matches NaN
    units = np.full(len(scored), -1, np.intp)
    units[rows] = np.cumsum(new) - 1
    return units, rows[new]


def own_units(scored: np.ndarray) -> np.ndarray:
    """`units` where each scored row is a unit of its own."""
    return np.where(scored, np.cumsum(scored) - 1, -1)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """One subject's log-likelihood for batches of free values (sets, free parameters).

    `weights` has a value a row. A weight of 0 masks the response and keeps the row's history.
    """

    space: Space
    observer: Observer
    weights: np.ndarray
    threads: Executor | None = None  # to share large batches
    with_responses: Callable[[np.ndarray], Observer] | None = None

    @property
    def units(self) -> np.ndarray:
        return self.observer.units

    @property
    def rugged(self) -> bool:
        return self.observer.rugged

    def check_data(self) -> list[str]:
        return self.observer.check_data(self.space, self.counts)

    def check_maximum(self, values: np.ndarray) -> list[str]:
        return self.observer.check_maximum(self.space, self.counts, values)

    def maximise(self, counts: np.ndarray) -> np.ndarray | None:
        return self.observer.maximise(self.space, counts)

    def refit_simulated(
        self, values: np.ndarray, n: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        return self.observer.refit_simulated(self.space, values, self.weights, n, rng)

    def simulated(self, values: np.ndarray, rng: np.random.Generator) -> "Likelihood":
        """The likelihood of new responses, simulated at `values`, with the same trials missed."""
        assert self.with_responses is not None
        response = self.observer.simulate(self.space.expand(values[None]), rng)
        observer = self.with_responses(np.where(self.units >= 0, response, np.nan))
        return replace(self, observer=observer)

    def gradient(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The total and its gradient, for one set of free values."""
        steps = np.diag(1e-6 * np.maximum(np.abs(values), 1e-2))
        up = np.minimum(values + steps, self.space.upper)
        down = np.maximum(values - steps, self.space.lower)
        totals = self.total(np.vstack([values, up, down]))
        return totals[0], np.subtract(*totals[1:].reshape(2, -1)) / np.diag(up - down)

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows whose responses count."""
        return np.flatnonzero((self.observer.units >= 0) & (self.weights > 0))

    @cached_property
    def counts(self) -> np.ndarray:
        """The summed weight of each unit."""
        units = self.observer.units
        return np.bincount(units[self.scored], self.weights[self.scored], units.max() + 1)

    def pointwise(self, values: np.ndarray) -> np.ndarray:
        """Unweighted log-likelihoods (units, sets)."""
        return self.observer.pointwise(self.space.expand(values))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Unweighted log-likelihoods (rows, sets), with 0 where there is no response."""
        units = self.observer.units
        result = np.zeros((len(units), len(values)))
        if units.max() >= 0:
            result[units >= 0] = self.pointwise(values)[units[units >= 0]]
        return result

    def map_blocks(
        self, function: Callable[[slice, np.ndarray], Any], values: np.ndarray
    ) -> Iterable[Any]:
        """`function(sets, their pointwise values)` for blocks that are small enough to hold.

        The blocks do not depend on the threads, so neither does any rounding.
        """
        held = max(1, len(self.counts), self.observer.workspace * len(self.weights))
        size = WIDTH * max(1, _BLOCK_VALUES // (WIDTH * held))
        blocks = [slice(start, start + size) for start in range(0, len(values), size)]
        each = self.threads.map if self.threads and len(blocks) > 1 else map
        return each(lambda block: function(block, self.pointwise(values[block])), blocks)

    def summed(self, terms: np.ndarray) -> np.ndarray:
        """The weighted sum of pointwise values, for each set."""
        return np.einsum("u,us->s", self.counts, terms)

    def total(self, values: np.ndarray) -> np.ndarray:
        sums = self.map_blocks(lambda _, terms: self.summed(terms), values)
        return np.concatenate([np.empty(0), *sums])

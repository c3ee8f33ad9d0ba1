"""From free values to any quantity on each row, in stages, and back for the gradient.

A *quantity* is a number on each row: a parameter, a belief, a log-likelihood. Its values are
*entries* of one table (entries, parameter sets), and rows that must agree share an entry. The
first entries are the free values and the constants. Each *stage* computes further ones.
"""

import copy
import inspect
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dynobs.models import loops
from dynobs.parameters import Space
from dynobs.trials.distinct import distinct_rows

TANGENT = 1e-20  # so small that NumPy's complex arithmetic also gives exact derivatives
_FEWEST_TO_TURN = 200  # entries of a stage


class Quantity(NamedTuple):
    entries: np.ndarray  # for each row; −1 on a row that has no value
    stages: frozenset["Stage"] = frozenset()  # all that must run first
    length: int = 0  # of a vector, whose items follow its entry

    def where(self, rows: np.ndarray, other: "Quantity") -> "Quantity":
        """This quantity on the rows of a mask, and the other elsewhere."""
        return Quantity(np.where(rows, self.entries, other.entries), self.stages | other.stages)


Argument = Quantity | np.ndarray | float  # the last two are data


class Stage(ABC):
    """It reads the entries in `index` (cells, inputs), and writes `size` from `start` on."""

    index: np.ndarray
    size: int
    start: int
    before: frozenset["Stage"]
    has_partials = False  # if not, it must also run on a complex table, which carries tangents
    effort = 1  # the time that an entry takes, against a usual one's
    data: np.ndarray  # (cells, columns), in a stage that has a `kind`

    @property
    def kind(self) -> Hashable | None:
        """What it must share with other subjects' stages to be `joined`. None if it cannot be."""
        return None

    def joined(self, stages: Sequence[Self], places: Sequence[np.ndarray], start: int) -> Self:
        """One stage that does the work of these, whose entries have moved to their `places`."""
        joined = copy.copy(self)
        joined.start, joined.size = start, sum(each.size for each in stages)
        joined.index = np.vstack([k[each.index] for k, each in zip(places, stages, strict=True)])
        joined.data = np.vstack([each.data for each in stages])
        return joined

    @abstractmethod
    def run(self, table: np.ndarray, n_sets: int) -> None:
        """Fill its entries. The table's sets are padded to a multiple of `WIDTH`."""

    def partials(self, values: np.ndarray) -> np.ndarray:
        """Fill its entries for one set, and give their derivatives (size, inputs)."""
        raise NotImplementedError


@cache
def argument_names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


class Arguments:
    """Named arguments as a loop takes them, on some rows."""

    def __init__(self, given: Mapping[str, Argument], rows: np.ndarray, n_rows: int) -> None:
        self.quantities = {k: each for k, each in given.items() if isinstance(each, Quantity)}
        self.columns = [name for name in given if name not in self.quantities]
        self.index = np.empty((len(rows), len(self.quantities)), np.intp)
        self.data = np.empty((len(rows), len(self.columns)))
        for place, quantity in enumerate(self.quantities.values()):
            self.index[:, place] = quantity.entries[rows]
        for place, name in enumerate(self.columns):
            self.data[:, place] = np.broadcast_to(given[name], n_rows)[rows]  # type: ignore[arg-type]

    def plan(self, names: Iterable[str], parameter: str, column: str) -> str:
        """Where each argument comes from. `parameter` and `column` are letters of `loops`."""

        def source(name: str) -> str:
            if name in self.quantities:
                kind = loops.VECTOR if self.quantities[name].length else parameter
                return f"{kind}{list(self.quantities).index(name)}"
            if name in self.columns:
                return f"{column}{self.columns.index(name)}"
            return f"{loops.CONSTANTS}0"

        return " ".join(map(source, names))


class _Function(Stage):
    def __init__(self, function: Any, given: Arguments, width: int, constants: Any) -> None:
        plan = given.plan(argument_names(function), loops.PARAMETER, loops.BROADCAST)
        self.index, self.size = given.index, len(given.index) * width
        self._loop, self.data, self._constants = (function, plan, width), given.data, constants
        self.has_partials = loops.VECTOR not in plan

    @property
    def kind(self) -> Hashable:
        return self._loop, pickle.dumps(self._constants)

    def run(self, table: np.ndarray, n_sets: int) -> None:
        loop = loops.over_cells(*self._loop)
        if n_sets > 1 or self.data.size or not self.has_partials or self.size < _FEWEST_TO_TURN:
            loop(table, self.start, self.index, self.data, self._constants)
            return
        # One set would leave all lanes but one idle, so the cells take the place of the sets.
        (n_cells, n_inputs), width = self.index.shape, self._loop[2]
        turned = loops.new_table(n_inputs + width, table[self.index, 0], np.empty(0))
        loop(turned, n_inputs, np.arange(n_inputs)[None], self.data, self._constants)
        table[self.start : self.start + self.size] = turned[n_inputs:, :n_cells].T.reshape(-1, 1)

    def partials(self, values: np.ndarray) -> np.ndarray:
        found = np.empty((self.size, self.index.shape[1]))
        loop = loops.over_cells_with_partials(*self._loop)
        loop(values, self.start, self.index, self.data, self._constants, found)
        return found


class _WeightedSum(Stage):
    has_partials = True

    def __init__(self, index: np.ndarray, weights: np.ndarray) -> None:
        # A factor's columns are mostly 0, and those need no work.
        most = max(1, (weights != 0).sum(axis=1).max(initial=0))
        if most < weights.shape[1]:
            order = np.argsort(weights == 0, axis=1, kind="stable")[:, :most]
            index, weights = (np.take_along_axis(each, order, 1) for each in (index, weights))
        self.index, self.data = np.ascontiguousarray(index), np.ascontiguousarray(weights)
        self.size = len(index)

    @property
    def kind(self) -> Hashable:
        return self.index.shape[1]

    def run(self, table: np.ndarray, n_sets: int) -> None:
        loops.weighted_sums(table, self.start, self.index, self.data)

    def partials(self, values: np.ndarray) -> np.ndarray:
        loops.weighted_sums_of_one(values, self.start, self.index, self.data)
        return self.data


class Graph:
    """The stages of one subject's rows."""

    def __init__(self, space: Space, n_rows: int) -> None:
        self.space, self.n_rows = space, n_rows
        self.size = len(space.names) + len(space.constants)

    def add(self, stage: Stage, inputs: Iterable[Quantity]) -> frozenset[Stage]:
        """Give a stage its entries. Returns the `stages` of a quantity among them."""
        stage.start, self.size = self.size, self.size + stage.size
        stage.before = frozenset().union(*(each.stages for each in inputs))
        return stage.before | {stage}

    def apply(
        self,
        function: Callable[..., Any],
        rows: Any = None,
        constants: Any = None,
        width: Any = 0,
        **given: Any,
    ) -> Any:
        """The quantity that an `inline` function of lanes gives, on the rows of a mask or on all.

        It is computed once for each distinct combination of its arguments, which go by name. An
        argument that is not given receives `constants`. With `width`, the function returns a
        tuple of that length, and this a list of quantities.
        """
        given = {name: given[name] for name in argument_names(function) if name in given}
        codes, cells = self.distinct(given.values(), rows)
        arguments, count = Arguments(given, cells, self.n_rows), max(1, width)
        stage = _Function(function, arguments, count, constants)
        stages = self.add(stage, arguments.quantities.values())
        found = [
            Quantity(np.where(codes < 0, -1, stage.start + codes * count + part), stages)
            for part in range(count)
        ]
        return found if width else found[0]

    def weighted_sum(self, terms: Sequence[tuple[Quantity, np.ndarray | float]]) -> Quantity:
        """Σ quantity·data."""
        codes, cells = self.distinct([part for term in terms for part in term])
        index = np.column_stack([quantity.entries[cells] for quantity, _ in terms])
        weights = [np.broadcast_to(data, self.n_rows)[cells] for _, data in terms]
        stage = _WeightedSum(index, np.column_stack(weights).astype(float))
        stages = self.add(stage, [quantity for quantity, _ in terms])
        return Quantity(stage.start + codes, stages)

    def stack(self, parts: Sequence[Quantity]) -> Quantity:
        """The vector of these quantities."""
        codes, cells = self.distinct(parts)
        index = np.column_stack([part.entries[cells] for part in parts]).reshape(-1, 1)
        stage = _WeightedSum(index, np.ones(index.shape))
        stages = self.add(stage, parts)
        return Quantity(stage.start + codes * len(parts), stages, len(parts))

    def mean(self, quantity: Quantity) -> Quantity:
        """The mean over the rows, on every row."""
        entries, counts = np.unique(quantity.entries, return_counts=True)
        stage = _WeightedSum(entries[None], counts[None] / self.n_rows)
        stages = self.add(stage, [quantity])
        return Quantity(np.full(self.n_rows, stage.start), stages)

    def distinct(
        self, arguments: Iterable[Argument], rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cell (−1 off the mask `rows`), and a row of each cell."""
        keys = [each.entries if isinstance(each, Quantity) else each for each in arguments]
        arrays = [key for key in keys if isinstance(key, np.ndarray)]
        if rows is None:
            return distinct_rows(arrays, self.n_rows)
        chosen, codes = np.flatnonzero(rows), np.full(self.n_rows, -1)
        codes[chosen], cells = distinct_rows((key[chosen] for key in arrays), len(chosen))
        return codes, chosen[cells]

    def constant_value(self, quantity: Quantity) -> float | None:
        """The value, if it is fixed and the same on all rows."""
        place = quantity.entries[0] - len(self.space.names)
        is_fixed = 0 <= place < len(self.space.constants) and not np.ptp(quantity.entries)
        return float(self.space.constants[place]) if is_fixed else None

    def program(self, *quantities: Quantity) -> "Program":
        """The stages that these quantities need."""
        needed = frozenset().union(*(each.stages for each in quantities))
        stages = sorted(needed, key=lambda stage: stage.start)
        return Program(stages, len(self.space.names), self.space.constants)

    def evaluate(self, values: np.ndarray, *quantities: Quantity) -> list[np.ndarray]:
        """Each quantity on each row, for one set of free values, or (rows, sets) for several.

        A row with no value has NaN. A vector's items lie along the second axis.
        """
        sets = np.atleast_2d(values)
        table, found = self.program(*quantities).run(sets)[:, : len(sets)], []
        for entries, _, length in quantities:
            own = table[
                np.maximum(np.add.outer(entries, np.arange(length)) if length else entries, 0)
            ]
            own[entries < 0] = np.nan
            found.append(own[..., 0] if np.ndim(values) == 1 else own)
        return found


class Program:
    """Some stages in order, and the free values and constants that come before them."""

    def __init__(self, stages: list[Stage], n_free: int, constants: np.ndarray) -> None:
        self.stages, self._n_free, self.constants = stages, n_free, constants
        self._head = n_free + len(constants)
        self.size = max([self._head, *(stage.start + stage.size for stage in stages)])

    @property
    def spans(self) -> list[range]:
        """The entries of the free values, of the constants, and of each stage."""
        stages = (range(stage.start, stage.start + stage.size) for stage in self.stages)
        return [range(self._n_free), range(self._n_free, self._head), *stages]

    def run(self, values: np.ndarray, stages: Sequence[Stage] | None = None) -> np.ndarray:
        """The table for free values (sets, free). The last set fills the padding."""
        stages, n_sets = self.stages if stages is None else stages, len(values)
        size = stages[-1].start + stages[-1].size if stages else self._head
        values = np.array(values, np.result_type(values, float), order="C")
        table = loops.new_table(size, values, self.constants)
        for stage in stages:
            stage.run(table, n_sets)
        return table

    @cached_property
    def _modes(self) -> tuple[list[Stage], list[Stage], np.ndarray]:
        """The stages to differentiate forwards and in reverse, and the free values of the first.

        A learner's past makes each of its results depend on all that came before. So it, and all
        that it reads, carries a tangent for each free value that reaches it. The other stages
        work row by row, and cost the same however many free values there are.
        """
        learning = [stage for stage in self.stages if not stage.has_partials]
        carrying = {each for stage in learning for each in (stage, *stage.before)}
        forward = [stage for stage in self.stages if stage in carrying]
        read = np.unique(np.concatenate([[self._n_free], *(s.index.ravel() for s in forward)]))
        return forward, [s for s in self.stages if s not in carrying], read[read < self._n_free]

    def gradient(
        self, values: np.ndarray, entries: np.ndarray | slice, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Σ weights·entries and its derivatives, for one set of free values."""
        forward, reverse, directions = self._modes
        flat, adjoint = np.empty(self.size), np.zeros(self.size)
        flat[: self._n_free], flat[self._n_free : self._head] = values, self.constants
        spans = [slice(stage.start, stage.start + stage.size) for stage in forward]
        if forward:
            sets = np.tile(values + 0j, (max(1, len(directions)), 1))
            sets[np.arange(len(directions)), directions] += TANGENT * 1j
            table = self.run(sets, forward)[:, : len(sets)]
            for span in spans:
                flat[span] = table[span, 0].real
        partials = [stage.partials(flat) for stage in reverse]
        adjoint[entries] = weights
        for stage, own in zip(reversed(reverse), reversed(partials), strict=True):
            loops.backpropagate(adjoint, stage.start, stage.index, own)
        for span in spans if len(directions) else ():
            adjoint[directions] += (adjoint[span] @ table[span].imag) / TANGENT
        return float(weights @ flat[entries]), adjoint[: self._n_free]

"""A learner as two plain functions, compiled into a loop over the rows.

`init(...)` gives the state before a session's first row. `step(state, ...)` gives
`(state, belief)`: the state to hand on, and what the observer believes as it answers this row.
Their other arguments are found by name among the parameters and the row's columns. A user's
functions get one parameter set at a time, as numbers; the built-in ones get `Lanes` of them.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.vector_types import LANES as LANES_TYPE
from dynobs.parameters import Theta

_COLUMN, _NUMBER, _LANES = "cnl"  # what an argument is; the last two are parameters


class Learner:
    """`init` and `step`, with the names of their parameters and columns."""

    def __init__(
        self, init: Callable[..., Any], step: Callable[..., Any], parameters: Iterable[str] = ()
    ) -> None:
        self.init, self.step = init, step
        self.arguments = argument_names(init), argument_names(step)[1:]
        used = list(dict.fromkeys([*self.arguments[0], *self.arguments[1]]))
        self.parameters = [name for name in parameters if name in used]
        self.columns = [name for name in used if name not in self.parameters]

    def bind(
        self, columns: Mapping[str, np.ndarray], starts: np.ndarray, cells: np.ndarray
    ) -> Callable[[Theta], np.ndarray]:
        """A function from `theta` to beliefs (rows, 1, padded sets), laid out like `padded`."""
        loop = _loop(self.init, self.step, *map(self._plan, self.arguments))
        table = np.empty((len(starts), len(self.columns)))
        for index, name in enumerate(self.columns):
            table[:, index] = columns[name]
        starts, cells = np.array(starts, bool), np.array(cells, np.intp)

        def beliefs(theta: Theta) -> np.ndarray:
            any_value = next(iter(theta.values()))
            values = padded(*[theta[name] for name in self.parameters] or [any_value])
            n_sets = any_value.shape[1]
            found = loop(table, starts, cells, values, n_sets)
            found[:, :, n_sets:] = found[:, :, n_sets - 1 : n_sets]
            return found

        return beliefs

    def _plan(self, names: list[str]) -> str:
        """Where each argument comes from, such as "c0 n1"."""
        kind = _LANES if _is_built_in(self.step) else _NUMBER
        return " ".join(
            f"{_COLUMN}{self.columns.index(name)}"
            if name in self.columns
            else f"{kind}{self.parameters.index(name)}"
            for name in names
        )


def argument_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("dynobs.")


@cache
def allow_in_loops(function: Callable[..., Any]) -> None:
    """Let compiled code call a plain function. A user's bad index raises, and reads no memory."""
    register_jitable(error_model="numpy", boundscheck=not _is_built_in(function))(function)


@inline
def _keep_number(beliefs: np.ndarray, row: int, part: int, index: int, belief: float) -> None:
    beliefs[row, part, index] = belief


@cache
def _loop(init: Any, step: Any, init_plan: str, step_plan: str) -> Callable[..., np.ndarray]:
    allow_in_loops(init)
    allow_in_loops(step)
    stride, note = (WIDTH, store_at) if _is_built_in(step) else (1, _keep_number)

    def loop(table: Any, starts: Any, cells: Any, values: Any, n_sets: int) -> np.ndarray:
        beliefs = np.empty((len(table), 1, values.shape[2]))
        for index in range(0, n_sets, stride):
            state = init(*_arguments(init_plan, table, 0, values, cells[0], index))
            for row in range(len(table)):
                if starts[row]:
                    state = init(*_arguments(init_plan, table, row, values, cells[row], index))
                arguments = _arguments(step_plan, table, row, values, cells[row], index)
                state, belief = step(state, *arguments)
                note(beliefs, row, 0, index, belief)
        return beliefs

    # Numba finds machine code by name, and would confuse loops that other processes compiled.
    names = [f"{each.__module__}.{each.__qualname__}" for each in (init, step)]
    digest = hashlib.sha256(repr([names, init_plan, step_plan]).encode()).hexdigest()
    loop.__name__ = loop.__qualname__ = f"loop_{digest[:16]}"
    # Only our own source is part of the cache's key, so a user's learner is compiled afresh.
    if _is_built_in(step):
        return kernel(loop)
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(loop)


@intrinsic(prefer_literal=True)
def _arguments(_: Any, plan: Any, table: Any, row: Any, values: Any, cell: Any, index: Any) -> Any:
    """The tuple of arguments that a plan describes, resolved while compiling."""
    if not isinstance(plan, types.StringLiteral):
        return None
    sources = [(word[0], int(word[1:])) for word in plan.literal_value.split()]
    kinds = types.Tuple([LANES_TYPE if kind == _LANES else types.float64 for kind, _ in sources])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, columns, at_row, parameters, at_cell, at_set = arguments

        def fetch(kind: str, number: int) -> Any:
            place = context.get_constant(types.intp, number)
            array_type, array, indices = (
                (table, columns, [at_row, place])
                if kind == _COLUMN
                else (values, parameters, [at_cell, place, at_set])
            )
            array = context.make_array(array_type)(context, builder, array)
            address = cgutils.get_item_pointer(context, builder, array_type, array, indices)
            if kind == _LANES:
                address = builder.bitcast(address, LANES_TYPE.llvm_type.as_pointer())
            return builder.load(address, align=8)

        return context.make_tuple(builder, kinds, [fetch(*source) for source in sources])

    return kinds(plan, table, types.intp, values, types.intp, types.intp), emit

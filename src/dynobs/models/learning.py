"""A learner as two plain functions, compiled into a loop over the rows.

`init(...)` gives the state before a session's first row. `step(state, ...)` gives
`(state, belief)`: the state to hand on, and what the observer believes as it answers this row.
Their other arguments are found by name among the parameters, the row's columns and the model's
constants. A state is a number, an array or a tuple; a belief is a number or a sequence of them.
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
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload, register_jitable

from dynobs.numerics.blocks import padded
from dynobs.numerics.compiling import kernel
from dynobs.parameters import Theta

_PARAMETER, _COLUMN, _CONSTANT = "pck"


class Learner:
    """`init` and `step`, with the names of their parameters, constants and columns."""

    def __init__(
        self,
        init: Callable[..., Any],
        step: Callable[..., Any],
        parameters: Iterable[str] = (),
        constants: Iterable[str] = (),
    ) -> None:
        self.init, self.step = init, step
        self.arguments = argument_names(init), argument_names(step)[1:]
        used = list(dict.fromkeys([*self.arguments[0], *self.arguments[1]]))
        self.parameters = [name for name in parameters if name in used]
        self.constants = [name for name in constants if name in used]
        self.columns = [name for name in used if name not in self.parameters + self.constants]

    def bind(
        self,
        columns: Mapping[str, np.ndarray],
        starts: np.ndarray,
        cells: np.ndarray,
        constants: Mapping[str, Any] | None = None,
        width: int = 1,
    ) -> Callable[[Theta], np.ndarray]:
        """A function from `theta` to beliefs (rows, width, padded sets), laid out like `padded`."""
        loop = _loop(self.init, self.step, *map(self._plan, self.arguments))
        table = np.empty((len(starts), len(self.columns)))
        for index, name in enumerate(self.columns):
            table[:, index] = columns[name]
        given = tuple((constants or {})[name] for name in self.constants)
        starts, cells = np.array(starts, bool), np.array(cells, np.intp)

        def beliefs(theta: Theta) -> np.ndarray:
            any_value = next(iter(theta.values()))
            values = padded(*[theta[name] for name in self.parameters] or [any_value])
            return loop(table, starts, cells, values, given, any_value.shape[1], width)

        return beliefs

    def _plan(self, names: list[str]) -> str:
        """Where each argument comes from, such as "c0 p1"."""
        sources = {_PARAMETER: self.parameters, _COLUMN: self.columns, _CONSTANT: self.constants}
        return " ".join(
            f"{kind}{known.index(name)}"
            for name in names
            for kind, known in sources.items()
            if name in known
        )


def argument_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("dynobs.")


@cache
def allow_in_loops(function: Callable[..., Any]) -> None:
    """Let compiled code call a plain function. A user's bad index raises, and reads no memory."""
    register_jitable(error_model="numpy", boundscheck=not _is_built_in(function))(function)


@cache
def _loop(init: Any, step: Any, init_plan: str, step_plan: str) -> Callable[..., np.ndarray]:
    allow_in_loops(init)
    allow_in_loops(step)

    def loop(
        table: Any, starts: Any, cells: Any, values: Any, given: Any, n_sets: int, width: int
    ) -> np.ndarray:
        beliefs = np.empty((len(table), width, values.shape[2]))
        for index in range(n_sets):
            state = init(*_arguments(init_plan, table, 0, values, cells[0], index, given))
            for row in range(len(table)):
                cell = cells[row]
                if starts[row]:
                    state = init(*_arguments(init_plan, table, row, values, cell, index, given))
                arguments = _arguments(step_plan, table, row, values, cell, index, given)
                state, belief = step(state, *arguments)
                _keep(beliefs, row, index, belief)
        for row in range(len(table)):
            for part in range(width):
                for index in range(n_sets, values.shape[2]):
                    beliefs[row, part, index] = beliefs[row, part, n_sets - 1]
        return beliefs

    # Numba finds machine code by name, and would confuse loops that other processes compiled.
    names = [f"{each.__module__}.{each.__qualname__}" for each in (init, step)]
    digest = hashlib.sha256(repr([names, init_plan, step_plan]).encode()).hexdigest()
    loop.__name__ = loop.__qualname__ = f"loop_{digest[:16]}"
    # Only our own source is part of the cache's key, so a user's learner is compiled afresh.
    if _is_built_in(init) and _is_built_in(step):
        return kernel(loop)
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(loop)


@intrinsic(prefer_literal=True)
def _arguments(
    _: Any, plan: Any, table: Any, row: Any, values: Any, cell: Any, index: Any, given: Any
) -> Any:
    """The tuple of arguments that a plan describes, resolved while compiling."""
    if not isinstance(plan, types.StringLiteral):
        return None
    sources = [(word[0], int(word[1:])) for word in plan.literal_value.split()]
    kinds = types.Tuple([given[n] if kind == _CONSTANT else types.float64 for kind, n in sources])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, columns, at_row, parameters, at_cell, at_set, constants = arguments

        def fetch(kind: str, number: int) -> Any:
            if kind == _CONSTANT:
                return builder.extract_value(constants, number)
            place = context.get_constant(types.intp, number)
            array_type, array, indices = (
                (table, columns, [at_row, place])
                if kind == _COLUMN
                else (values, parameters, [at_cell, place, at_set])
            )
            array = context.make_array(array_type)(context, builder, array)
            return builder.load(
                cgutils.get_item_pointer(context, builder, array_type, array, indices)
            )

        result = context.make_tuple(builder, kinds, [fetch(*source) for source in sources])
        return impl_ret_borrowed(context, builder, kinds, result)

    return kinds(plan, table, types.intp, values, types.intp, types.intp, given), emit


def _keep(beliefs: np.ndarray, row: int, index: int, belief: Any) -> None:
    """Store a row's belief. Exists only inside kernels."""


@overload(_keep, jit_options={"forceinline": True})
def _keep_by_type(beliefs: Any, row: Any, index: Any, belief: Any) -> Any:
    def keep_number(beliefs: Any, row: Any, index: Any, belief: Any) -> Any:
        if beliefs.shape[1] != 1:
            raise ValueError("the belief has the wrong length")
        beliefs[row, 0, index] = belief

    def keep_sequence(beliefs: Any, row: Any, index: Any, belief: Any) -> Any:
        if beliefs.shape[1] != len(belief):
            raise ValueError("the belief has the wrong length")
        for part in range(len(belief)):
            beliefs[row, part, index] = belief[part]

    return keep_number if isinstance(belief, types.Number) else keep_sequence

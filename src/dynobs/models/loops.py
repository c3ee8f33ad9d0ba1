"""The compiled loops over trials, which call plain functions whose arguments go by name.

All numbers live in one `table` (entries, padded sets). A loop reads a function's parameters from
the entries in `index` (cells, parameters) and its columns from `data` (cells, columns), and
writes its results to the entries from `start` on. A complex table carries tangents.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload, register_jitable

from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import brief_kernel, inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    aligned_empty,
    broadcast,
    load,
    loaded_type,
    store,
    store_with_tangents,
)
from dynobs.numerics.vector_types import FLOATS, LANES, ZEROS, Dual, Parts, unpacked

# A plan says where each argument comes from, as in "p0 c1": a letter, and a place.
PARAMETER = "p"  # lanes from the table
NUMBER = "n"  # one number from the table, for a user's function
VECTOR = "v"  # several adjacent entries of the table; see `item`
COLUMN = "c"  # one number from the data
BROADCAST = "b"  # the same, in every lane
CONSTANTS = "k"  # whatever else the function needs, as it is
_SEEDED = "d"  # lanes from the table, with a tangent of 1 in the direction of their own place

Function = Callable[..., Any]


def is_built_in(function: Function) -> bool:
    return function.__module__.startswith("dynobs.")


@cache
def allow_in_loops(function: Function) -> None:
    """Let compiled code call a plain function. A user's bad index raises, and reads no memory."""
    ours = is_built_in(function)
    register_jitable(error_model="numpy", boundscheck=not ours, forceinline=ours)(function)


@inline
def item(vector: Any, k: int) -> Lanes:
    """Entry k of an argument that is a vector."""
    return load(vector[0], k * vector[1])


@cache
def over_cells(function: Function, plan: str, width: int) -> Function:
    """A loop that gives each cell the `width` results of an `inline` function."""

    def loop(table: Any, start: int, index: Any, data: Any, constants: Any) -> None:
        for cell in range(len(index)):
            for first in range(0, table.shape[1], WIDTH):
                result = function(*_arguments(plan, table, index, data, constants, cell, first))
                _write(table, start + cell * width, first, result)

    return _compiled(loop, [function], plan, width)


@cache
def over_cells_with_partials(function: Function, plan: str, width: int) -> Function:
    """The same for one set, whose table is `values`. The lanes hold cells, in place of sets.

    It also fills `partials` (cells × width, parameters) with the derivatives of the results.
    """
    sources = [(word[0], int(word[1:])) for word in plan.split()]
    n_inputs = sum(kind == PARAMETER for kind, _ in sources)
    words = {PARAMETER: _SEEDED, BROADCAST: PARAMETER, CONSTANTS: CONSTANTS}
    plan = " ".join(f"{words[k]}{place + n_inputs * (k == BROADCAST)}" for k, place in sources)

    def loop(values: Any, start: int, index: Any, data: Any, constants: Any, partials: Any) -> None:
        given = np.empty((n_inputs + data.shape[1], WIDTH))
        places, found = (
            np.arange(len(given)).reshape(1, -1),
            np.zeros((width, WIDTH + n_inputs * WIDTH)),
        )
        for first in range(0, len(index), WIDTH):
            for lane in range(WIDTH):
                cell = min(first + lane, len(index) - 1)
                for k in range(n_inputs):
                    given[k, lane] = values[np.uintp(index[cell, k])]
                for k in range(data.shape[1]):
                    given[n_inputs + k, lane] = data[cell, k]
            _write(found, 0, 0, function(*_arguments(plan, given, places, data, constants, 0, 0)))
            for lane in range(min(WIDTH, len(index) - first)):
                for part in range(width):
                    entry = np.uintp((first + lane) * width + part)
                    values[np.uintp(start) + entry] = found[part, lane]
                    for k in range(n_inputs):
                        partials[entry, k] = found[part, (k + 1) * WIDTH + lane]

    return _compiled(loop, [function], plan, width)


@cache
def over_trials(init: Function, step: Function, init_plan: str, step_plan: str) -> Function:
    """A learner's loop. Built-in ones get lanes of sets, and a user's one set at a time."""
    allow_in_loops(init)
    allow_in_loops(step)
    stride = WIDTH if is_built_in(step) else 1

    def loop(
        table: Any, start: int, index: Any, data: Any, constants: Any, starts: Any, n_sets: int
    ) -> None:
        for first in range(0, n_sets, stride):
            state = init(*_arguments(init_plan, table, index, data, constants, 0, first))
            entry = start
            for row in range(len(index)):
                if starts[row]:
                    state = init(*_arguments(init_plan, table, index, data, constants, row, first))
                given = _arguments(step_plan, table, index, data, constants, row, first)
                result = step(state, *given)
                state, entry = result[0], _write(table, entry, first, result[1:])

    return _compiled(loop, [init, step], init_plan, step_plan)


def _compiled(loop: Function, functions: list[Function], *facts: object) -> Function:
    # Numba finds machine code by name, and would confuse loops that other processes compiled.
    names = [f"{each.__module__}.{each.__qualname__}" for each in (loop, *functions)]
    digest = hashlib.sha256(repr([names, facts]).encode()).hexdigest()
    loop.__name__ = loop.__qualname__ = f"loop_{digest[:16]}"
    # Only our own source is part of the cache's key, so a user's learner is compiled afresh.
    if all(map(is_built_in, functions)):
        return kernel(loop)
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(loop)


@brief_kernel
def new_table(size: int, values: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """A table that begins with the free values (sets, free) and the constants."""
    (n_sets, n_free), width = values.shape, -(-len(values) // WIDTH) * WIDTH
    table = aligned_empty(size * width, values.dtype).reshape((size, width))
    for place in range(width):
        for entry in range(n_free):
            table[entry, place] = values[min(place, n_sets - 1), entry]
        for entry, constant in enumerate(constants):
            table[n_free + entry, place] = constant
    return table


@kernel
def weighted_sums(table: np.ndarray, start: int, index: np.ndarray, weights: np.ndarray) -> None:
    """Entry `start + cell` becomes Σ weights[cell, k]·(entry index[cell, k])."""
    n_sets = table.shape[1]
    for cell in range(len(index)):
        for first in range(0, n_sets, WIDTH):
            found = broadcast(0.0)
            for k in range(index.shape[1]):
                found += weights[cell, k] * load(table, index[cell, k] * n_sets + first)
            store(table, (start + cell) * n_sets + first, found)


@kernel
def weighted_sums_of_one(values: np.ndarray, start: int, index: np.ndarray, weights: Any) -> None:
    for cell in range(len(index)):
        found = 0.0
        for k in range(index.shape[1]):
            found += weights[cell, k] * values[np.uintp(index[cell, k])]
        values[start + cell] = found


@kernel
def backpropagate(adjoint: np.ndarray, start: int, index: np.ndarray, partials: Any) -> None:
    """Pass the total's derivatives by some results, from `start` on, back to their inputs."""
    width = len(partials) // max(1, len(index))
    for cell in range(len(index)):
        for entry in range(cell * width, (cell + 1) * width):
            outer = adjoint[np.uintp(start + entry)]
            if outer != 0:
                for k in range(index.shape[1]):
                    adjoint[np.uintp(index[cell, k])] += outer * partials[np.uintp(entry), k]


def _write(table: np.ndarray, entry: int, first: int, value: Any) -> Any:
    """Write a number, lanes, an array of lanes or a tuple of those. Returns the next entry."""


@overload(_write, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _write_by_type(table: Any, entry: Any, first: Any, value: Any) -> Any:
    put = store if isinstance(table.dtype, types.Complex) else store_with_tangents

    def lanes(table: Any, entry: int, first: int, value: Any) -> int:
        put(table, entry * table.shape[1] + first, value)
        return entry + 1

    def number(table: Any, entry: int, first: int, value: Any) -> int:
        table[entry, first] = value
        return entry + 1

    def array(table: Any, entry: int, first: int, value: Any) -> int:
        for k in range(len(value)):
            put(table, (entry + k) * table.shape[1] + first, load(value, k * WIDTH))
        return entry + len(value)

    def parts(table: Any, entry: int, first: int, value: Any) -> int:
        for part in numba.literal_unroll(value):
            entry = _write(table, entry, first, part)
        return entry

    def same_parts(table: Any, entry: int, first: int, value: Any) -> int:
        for k in range(len(value)):
            entry = _write(table, entry, first, value[k])
        return entry

    if isinstance(value, types.BaseTuple):
        return same_parts if len(set(value)) == 1 else parts
    if isinstance(value, types.Array):
        return array
    return number if isinstance(value, types.Number | types.Boolean) else lanes


@intrinsic(prefer_literal=True)
def _arguments(
    _: Any, plan: Any, table: Any, index: Any, data: Any, constants: Any, cell: Any, first: Any
) -> Any:
    """The tuple of arguments that a plan describes, resolved while compiling."""
    if not isinstance(plan, types.StringLiteral):
        return None
    sources = [(word[0], int(word[1:])) for word in plan.literal_value.split()]
    n_seeded = sum(kind == _SEEDED for kind, _ in sources)
    vector = types.Tuple([types.CPointer(table.dtype), types.intp])
    kinds = {
        PARAMETER: loaded_type(table),
        NUMBER: types.float64,
        VECTOR: vector,
        COLUMN: types.float64,
        BROADCAST: LANES,
        CONSTANTS: constants,
        _SEEDED: Dual(max(1, n_seeded)),
    }
    result = types.Tuple([kinds[kind] for kind, _ in sources])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, entries, places, columns, extra, at_cell, at_set = arguments

        def address(kind: Any, array: Any, *indices: Any) -> Any:
            array = context.make_array(kind)(context, builder, array)
            return cgutils.get_item_pointer(context, builder, kind, array, indices)

        def fetch(kind: str, number: int) -> Any:
            place, zero = (context.get_constant(types.intp, each) for each in (number, 0))
            if kind == CONSTANTS:
                return impl_ret_borrowed(context, builder, constants, extra)
            if kind in (COLUMN, BROADCAST):
                value = builder.load(address(data, columns, at_cell, place))
                return value if kind == COLUMN else unpacked(context, builder, data.dtype, value)[0]
            entry = builder.load(address(index, places, at_cell, place))
            pointer = address(table, entries, entry, at_set)
            if kind == NUMBER:
                return builder.load(pointer)
            if kind == VECTOR:
                shape = context.make_array(table)(context, builder, entries).shape
                return context.make_tuple(
                    builder, vector, [pointer, builder.extract_value(shape, 1)]
                )
            value = load(builder, pointer, zero)
            if kind == _SEEDED:
                ones = FLOATS([1.0] * WIDTH)
                value = Parts(value[0], [ones if k == number else ZEROS for k in range(n_seeded)])
            return value.packed(builder)

        return context.make_tuple(builder, result, [fetch(*source) for source in sources])

    return result(plan, table, index, data, constants, types.intp, types.intp), emit

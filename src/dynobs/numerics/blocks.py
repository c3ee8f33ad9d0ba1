"""Batches of parameter sets, laid out so that a kernel takes `WIDTH` sets at a time.

A kernel reads `load(values, offset)` from arrays (..., sets) whose last axis `padded` has made
a multiple of `WIDTH`.
"""

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, load, store


def padded(*values: np.ndarray) -> np.ndarray:
    """Arrays (cells, sets) as one C array (cells, arrays, padded sets). The last set repeats."""
    n_cells, n_sets = values[0].shape
    result = np.empty((n_cells, len(values), -(-n_sets // WIDTH) * WIDTH))
    for index, value in enumerate(values):
        result[:, index, :n_sets] = value
    result[:, :, n_sets:] = result[:, :, n_sets - 1 : n_sets]
    return result


@inline
def parameter(values: np.ndarray, cell: int, index: int, first: int) -> Lanes:
    """One array of `padded`'s result, in one cell, from the set `first` on."""
    return load(values, (cell * values.shape[1] + index) * values.shape[2] + first)


@inline
def at(matrix: np.ndarray, row: int, column: int) -> Lanes:
    """An entry of an array (rows, columns, WIDTH)."""
    return parameter(matrix, row, column, 0)


@inline
def store_at(values: np.ndarray, cell: int, index: int, first: int, lanes: Lanes) -> None:
    """The reverse of `parameter`."""
    store(values, (cell * values.shape[1] + index) * values.shape[2] + first, lanes)

"""Adaptive Gauss–Lobatto quadrature, in which each lane chooses its own panels."""

from typing import Any

import numpy as np
from numpy.polynomial import legendre

from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    floor,
    maximum,
    minimum,
    value_of,
    where,
)

_TOLERANCE = 1e-6  # of the last Legendre coefficients; the integral's error is far smaller
_NEGLIGIBLE = 1e-7  # smaller integrals are found to the absolute precision of this one
_SHORTEST = 1e-9  # share of the interval


def _lobatto(n: int) -> np.ndarray:
    """Rows: nodes on (0, 1), weights, and the weights that give the two last coefficients.

    The nodes include the ends, so no step in an integrand can hide between two panels.
    """
    last = legendre.Legendre.basis(n - 1)
    nodes = np.r_[-1, last.deriv().roots(), 1]
    coefficients = np.linalg.inv(legendre.legvander(nodes, n - 1))
    return np.array([(nodes + 1) / 2, *coefficients[[0, -2, -1]]])


_NODES, _WEIGHTS, _EVEN, _ODD = _lobatto(32)


def integrand(problem: Any, x: Lanes) -> Lanes:
    """The function to integrate. A problem is a NamedTuple whose class `implements` this."""


@inline
def integrate(problem: Any, low: Lanes, high: Lanes, longest: Lanes) -> Lanes:
    """The integral from `low` to `high`, or 0 if `high` is lower. No panel exceeds `longest`."""
    span = maximum(high - low, 0.0)
    left = where(span > 0.0, 1.0, 0.0)
    step = limit = minimum(value_of(longest / span), 1.0)
    result, scale = broadcast(0.0), value_of(_NEGLIGIBLE / span)
    while any_lane(left > 0.0):
        step = where(left > 0.0, left / floor(left / step + 0.999), 0.0)
        start, length = low + span * (1.0 - left), span * step
        mean, even, odd = broadcast(0.0), broadcast(0.0), broadcast(0.0)
        for node in range(len(_NODES)):
            found = integrand(problem, start + length * _NODES[node])
            mean, plain = mean + _WEIGHTS[node] * found, value_of(found)
            even, odd = even + _EVEN[node] * plain, odd + _ODD[node] * plain
            scale = maximum(plain, scale)
        error = (abs(even) + abs(odd)) / (_TOLERANCE * scale)
        again = (error > 1.0) & (step > _SHORTEST)
        result += where(again | ~(left > 0.0), 0.0, mean * length)
        left = where(again, left, left - step)
        step = minimum(step * where(again, 0.35, where(error < 1e-3, 3.0, 1.2)), limit)
        step = minimum(step, left)
    return result

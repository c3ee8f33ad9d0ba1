"""Adaptive Gauss–Lobatto quadrature on lanes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from dynobs.models.causal.cues import FAR, clip
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    floor,
    maximum,
    minimum,
    sqrt,
    value_of,
    where,
)

# Limits on a panel's last Legendre coefficients. They are about as large as the error at a kink or
# a steep step, and about the root of the error for a smooth integrand.
SMOOTH, KINKED = 1e-5, 1e-8
_NEGLIGIBLE = 1e-7  # smaller integrals are found to the absolute precision of this one
_SHORTEST = 1e-9  # share of the interval; it grows with each panel, so rounding noise cannot stall


def _lobatto(n: int) -> np.ndarray:
    """Rows: nodes on (0, 1), weights, and the weights that give the two last coefficients.

    The nodes include the ends, so no step in an integrand can hide between two panels.
    """
    last = legendre.Legendre.basis(n - 1)
    nodes = np.r_[-1, last.deriv().roots(), 1]
    coefficients = np.linalg.inv(legendre.legvander(nodes, n - 1))
    return np.array([(nodes + 1) / 2, *coefficients[[0, -2, -1]]])


_NODES, _WEIGHTS, _EVEN, _ODD = _lobatto(48)


def integrand(problem: Any, x: Lanes, weight: Lanes) -> Lanes:
    """The function to integrate. A problem is a NamedTuple whose class `implements` this.

    `weight` is the node's, for an integrand that keeps further sums of its own.
    """


class Care(NamedTuple):
    """What an integrand needs of the quadrature."""

    tolerance: Lanes
    longest: Lanes  # of a panel
    root: Lanes  # at ± this place, the integrand may open like a square root
    undo: bool  # whether it must see a rejected panel again, with negative weights


@inline
def opening(peak: Lanes, growth: Lanes, sd: Lanes) -> Lanes:
    """`Care.root` for √(peak + growth·x²/2). A small peak above 0 makes nearly a kink at 0."""
    size = minimum(sqrt(2.0 * abs(peak) / growth), FAR)
    return where(peak < 0.0, size, where(size < sd, 0.0, FAR))


@inline
def integrate(problem: Any, low: Lanes, high: Lanes, care: Care) -> Lanes:
    """The integral from `low` to `high`, or 0 if `high` is the lower."""
    high, result, start = maximum(high, low), broadcast(0.0), low
    for piece in range(3):
        end = high if piece == 2 else clip((2 * piece - 1) * care.root, low, high)
        distance = minimum(abs(abs(start) - care.root), abs(abs(end) - care.root))
        ease = where(distance < 0.1 * (end - start), 1.0, 0.0)
        result, start = result + _by_panels(problem, start, end - start, ease, care), end
    return result


@inline
def _by_panels(problem: Any, low: Lanes, span: Lanes, ease: Lanes, care: Care) -> Lanes:
    """Each lane chooses its own Gauss–Lobatto panels of t, from 0 to 1.

    x is low + span·t. Where `ease` is 1, t²(3 − 2t) stands for t, and smooths a root at either end.
    """
    left = where(span > 0.0, 1.0, 0.0)
    step = limit = minimum(value_of(care.longest / (span * (1.0 + 0.5 * ease))), 1.0)
    result, scale, shortest = broadcast(0.0), broadcast(_NEGLIGIBLE), _SHORTEST
    while any_lane(left > 0.0):
        step = counted = where(left > 0.0, left / floor(left / step + 0.999), 0.0)
        for _ in range(2):
            mean, even, odd = broadcast(0.0), broadcast(0.0), broadcast(0.0)
            for node in range(len(_NODES)):
                t = 1.0 - left + step * _NODES[node]
                x = low + span * (t + ease * t * (1.0 - t) * (2.0 * t - 1.0))
                slope = span * (1.0 + ease * (6.0 * t * (1.0 - t) - 1.0))
                found = slope * integrand(problem, x, slope * (counted * _WEIGHTS[node]))
                mean, plain = mean + _WEIGHTS[node] * found, value_of(found)
                even, odd = even + _EVEN[node] * plain, odd + _ODD[node] * plain
                scale = maximum(plain, scale)
            error = (abs(even) + abs(odd)) * sqrt(step) / (care.tolerance * scale)
            again = (error > 1.0) & (step > shortest)
            counted = where(again, -step, 0.0)
            if not (care.undo and any_lane(again)):
                break
        result += where(again | ~(left > 0.0), 0.0, mean * step)
        left = where(again, left, left - step)
        step *= where(again, where(error < 100.0, 0.55, 0.35), where(error < 1e-3, 3.0, 1.2))
        step, shortest = minimum(clip(step, 0.9 * shortest, limit), left), 1.05 * shortest
    return result

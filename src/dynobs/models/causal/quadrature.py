"""Two rules of quadrature on lanes.

The trapezoid rule is the quicker, for an integrand that is smooth and fades at both ends. Adaptive
Gauss–Lobatto panels take limits, kinks and steps.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from dynobs.models.causal.cues import FAR
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    floor,
    maximum,
    minimum,
    sqrt,
    value_of,
    where,
)
from dynobs.numerics.special import clip, exp, log, square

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


class Features(NamedTuple):
    """What the trapezoid rule must resolve. A *rate* sums 1/width² over some features.

    The spacing is one over the root of the rate. So the nodes, and the result, move smoothly with
    the parameters.
    """

    rate: Lanes  # everywhere
    place: Lanes  # of one narrow feature
    narrow: Lanes  # its rate


class Grid(NamedTuple):
    """Nodes x = centre + scale·asinh(squeeze·sinh τ), for evenly spaced τ.

    One is at the centre. Far from there they are evenly spaced, and near it they are `squeeze`
    times as far apart. A feature that is n times as narrow costs only about log n more nodes.
    """

    centre: Lanes
    scale: Lanes
    squeeze: Lanes
    step: Lanes  # of τ
    first: Lanes  # exp τ
    last: Lanes


@inline
def grid_for(low: Lanes, high: Lanes, features: Features, widening: float) -> Grid:
    """Away from the narrow feature, the spacing grows e-fold in `widening` nodes."""
    low, high = value_of(low), value_of(high)
    rate, place = value_of(features.rate), value_of(features.place)
    centre, span = clip(place, low, high), high - low
    narrow = 1.0 / (1.0 / value_of(features.narrow) + square((place - centre) / widening))
    spacing = maximum(1.0 / sqrt(rate), 1e-4 * span)
    squeeze = clip(1.0 / (spacing * sqrt(rate + narrow)), 1e-6, 1.0)
    scale = maximum(widening * spacing, 0.01 * span)
    first, last = _power((low - centre) / scale, squeeze), _power((high - centre) / scale, squeeze)
    step = spacing / scale
    return Grid(centre, scale, squeeze, step, exp(-step * floor(-log(first) / step)), last)


@inline
def _power(x: Lanes, squeeze: Lanes) -> Lanes:
    """exp τ, where squeeze·sinh τ = sinh x."""
    sinh = (exp(abs(x)) - exp(-abs(x))) * (0.5 / squeeze)
    larger = sinh + sqrt(1.0 + sinh * sinh)
    return where(x < 0.0, 1.0 / larger, larger)


@inline
def node_at(grid: Grid, power: Lanes) -> tuple[Lanes, Lanes]:
    """The place and the weight of the node at exp τ = `power`. Past the last, the weight is 0."""
    inside, power = power <= grid.last, minimum(power, grid.last)
    inverse = 1.0 / power
    x = 0.5 * grid.squeeze * (power - inverse)
    root = sqrt(1.0 + x * x)
    weight = grid.scale * grid.step * 0.5 * grid.squeeze * (power + inverse) / root
    return grid.centre + grid.scale * copysign(log(abs(x) + root), x), where(inside, weight, 0.0)

"""Adaptive quadrature on lanes, and one integral for many continuous reports."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from dynobs.models.causal.cues import FAR, clip
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    floor,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    value_of,
    where,
)
from dynobs.numerics.special import exp

# Limits on a panel's last Legendre coefficients. They are about as large as the error at a kink or
# a steep step, and about the root of the error for a smooth integrand.
SMOOTH, KINKED = 1e-5, 1e-8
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
    result, scale = broadcast(0.0), broadcast(_NEGLIGIBLE)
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
            again = (error > 1.0) & (step > _SHORTEST)
            counted = where(again, -step, 0.0)
            if not (care.undo and any_lane(again)):
                break
        result += where(again | ~(left > 0.0), 0.0, mean * step)
        left = where(again, left, left - step)
        step *= where(again, where(error < 100.0, 0.55, 0.35), where(error < 1e-3, 3.0, 1.2))
        step = minimum(minimum(step, limit), left)
    return result


def moments_needed(half_width: float) -> int:
    """For an error of 1e-10 in `near_reports`, this many motor SDs from the middle. It is even."""
    return 2 * int(0.5 * half_width**2 + 4.5 * half_width + 6)


@inline
def add_moments(moments: np.ndarray, term: Lanes, slip: Lanes) -> None:
    """Add term·slipᵏ to row k."""
    odd, square = term * slip, slip * slip
    for row in range(0, len(moments) * WIDTH, 2 * WIDTH):
        store(moments, row, load(moments, row) + term)
        store(moments, row + WIDTH, load(moments, row + WIDTH) + odd)
        term, odd = term * square, odd * square


@kernel
def near_reports(moments: np.ndarray, ends: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The densities (sets, reports) of many reports of one condition: the fast Gauss transform.

    Measure the estimate s and a report r from the middle of a job's reports, in motor SDs. Then
    exp(−(s − r)²/2) = exp(−r²/2)·Σ rᵏ/k!·sᵏ·exp(−s²/2), and `moments` (as `run` lays them out)
    are the means of the last two factors. `offsets` holds r, and each job has those up to its end.
    """
    result, n_sets = np.zeros_like(offsets), len(offsets)
    found, r = np.empty(WIDTH, offsets.dtype), np.zeros(WIDTH, offsets.dtype)
    spread = np.empty((moments.shape[1], WIDTH), offsets.dtype)
    for job, end in enumerate(ends):
        for chosen in range(n_sets):
            block, lane = divmod(job * n_sets + chosen, WIDTH)
            for power in range(1, moments.shape[1]):
                spread[power - 1] = moments[block, power, lane]
            for start in range(ends[job - 1] if job else 0, end, WIDTH):
                count = min(WIDTH, end - start)
                for each in range(count):
                    r[each] = offsets[chosen, start + each]
                x = load(r, 0)
                term, total = exp(-0.5 * x * x), broadcast(0.0)
                for power in range(1, moments.shape[1]):
                    total += term * load(spread, (power - 1) * WIDTH)
                    term *= x * (1.0 / power)
                store(found, 0, total)
                for each in range(count):
                    result[chosen, start + each] = found[each]
    return result

"""From the density of an estimate to the probabilities of reports.

The estimate's axis is cut into panels, each one `Lanes` of Gauss–Legendre nodes. Panels end at
buttons' borders and at kinks, and otherwise on a grid that moves smoothly with the parameters, so
the results are smooth too. All conditions share the panels, and so whatever a source can reuse.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from dynobs.models.causal.senses import REACH, fused_mean, senses_of
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, maximum, store, total
from dynobs.numerics.special import ROOT_TWO_PI, exp

_NODES, _WEIGHTS = legendre.leggauss(WIDTH)
# Values at the nodes → the coefficients of the polynomial through them, a row for each node.
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True)).T.copy()
_PANEL = 7.0  # a panel's width, in units of the narrowest feature that it must resolve
_TOGETHER = 128  # conditions that are swept along the axis at once
SCRATCH = 4096 * WIDTH


class Conditions(NamedTuple):
    """Distinct pairs of stimuli. Each owns the results from `first` up to `last`."""

    own: np.ndarray
    other: np.ndarray
    first: np.ndarray
    last: np.ndarray


def outline(source: Any, senses: Any, furthest: float) -> Any:
    """What a source needs of one parameter set. It has a `feature` width and a `kink` at ±."""


def extent(shape: Any, own: float, other: float) -> Any:
    """The interval in which a condition's estimate falls."""


def density(shape: Any, places: Lanes, own: float, other: float, scratch: Any, memo: Any) -> Lanes:
    """The density at `places`. `memo` is NaN on a new panel, and notes what `scratch` holds."""


@inline
def furthest_stimulus(conditions: Conditions) -> float:
    furthest = 0.0
    for each in range(len(conditions.own)):
        furthest = max(furthest, abs(conditions.own[each]), abs(conditions.other[each]))
    return furthest


@kernel
def integrate(
    source: Any, settings: np.ndarray, conditions: Conditions, borders: np.ndarray, reports: Any
) -> np.ndarray:
    """(sets, results): each condition's buttons between `borders`, or its sorted `reports`."""
    results = np.zeros((len(settings), conditions.last.max()))
    scratch, memo, powers = np.empty(2 * SCRATCH), np.empty(4), np.empty(WIDTH)
    windows = np.empty((_TOGETHER, 2))
    furthest = furthest_stimulus(conditions)
    for index in range(len(settings)):
        senses, result = senses_of(settings, index), results[index]
        shape, blur = outline(source, senses, furthest), senses.motor_sd
        largest = max(fused_mean(senses, furthest, furthest), senses.fused_sd)
        width = max(_PANEL * shape.feature, 1e-9 * largest)  # rounding must not stall the sweep
        for base in range(0, len(conditions.own), _TOGETHER):
            count = min(_TOGETHER, len(conditions.own) - base)
            _find_windows(shape, conditions, base, count, reports, blur, windows)
            end, upcoming = -math.inf, windows[:count, 0].min()
            while upcoming < math.inf:
                start = max(end, math.floor(upcoming / width) * width)
                end, button = _panel_end(start, width, shape.kink, borders)
                middle, half = 0.5 * (start + end), 0.5 * (end - start)
                places, upcoming = middle + half * load(_NODES, 0), math.inf
                memo[:] = math.nan
                for each in range(base, base + count):
                    low, high = windows[each - base, 0], windows[each - base, 1]
                    if high > end:
                        upcoming = min(upcoming, max(low, end))
                    if low >= end or high <= start:
                        continue
                    own, other = conditions.own[each], conditions.other[each]
                    found = density(shape, places, own, other, scratch, memo)
                    first, last = conditions.first[each], conditions.last[each]
                    if len(reports):
                        _blur(found, start, end, blur, reports, first, last, result, powers)
                    else:
                        result[first + button] += half * total(found * load(_WEIGHTS, 0))
    return results


@inline
def _find_windows(
    shape: Any, conditions: Any, base: int, count: int, reports: Any, blur: float, windows: Any
) -> None:
    for each in range(base, base + count):
        low, high = extent(shape, conditions.own[each], conditions.other[each])
        if len(reports):
            low = max(low, reports[conditions.first[each]] - REACH * blur)
            high = min(high, reports[conditions.last[each] - 1] + REACH * blur)
        windows[each - base, 0] = low if low < high else math.inf
        windows[each - base, 1] = high if low < high else -math.inf


@inline
def _panel_end(start: float, width: float, kink: float, borders: np.ndarray) -> tuple[float, int]:
    """Where the panel from `start` ends, and the button that it belongs to."""
    end, button = (math.floor(start / width + 1e-4) + 1) * width, 0
    for border in borders:
        if border > start:
            end = min(end, border)
            break
        button += 1
    for place in (-kink, kink):
        if place > start:
            end = min(end, place)
    return end, button


@inline
def _blur(
    found: Lanes,
    start: float,
    end: float,
    sd: float,
    reports: np.ndarray,
    first: int,
    last: int,
    result: np.ndarray,
    powers: np.ndarray,
) -> None:
    """Add a panel's share to each report's density, through motor noise of SD `sd`.

    If that noise is too narrow for the panel, the panel is interpolated on shorter pieces.
    """
    sd = max(sd, 1e-7 * (end - start))  # no narrower noise would change the result
    pieces = math.ceil((end - start) / (_PANEL * sd))
    length, reach, piece = (end - start) / pieces, REACH * sd, 0
    if pieces > 1:
        _fit_polynomial(found, powers)
    while piece < pieces:
        while first < last and reports[first] < start + piece * length - reach:
            first += 1
        if first == last or reports[first] > end + reach:
            break
        piece = max(piece, math.floor((reports[first] - reach - start) / length))
        share = (piece + 0.5 + 0.5 * load(_NODES, 0)) / pieces
        mass = found if pieces == 1 else _polynomial(powers, 2.0 * share - 1.0)
        mass *= load(_WEIGHTS, 0) * (0.5 * length / (sd * ROOT_TWO_PI))
        places, each = (start + share * (end - start)) * (1 / sd), first
        piece += 1
        while each < last and reports[each] < start + piece * length + reach:
            slip = places - reports[each] * (1 / sd)
            result[each] += total(mass * exp(-0.5 * slip * slip))
            each += 1


@inline
def _fit_polynomial(values: Lanes, powers: np.ndarray) -> None:
    store(powers, 0, values)
    fitted = broadcast(0.0)
    for node in range(WIDTH):
        fitted += powers[node] * load(_TO_POWERS, node * WIDTH)
    store(powers, 0, fitted)


@inline
def _polynomial(powers: np.ndarray, x: Lanes) -> Lanes:
    value = broadcast(0.0)
    for power in range(WIDTH - 1, -1, -1):
        value = value * x + powers[power]
    return maximum(value, 0.0)

"""Model averaging with both measurements hidden.

Given the other cue's measurement V, the observer is the learners' closed-form one, whose estimate
rises with its own measurement. So each result is a trapezoid sum over V of a crossing's normal
tail or density. The crossings depend on V and not on the stimuli, so conditions that come sorted
by the other cue share a table of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.causal.panels import (
    SCRATCH,
    Conditions,
    density,
    extent,
    furthest_stimulus,
    outline,
)
from dynobs.models.causal.senses import REACH, STEEPEST, Senses, apart_mean, fused_mean, senses_of
from dynobs.models.localisation.rule import closed_form_crossing, known_reliability
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    lane_numbers,
    load,
    store,
    total,
    where,
)
from dynobs.numerics.special import ROOT_TWO_PI, exp, logistic, normal_tail

_COARSE = 0.48  # SDs of V between nodes: two `Lanes` span a condition
_ALTERNATING = (-1.0) ** np.arange(WIDTH)


class Averaged(NamedTuple):
    """The source of the averaged estimate's density."""


class _Shape(NamedTuple):
    senses: Senses
    other_sd: float
    spacing: float  # of the grid of V, which has a node at 0
    far_spacing: float  # the same, for estimates too far from V to be fused with it
    feature: float
    kink: float


@implements(outline, Averaged)
def _outline(source: Any, senses: Any, furthest: float) -> Any:
    other_sd = 1 / math.sqrt(senses.other)
    # How fast a crossing moves with V, in SDs: when the cues are fused, and where they come apart.
    fused, parting = math.sqrt(senses.other / senses.own), other_sd / senses.apart_sd
    # The parting is no sharper than the log-odds are steep.
    switch = 2 + furthest * other_sd / (other_sd**2 + 1 / senses.prior)
    gentle = 3 + 1.2 * min(parting, switch) ** 2
    spacing = other_sd / min(math.sqrt(gentle + 1.2 * fused**2), STEEPEST)
    far_spacing = max(spacing, other_sd / math.sqrt(gentle))
    # The floor bounds the work where both noises are a vanishing share of the stimuli.
    apart = abs(fused_mean(senses, furthest, -furthest) - apart_mean(senses, furthest))
    feature = max(min(senses.fused_sd, senses.apart_sd), 1e-4 * apart)
    return _Shape(senses, other_sd, spacing, far_spacing, feature, 0.0)


@implements(extent, _Shape)
def _extent(shape: Any, own: float, other: float) -> Any:
    senses = shape.senses
    fused, apart = fused_mean(senses, own, other), apart_mean(senses, own)
    near, far = REACH * senses.fused_sd, REACH * senses.apart_sd
    return min(fused - near, apart - far), max(fused + near, apart + far)


@inline
def _crossing(senses: Senses, seen: Lanes, estimate: Lanes) -> tuple[Lanes, Lanes]:
    """The segregated estimate at which the averaged one is `estimate`, and the latter's slope."""
    known = senses.own + senses.prior
    rule = known_reliability(
        broadcast(senses.other),
        seen,
        broadcast(known),
        broadcast(senses.prior),
        broadcast(senses.odds),
    )
    gap = closed_form_crossing(rule, abs(estimate - seen), 0.0)
    exponent = rule.curvature * gap * gap
    common = logistic(rule.peak - 0.5 * exponent)
    slope = 1.0 - rule.pull * common * (1.0 - (1.0 - common) * exponent)
    return seen + copysign(gap, estimate - seen), slope


@inline
def _window(shape: Any, other: float, memo: Any, capacity: int) -> tuple[int, int, int]:
    """A condition's nodes, and the first that is not yet in the table.

    `memo` holds the node at which the table begins and the one that it is filled up to.
    """
    first = math.ceil((other - REACH * shape.other_sd) / shape.spacing)
    last = math.floor((other + REACH * shape.other_sd) / shape.spacing) + 1
    if not (memo[0] <= first <= memo[1] and last + 2 * WIDTH - memo[0] < capacity):
        memo[0] = memo[1] = first
    return first, last, int(memo[1])


@implements(density, _Shape)
def _density(shape: Any, places: Lanes, own: float, other: float, scratch: Any, memo: Any) -> Lanes:
    senses, per_sd = shape.senses, 1 / shape.senses.apart_sd
    near = any_lane(abs(places - other) < REACH * shape.other_sd)
    if near:
        scratch, memo = scratch[SCRATCH:], memo[2:]
    else:
        shape = _Shape(senses, shape.other_sd, shape.far_spacing, 0.0, 0.0, 0.0)
    first, last, filled = _window(shape, other, memo, SCRATCH // (2 * WIDTH))
    origin, memo[1] = int(memo[0]), max(filled, last)
    for node in range(filled, last):
        apart, slope = _crossing(senses, broadcast(node * shape.spacing), places)
        store(scratch, (node - origin) * 2 * WIDTH, apart * per_sd)
        store(scratch, ((node - origin) * 2 + 1) * WIDTH, 1.0 / slope)
    mean, found = apart_mean(senses, own) * per_sd, broadcast(0.0)
    for node in range(first, last):
        z = load(scratch, (node - origin) * 2 * WIDTH) - mean
        distance = z * z + (node * shape.spacing - other) ** 2 * senses.other
        if any_lane(distance < REACH**2):
            found += exp(-0.5 * distance) * load(scratch, ((node - origin) * 2 + 1) * WIDTH)
    return found * (shape.spacing * per_sd / (shape.other_sd * ROOT_TWO_PI**2))


@kernel
def tails(
    source: Averaged, settings: np.ndarray, conditions: Conditions, borders: np.ndarray
) -> np.ndarray:
    """(2, sets, conditions, borders): the chances that the estimate is below and above a border.

    A fine grid is needed only where a crossing is steep, so a coarse one is tried first.
    """
    result = np.empty((2, len(settings), len(conditions.own), len(borders)))
    tables, weights, memos = np.empty((2, SCRATCH)), np.empty((2, SCRATCH)), np.empty((2, 3))
    furthest = furthest_stimulus(conditions)
    for index in range(len(settings)):
        senses = senses_of(settings, index)
        fine = outline(source, senses, furthest)
        coarse = _Shape(senses, fine.other_sd, _COARSE * fine.other_sd, 0.0, 0.0, 0.0)
        first_level = 0 if coarse.spacing > 2 * fine.spacing else 1
        for column, border in enumerate(borders):
            memos[:] = math.nan
            for each, other in enumerate(conditions.other):
                mean = apart_mean(senses, conditions.own[each]) / senses.apart_sd
                for level in range(first_level, 2):
                    shape, table, weight = fine if level else coarse, tables[level], weights[level]
                    start, count = _tabulate(shape, border, other, table, weight, memos[level])
                    below, above = _sum_tails(table, start, count, weight, mean)
                    if level or _agree(below, above):
                        break
                per_mass = 1 / total(below + above)
                result[0, index, each, column] = total(below) * per_mass
                result[1, index, each, column] = total(above) * per_mass
    return result


@inline
def _tabulate(
    shape: Any, border: float, other: float, table: Any, weights: Any, memo: Any
) -> tuple[int, int]:
    """Make `table` and `weights` cover a condition. Returns its place and length in the table."""
    first, last, filled = _window(shape, other, memo, SCRATCH)
    origin = int(memo[0])
    if other != memo[2]:
        memo[2] = other
        for node in range(first, last, WIDTH):
            z = ((node + lane_numbers()) * shape.spacing - other) * (1 / shape.other_sd)
            store(weights, node - first, exp(-0.5 * z * z))
    for node in range(filled, first + (last - first + WIDTH - 1) // WIDTH * WIDTH, WIDTH):
        seen = (node + lane_numbers()) * shape.spacing
        apart = _crossing(shape.senses, seen, broadcast(border))[0]
        store(table, node - origin, apart * (1 / shape.senses.apart_sd))
        memo[1] = node + WIDTH
    return first - origin, last - first


@inline
def _sum_tails(
    table: Any, start: int, count: int, weights: Any, mean: float
) -> tuple[Lanes, Lanes]:
    below, above = broadcast(0.0), broadcast(0.0)
    for node in range(0, count, WIDTH):
        z, weight = load(table, start + node) - mean, load(weights, node)
        tail = weight * normal_tail(z) if any_lane(abs(z) < REACH + 1) else broadcast(0.0)
        below += where(z < 0.0, tail, weight - tail)
        above += where(z < 0.0, weight - tail, tail)
    return below, above


@inline
def _agree(below: Lanes, above: Lanes) -> bool:
    """Whether the even and the odd nodes give the same smaller tail; all then do far better."""
    smaller = below if total(below) < total(above) else above
    return abs(total(smaller * load(_ALTERNATING, 0))) < 1e-7 * total(smaller) + 1e-11

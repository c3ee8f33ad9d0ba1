"""The maximum of a logistic regression with a lapse and a dynamic term, by Newton's method.

    log odds = design·β + offset + context·w·(1 − exp(−γ·lag)),   P(1) = λ/2 + (1 − λ)·logistic.

With a free weight of context at each lag, the log odds are linear. One pass over the trials gives
that model's quadratic approximation. The best weights for any γ then follow in closed form, so
each step searches the whole range of γ without another pass. A *point* is β, then λ, w and γ.
"""

import math
from typing import NamedTuple

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    broadcast,
    empty_lanes,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    total,
)
from dynobs.numerics.special import exp, log

_TOLERANCE = 1e-10  # the gain in log-likelihood that is not worth another step
_TRUSTED = 1e-5  # such a gain needs no check, once the gains shrink quickly
_MOST_STEPS = 200
_RANGES = 3  # parts of the range of γ, each of which may hold a peak
_RIVAL = 2.0  # a peak that seems to lie less than this below the best may be the higher
_RIDGE = 1e-12  # shortens steps along flat directions, and moves no maximum


class Regression(NamedTuple):
    """Distinct rows in blocks of `WIDTH`. The rows of a block share their lag."""

    columns: np.ndarray  # (blocks, p + 2, WIDTH): the design, the context and the offset
    steps: np.ndarray  # each block's place in `lags`, ascending
    lags: np.ndarray
    lapse_limits: tuple[float, float]
    log_gamma_limits: tuple[float, float]


@inline
def rise(gamma: Lanes, lag: Lanes) -> Lanes:
    """The bias function, 1 − exp(−γ·lag)."""
    return 1.0 - exp(-gamma * lag)


@inline
def _add(sums: np.ndarray, row: int, column: int, value: Lanes) -> None:
    store_at(sums, row, column, 0, at(sums, row, column) + value)


@inline
def _lag_weight(point: np.ndarray, lag: float) -> float:
    return -point[-2] * math.expm1(-point[-1] * lag)


@kernel
def _derivatives(
    fit: Regression, counts: np.ndarray, point: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log-likelihood for counts (blocks, 2, WIDTH) of 0 and 1, and sums (p + 1 + lags, p + 3).

    The coordinates are β, λ and each lag's weight. A coordinate's row has its information with β
    and λ (the lower triangle), then a lag's information with itself, and last the gradient.
    """
    p, x = len(point) - 3, fit.columns
    sums = empty_lanes((p + 2) * (p + 3), broadcast(0.0)).reshape((p + 2, p + 3, WIDTH))
    sums[:], found = 0.0, np.empty((p + 1 + len(fit.lags), p + 3))
    lapse, log_likelihood, weight = point[p], broadcast(0.0), _lag_weight(point, fit.lags[0])
    for block, step in enumerate(fit.steps):
        context, zeros, ones = at(x, block, p), at(counts, block, 0), at(counts, block, 1)
        odds = at(x, block, p + 1) + weight * context
        for i in range(p):
            odds += point[i] * at(x, block, i)
        against = exp(minimum(250.0, maximum(-250.0, -odds)))
        yes = 1.0 / (1.0 + against)
        no = against * yes
        zero, one = 0.5 * lapse + (1.0 - lapse) * no, 0.5 * lapse + (1.0 - lapse) * yes
        log_likelihood += zeros * log(zero) + ones * log(one)
        # The first and minus the second derivative by P(1), and P(1)'s own by the odds and by λ.
        inverse = 1.0 / (zero * one)
        slope = (ones * zero - zeros * one) * inverse
        curvature = (ones * zero * zero + zeros * one * one) * inverse * inverse
        by_odds, by_lapse = (1.0 - lapse) * yes * no, 0.5 * (no - yes)
        residual = slope * by_odds
        information = curvature * by_odds * by_odds - 2.0 * residual * by_lapse
        for i in range(p):
            regressor = at(x, block, i)
            weighted = regressor * information
            for j in range(i + 1):
                _add(sums, i, j, weighted * at(x, block, j))
            _add(sums, i, p + 2, regressor * residual)
            _add(sums, p + 1, i, weighted * context)
        if fit.lapse_limits[1] > fit.lapse_limits[0]:
            mixed = curvature * by_odds * by_lapse + slope * yes * no
            for i in range(p):
                _add(sums, p, i, at(x, block, i) * mixed)
            _add(sums, p, p, curvature * by_lapse * by_lapse)
            _add(sums, p, p + 2, slope * by_lapse)
            _add(sums, p + 1, p, context * mixed)
        _add(sums, p + 1, p + 1, context * context * information)
        _add(sums, p + 1, p + 2, context * residual)
        if block + 1 == len(fit.steps) or fit.steps[block + 1] > step:
            for j in range(p + 3):
                found[p + 1 + step, j] = total(at(sums, p + 1, j))
                store_at(sums, p + 1, j, 0, broadcast(0.0))
            weight = _lag_weight(point, fit.lags[min(step + 1, len(fit.lags) - 1)])
    for i in range(p + 1):
        for j in range(p + 3):
            found[i, j] = total(at(sums, i, j))
    return total(log_likelihood), found


@kernel
def _quadratic(fit: Regression, sums: np.ndarray, point: np.ndarray, damping: float) -> np.ndarray:
    """`sums` round lag weights of 0, after Cholesky's elimination of β, and a row of gradients.

    Levenberg and Marquardt's `damping` shortens the step. Where the likelihood is not concave, a
    pivot's size stands for the pivot, so that the step still leads uphill.
    """
    p, last = len(point) - 3, len(sums)
    form = np.zeros((last + 1, p + 3))
    for row in range(last):
        for column in range(p + 3):
            form[row, column] = sums[row, column]
        own = min(row, p + 1)
        form[row, own] += (damping + _RIDGE) * abs(form[row, own]) + 1e-100
        if row <= p:
            form[last, row] = sums[row, p + 2]
            continue
        weight = _lag_weight(point, fit.lags[row - p - 1])
        form[row, p + 2] += form[row, own] * weight
        form[last, p + 2] += (sums[row, p + 2] + 0.5 * form[row, own] * weight) * weight
        for column in range(p + 1):
            form[last, column] += form[row, column] * weight
    for column in range(p):
        per_pivot = 1.0 / math.sqrt(abs(form[column, column]) + 1e-100)
        for row in range(column, last + 1):
            form[row, column] *= per_pivot
            for later in range(column + 1, min(row, p) + 1):
                form[row, later] -= form[row, column] * form[later, column]
    return form


@inline
def _profile(
    fit: Regression, form: np.ndarray, lapse: float, gamma: Lanes, room: np.ndarray
) -> tuple[Lanes, Lanes, Lanes]:
    """The quadratic's maximum at each γ, with its w and its change in λ, within λ's limits."""
    p, last = form.shape[1] - 3, len(form) - 1
    pull, curvature = broadcast(0.0), broadcast(0.0)
    for step, lag in enumerate(fit.lags):
        shape = rise(gamma, broadcast(lag))
        store(room, step * WIDTH, shape)
        pull += form[p + 1 + step, p + 2] * shape
        curvature += form[p + 1 + step, p + 1] * shape * shape
    for column in range(p + 1):
        mixed = broadcast(0.0)
        for step in range(len(fit.lags)):
            mixed += form[p + 1 + step, column] * load(room, step * WIDTH)
        if column < p:
            pull, curvature = pull - mixed * form[last, column], curvature - mixed * mixed
    variance, (lowest, highest) = 1.0 / (abs(curvature) + 1e-100), fit.lapse_limits
    change = form[last, p] - mixed * pull * variance
    change /= abs(form[p, p] - mixed * mixed * variance) + 1e-100
    change = maximum(lowest - lapse, minimum(highest - lapse, change))
    pull -= mixed * change
    gain = change * (form[last, p] - 0.5 * form[p, p] * change) + 0.5 * pull * pull * variance
    return gain, pull * variance, change


@kernel
def _step(
    fit: Regression, form: np.ndarray, point: np.ndarray, limits: tuple[float, float], grain: float
) -> tuple[np.ndarray, float]:
    """The quadratic's maximum with log γ within `limits`, and the gain that it promises."""
    p, last, (low, high) = len(point) - 3, len(form) - 1, limits
    room, found, trial = np.empty((len(fit.lags), WIDTH)), np.empty((3, WIDTH)), point.copy()
    spacing = math.inf
    while spacing > grain:  # a grid of γ in the lanes, and then a finer one round the best
        spacing = (high - low) / (WIDTH - 1)
        gamma = exp(low + spacing * lane_numbers())
        for part, lanes in enumerate(_profile(fit, form, point[p], gamma, room)):
            store(found, part * WIDTH, lanes)
        best = found[0].argmax()
        middle = low + spacing * best
        low, high = max(limits[0], middle - spacing), min(limits[1], middle + spacing)
    gain, weight, change = found[0, best] - form[last, p + 2], found[1, best], found[2, best]
    moves = np.empty(p + 1)
    moves[p], trial[p], trial[-2], trial[-1] = change, point[p] + change, weight, math.exp(middle)
    for column in range(p - 1, -1, -1):
        rest = form[last, column]
        gain += 0.5 * rest * rest
        for step in range(len(fit.lags)):
            rest -= form[p + 1 + step, column] * weight * room[step, best]
        for row in range(column + 1, p + 1):
            rest -= form[row, column] * moves[row]
        moves[column] = rest / (abs(form[column, column]) + 1e-100)
        trial[column] += moves[column]
    return trial, gain


@kernel
def _climb(
    fit: Regression, counts: np.ndarray, point: np.ndarray, limits: tuple[float, float]
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The nearest peak's log-likelihood and point, and the last `_derivatives` with their point."""
    (log_likelihood, sums), damping, before = _derivatives(fit, counts, point), 0.0, 0.0
    for _ in range(_MOST_STEPS):
        trial, gain = _step(fit, _quadratic(fit, sums, point, damping), point, limits, 5e-5)
        if -_TRUSTED < gain < _TOLERANCE:
            break
        if 0 < gain < min(_TRUSTED, 0.01 * before) and damping < 1e-3:
            return log_likelihood + gain, trial, sums, point
        found, new_sums = _derivatives(fit, counts, trial)
        if found > log_likelihood:
            point, log_likelihood, sums, damping, before = trial, found, new_sums, damping / 5, gain
        else:
            damping, before = max(0.01, 8 * damping), 0.0
    return log_likelihood, point, sums, point


@inline
def _fill_information(fit: Regression, sums: np.ndarray, gamma: float, found: np.ndarray) -> None:
    """Minus the Hessian by β and w, which keep their places in a point."""
    p = sums.shape[1] - 3
    for i in range(p):
        for j in range(i + 1):
            found[i, j] = found[j, i] = sums[i, j]
    for step, lag in enumerate(fit.lags):
        shape, row = -math.expm1(-gamma * lag), p + 1 + step
        found[p + 1, p + 1] += shape * shape * sums[row, p + 1]
        for j in range(p):
            found[p + 1, j] = found[j, p + 1] = found[j, p + 1] + shape * sums[row, j]


@kernel
def peaks(fit: Regression, counts: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For counts (n, blocks, 2, WIDTH): each peak's point and log-likelihood, and its information.

    The quadratic is rough far from its centre, so each rival peak in γ gets a climb of its own.
    """
    n, size, (lowest, highest) = len(counts), len(start), fit.log_gamma_limits
    result, information = np.empty((n, size + 1)), np.zeros((n, size, size))
    width = (highest - lowest) / _RANGES
    for number in range(n):
        best = _climb(fit, counts[number], start, (lowest, highest))
        centre, form = best[3], _quadratic(fit, best[2], best[3], 0.0)
        for part in range(_RANGES if width else 0):
            low, high = lowest + part * width, lowest + (part + 1) * width
            if low <= math.log(centre[-1]) <= high:
                continue
            rival, gain = _step(fit, form, centre, (low, high), 0.05)
            edge = (math.log(rival[-1]) - lowest) / width
            on_a_slope = abs(edge - round(edge)) < 1e-6 and 0 < round(edge) < _RANGES
            if gain > -_RIVAL and not on_a_slope:
                found = _climb(fit, counts[number], rival, (low, high))
                best = found if found[0] > best[0] else best
        for place in range(size + 1):
            result[number, place] = best[1][place] if place < size else best[0]
        _fill_information(fit, best[2], best[1][-1], information[number])
    return result, information

"""One step towards the GLM's maximum, with a data set in each lane.

With a free weight of context at each lag, the model is a plain logistic regression. One pass over
the trials gives that model's quadratic approximation. The best weights for any γ then follow in
closed form, so each step searches the whole range of γ without touching the trials again.
"""

import math
from typing import NamedTuple

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import at, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, maximum, minimum, sqrt, store, where
from dynobs.numerics.special import exp

_GRID = 33  # values of γ, evenly spaced in the logarithm
_WIDTHS = (0.5, 0.15, 0.02, 0.001)  # of the parabolas that refine it, in grid steps
_RIDGE = 1e-12  # shortens steps along flat directions, and moves no maximum
_OWN, _SLOPE, _CURRENT, _TARGET = range(4)


class _Quadratic(NamedTuple):
    """With β's information R Rᵀ, `factor` holds R, then each lag's cross terms times R⁻ᵀ.

    The lags' weights have the information diag(own) − crossᵀ·cross when β is at its best.
    """

    factor: np.ndarray  # (p + lags + 1, p, WIDTH); the last row is β's gradient times R⁻ᵀ
    by_lag: np.ndarray  # (lags, 4, WIDTH): own, slope, the current weight and the target
    mixed: np.ndarray  # (p, WIDTH), room for cross times the lags' weights
    lags: np.ndarray


@inline
def lag_weight(point: np.ndarray, lag: float) -> Lanes:
    """w·`rise`(γ, lag), for a point (β, w, γ; WIDTH)."""
    last = (len(point) - 1) * WIDTH
    return load(point, last - WIDTH) * _rise(load(point, last), lag)


@inline
def _rise(gamma: Lanes, lag: float) -> Lanes:
    return 1.0 - exp(-gamma * lag)


@inline
def _factorise(sums: np.ndarray, reach: Lanes, factor: np.ndarray) -> None:
    p, last = factor.shape[1], len(factor) - 1
    for column in range(p):
        least, per_pivot = _RIDGE * at(sums, column, column) + 1e-100, broadcast(0.0)
        for row in range(column, last + 1):
            rest = at(sums, row, column) if row < last else reach * at(sums, column, p + 1)
            for k in range(column):
                rest -= at(factor, row, k) * at(factor, column, k)
            if row == column:
                rest = maximum(rest, 0.0) + least
                per_pivot = 1.0 / sqrt(rest)
            store_at(factor, row, column, 0, rest * per_pivot)


@inline
def _mix(form: _Quadratic, step: int, weight: Lanes) -> None:
    """Add one lag's part to `mixed`, which the first lag starts afresh."""
    for k in range(len(form.mixed)):
        before = load(form.mixed, k * WIDTH) if step else broadcast(0.0)
        store(form.mixed, k * WIDTH, before + weight * at(form.factor, len(form.mixed) + step, k))


@inline
def _mixed_square(form: _Quadratic) -> Lanes:
    total = broadcast(0.0)
    for k in range(len(form.mixed)):
        total += load(form.mixed, k * WIDTH) * load(form.mixed, k * WIDTH)
    return total


@inline
def _fill_lags(form: _Quadratic, sums: np.ndarray, point: np.ndarray, reach: Lanes) -> None:
    """The slope is the gradient at the current weights, and the target that at weights of 0."""
    p, last = len(form.mixed), len(form.factor) - 1
    for step, lag in enumerate(form.lags):
        store_at(form.by_lag, step, _CURRENT, 0, lag_weight(point, lag))
        _mix(form, step, at(form.by_lag, step, _CURRENT))
    for step in range(len(form.lags)):
        own, slope = at(sums, p + step, p), reach * at(sums, p + step, p + 1)
        curve = own * at(form.by_lag, step, _CURRENT)
        for k in range(p):
            slope -= at(form.factor, p + step, k) * at(form.factor, last, k)
            curve -= at(form.factor, p + step, k) * load(form.mixed, k * WIDTH)
        store_at(form.by_lag, step, _OWN, 0, own)
        store_at(form.by_lag, step, _SLOPE, 0, slope)
        store_at(form.by_lag, step, _TARGET, 0, slope + curve)


@inline
def _profile(form: _Quadratic, log_gamma: Lanes) -> tuple[Lanes, Lanes]:
    """The best w at this γ, and twice its gain over w = 0."""
    gamma, pull, own = exp(log_gamma), broadcast(0.0), broadcast(0.0)
    for step, lag in enumerate(form.lags):
        shape = _rise(gamma, lag)
        pull += at(form.by_lag, step, _TARGET) * shape
        own += at(form.by_lag, step, _OWN) * shape * shape
        _mix(form, step, shape)
    weight = pull / maximum(own * (1 + _RIDGE) - _mixed_square(form), _RIDGE * own + 1e-100)
    return weight, weight * pull


@inline
def _best_log_gamma(form: _Quadratic, lowest: float, highest: float) -> Lanes:
    """The best of a grid, refined by parabolas through ever closer neighbours."""
    spacing, best, top = (highest - lowest) / (_GRID - 1), broadcast(lowest), broadcast(-1.0)
    for index in range(_GRID):
        height = _profile(form, broadcast(lowest + index * spacing))[1]
        best = where(height > top, broadcast(lowest + index * spacing), best)
        top = maximum(height, top)
    for share in _WIDTHS:
        slope, bend = broadcast(0.0), broadcast(0.0)
        for side in range(-1, 2):
            height = _profile(form, best + side * share * spacing)[1]
            slope += 0.5 * side * height
            bend += (-1.0 if side else 2.0) * height
        bend = maximum(bend, 1e-300)
        move = maximum(-2.0 * bend, minimum(2.0 * bend, slope)) / bend
        best = maximum(lowest, minimum(highest, best + share * spacing * move))
    return best


@inline
def _move_lags(form: _Quadratic, limits: np.ndarray, trial: np.ndarray) -> Lanes:
    """Put the best w and γ in `trial`, leave their change in `mixed`, and give twice the gain."""
    p, gain = len(form.mixed), broadcast(0.0)
    log_gamma = _best_log_gamma(form, math.log(limits[0]), math.log(limits[1]))
    store(trial, p * WIDTH, _profile(form, log_gamma)[0])
    gamma = where(log_gamma > math.log(limits[0]), exp(log_gamma), broadcast(limits[0]))
    store(
        trial, (p + 1) * WIDTH, where(log_gamma < math.log(limits[1]), gamma, broadcast(limits[1]))
    )
    for step, lag in enumerate(form.lags):
        change = lag_weight(trial, lag) - at(form.by_lag, step, _CURRENT)
        own, slope = at(form.by_lag, step, _OWN), at(form.by_lag, step, _SLOPE)
        gain += change * (2.0 * slope - own * change)
        _mix(form, step, change)
    return gain + _mixed_square(form)


@inline
def _move_weights(form: _Quadratic, trial: np.ndarray) -> Lanes:
    """Add β's step to `trial`, given the lags' change. Returns twice the gain without that."""
    p, last, gain = len(form.mixed), len(form.factor) - 1, broadcast(0.0)
    for row in range(p - 1, -1, -1):
        pull = at(form.factor, last, row)
        gain += pull * pull
        rest = pull - load(form.mixed, row * WIDTH)
        for k in range(row + 1, p):
            rest -= at(form.factor, k, row) * load(form.mixed, k * WIDTH)
        store(form.mixed, row * WIDTH, rest / at(form.factor, row, row))
        store(trial, row * WIDTH, load(trial, row * WIDTH) + load(form.mixed, row * WIDTH))
    return gain


@kernel
def best_step(
    lags: np.ndarray, limits: np.ndarray, sums: np.ndarray, point: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The quadratic's maximum with its gradient scaled by `reach`, and the gain expected.

    This takes one block of `derivatives`. With no `limits` for γ, only β moves.
    """
    p, scale, trial, gains = len(point) - 2, load(reach, 0), point.copy(), np.empty(WIDTH)
    factor, by_lag = np.empty((len(sums), p, WIDTH)), np.empty((len(lags), 4, WIDTH))
    form, gain = _Quadratic(factor, by_lag, np.zeros((p, WIDTH)), lags), broadcast(0.0)
    _factorise(sums, scale, factor)
    if len(limits):
        _fill_lags(form, sums, point, scale)
        gain = _move_lags(form, limits, trial)
    store(gains, 0, (gain + _move_weights(form, trial)) / (2.0 * scale))
    return trial, gains

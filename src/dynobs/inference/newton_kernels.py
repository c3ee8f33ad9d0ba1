"""The compiled arithmetic of `newton`'s steps.

A problem's *stencil* is its point, a step up each of its axes, a step down each, and a step along
each pair of axes. `active` lists the problems that a kernel works on.
"""

import math
from typing import NamedTuple

import numpy as np

from dynobs.numerics.compiling import brief_kernel, inline

SPACING = 1e-3  # coordinates are scaled so that 1 is a large move
_STRIDES = np.array([1.0, 1.8, 0.4, 0.1])  # multiples of the Newton step that are tried
_PATIENCE = 6  # steps that together gain almost nothing are a crawl along a level ridge
_SAME_PLACE = 0.1
_MOST_SWEEPS = 30  # Jacobi's method takes about three, as the last axes are nearly right


class State(NamedTuple):
    points: np.ndarray  # (problems, size)
    values: np.ndarray
    axes: np.ndarray  # (problems, size, size): the principal axes, a column each
    eigenvalues: np.ndarray  # (problems, size), of minus the Hessian
    radius: np.ndarray  # the longest move along an axis
    history: np.ndarray  # (problems, _PATIENCE): the last values, in a ring

    @classmethod
    def at(cls, starts: np.ndarray) -> "State":
        n, size = starts.shape
        axes = np.zeros((n, size, size)) + np.eye(size)
        rest = np.zeros((n, size)), np.ones(n), np.empty((n, _PATIENCE))
        return cls(np.array(starts, float, order="C"), np.empty(n), axes, *rest)


@brief_kernel
def stencils(points: np.ndarray, axes: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The points (active, stencil, size)."""
    size = points.shape[1]
    found = np.empty((len(active), (size + 1) * (size + 2) // 2, size))
    for place, problem in enumerate(active):
        for k in range(size):
            centre, along, pair = points[problem, k], axes[problem, k], 1 + 2 * size
            found[place, 0, k] = centre
            for i in range(size):
                found[place, 1 + i, k] = centre + SPACING * along[i]
                found[place, 1 + size + i, k] = centre - SPACING * along[i]
                for j in range(i + 1, size):
                    found[place, pair, k] = centre + SPACING * (along[i] + along[j])
                    pair += 1
    return found


@brief_kernel
def derivatives(found: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The gradients and minus the Hessians along the axes, from the values on the stencils."""
    slopes, curvatures = np.empty((len(found), size)), np.empty((len(found), size, size))
    for place, own in enumerate(found):
        centre, pair = own[0], 1 + 2 * size
        for i in range(size):
            up, down = own[1 + i], own[1 + size + i]
            slopes[place, i] = (up - down) / (2 * SPACING)
            curvatures[place, i, i] = (2 * centre - up - down) / SPACING**2
            for j in range(i + 1, size):
                mixed = (up + own[1 + j] - own[pair] - centre) / SPACING**2
                curvatures[place, i, j] = curvatures[place, j, i] = mixed
                pair += 1
    return slopes, curvatures


@inline
def _rotate(vector: np.ndarray, i: int, j: int, cosine: float, sine: float) -> None:
    first, second = vector[i], vector[j]
    vector[i], vector[j] = cosine * first - sine * second, sine * first + cosine * second


@inline
def _diagonalise(curvature: np.ndarray, axes: np.ndarray, slopes: np.ndarray) -> None:
    """Jacobi's method, in place. The axes, and the slopes along them, turn with the matrix."""
    for _ in range(_MOST_SWEEPS):
        is_diagonal = True
        for i in range(len(slopes)):
            for j in range(i):
                first, second, mixed = curvature[i, i], curvature[j, j], curvature[i, j]
                if not mixed * mixed > 1e-20 * abs(first * second):
                    continue
                is_diagonal, ratio = False, (second - first) / (2 * mixed)
                tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                _rotate(slopes, i, j, cosine, tangent * cosine)
                for k in range(len(slopes)):
                    _rotate(axes[k], i, j, cosine, tangent * cosine)
                    _rotate(curvature[k], i, j, cosine, tangent * cosine)
                for k in range(len(slopes)):
                    curvature[i, k], curvature[j, k] = curvature[k, i], curvature[k, j]
                curvature[i, i], curvature[j, j] = first - tangent * mixed, second + tangent * mixed
                curvature[i, j] = curvature[j, i] = 0.0
        if is_diagonal:
            return


@inline
def _best_lengths(state: State, problem: int, slopes: np.ndarray) -> tuple[float, float]:
    """Turn the slopes into the best move within the radius along each axis.

    Returns the gain that the move promises, and the part of that which is along flat axes.
    """
    radius, promise, on_flat = state.radius[problem], 0.0, 0.0
    for axis, eigenvalue in enumerate(state.eigenvalues[problem]):
        slope = abs(slopes[axis])
        length = min(slope / max(abs(eigenvalue), 1e-200), radius)
        if eigenvalue < -1e-2:  # a saddle, such as a limit that is no maximum, has no slope
            length = max(length, 0.1 * radius)
        gain = slope * length - 0.5 * eigenvalue * length * length
        promise, on_flat = promise + gain, on_flat + gain * (eigenvalue < 1)
        slopes[axis] = math.copysign(length, slopes[axis])
    return promise, on_flat


@inline
def _is_crawling(state: State, problem: int, count: int, tolerance: float, trusted: float) -> bool:
    patience, value = _PATIENCE // 2 if tolerance > 1e-3 else _PATIENCE, state.values[problem]
    gained = value - state.history[problem, count % patience]
    state.history[problem, count % patience] = value
    return count >= patience and not gained > (trusted / 2 if trusted else 1e3 * tolerance)


@brief_kernel
def propose(
    state: State,
    active: np.ndarray,
    found: np.ndarray,
    count: int,
    tolerance: float,
    trusted: float,
) -> tuple[np.ndarray, np.ndarray]:
    """From the values on the stencils of step `count`: the problems that go on, and their strides.

    The strides are points (problems, strides, size).
    """
    size, n_going = state.points.shape[1], 0
    (slopes, curvatures), going = derivatives(found, size), np.empty(len(active), np.intp)
    strides = np.empty((len(active), len(_STRIDES), size))
    for place, problem in enumerate(active):
        axes, lengths, eigenvalues = state.axes[problem], slopes[place], state.eigenvalues[problem]
        state.values[problem] = found[place, 0]
        _diagonalise(curvatures[place], axes, lengths)
        for axis in range(size):
            eigenvalues[axis] = curvatures[place, axis, axis]
        promise, on_flat = _best_lengths(state, problem, lengths)
        is_open = promise > tolerance and state.radius[problem] > max(1e-6, tolerance)
        if _is_crawling(state, problem, count, tolerance, trusted) or not is_open:
            continue
        is_last = promise < trusted and on_flat < tolerance
        for k in range(size):
            move = 0.0
            for axis in range(size):
                move += axes[k, axis] * lengths[axis] * (not is_last or eigenvalues[axis] >= 1)
            for number, stride in enumerate(_STRIDES):
                strides[n_going, number, k] = state.points[problem, k] + stride * move
            state.points[problem, k] += move * is_last
        state.values[problem] += promise * is_last
        going[n_going] = problem
        n_going += not is_last
    return going[:n_going], strides[:n_going]


@brief_kernel
def advance(state: State, active: np.ndarray, strides: np.ndarray, found: np.ndarray) -> None:
    """Take each problem's best stride, by the values `found` there, and adapt its radius."""
    for place, problem in enumerate(active):
        best, length, point = -1, 0.0, state.points[problem]
        for number in range(len(_STRIDES)):
            if found[place, number] > state.values[problem]:
                best, state.values[problem] = number, found[place, number]
        for k in range(len(point)):
            length = max(length, abs(strides[place, 0, k] - point[k]))
            point[k] = point[k] if best < 0 else strides[place, best, k]
        kept = max(state.radius[problem], 2 * length) if best < 2 else _STRIDES[best] * length
        state.radius[problem] = 0.02 * length if best < 0 else min(kept, 2.0)


@brief_kernel
def unrivalled(points: np.ndarray, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those of the points in the mask `among` that are not near a better one of them."""
    kept = among.copy()
    for i in range(len(points)):
        for j in range(len(points)):
            if among[j] and (values[j] > values[i] or (values[j] == values[i] and j < i)):
                apart = 0.0
                for k in range(points.shape[1]):
                    apart = max(apart, abs(points[i, k] - points[j, k]))
                kept[i] &= apart >= _SAME_PLACE
    return kept

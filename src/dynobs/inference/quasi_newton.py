"""Maximisation by gradients (L-BFGS), for models that are too large for `newton`'s stencils."""

from collections.abc import Callable

import numpy as np

from dynobs.inference.newton import Peaks

Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a point → its value and gradient

_SPACING = 1e-4
_STEPS_A_ROUND, _MOST_ROUNDS = 60, 12
_NUDGE = 0.03  # off a saddle, where there is no slope to follow


def curvature_at(gradient: Gradient, point: np.ndarray, central: bool = True) -> np.ndarray:
    """Minus the Hessian, from differences of gradients. An impossible point adds nothing."""
    steps, here = _SPACING * np.eye(len(point)), gradient(point)[1]

    def changes(sign: int) -> np.ndarray:
        found = (gradient(point + sign * step) for step in steps)
        return np.array([sign * (here - g) if value > -np.inf else 0 * here for value, g in found])

    rows = ((changes(1) + changes(-1)) / 2 if central else changes(1)) / _SPACING
    return (rows + rows.T) / 2


def whitening(curvature: np.ndarray, least: float = 1.0) -> np.ndarray:
    """Axes (a column each) that are one standard error long, with curvatures of `least` or more."""
    eigenvalues, axes = np.linalg.eigh(curvature)
    return axes / np.sqrt(np.maximum(np.abs(eigenvalues), least))


def ascend(
    gradient: Gradient, start: np.ndarray, axes: np.ndarray, tolerance: float, steps: int = 300
) -> tuple[np.ndarray, float]:
    """The highest point, and its value, that L-BFGS reaches by moves along `axes`."""
    from scipy.optimize import fmin_l_bfgs_b

    best, highest = start, -np.inf

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, highest
        point = start + axes @ move
        value, slope = gradient(point)
        if value > highest:
            best, highest = point, value
        if value == -np.inf:  # the line search steps back only from a finite value
            return 10 - max(highest, -1e100), np.zeros(len(move))
        return -value, -slope @ axes

    # With unit curvature, a slope g promises a gain of g²/2.
    flat = np.sqrt(2 * tolerance / axes.shape[1])
    fmin_l_bfgs_b(loss, np.zeros(axes.shape[1]), m=15, factr=1e3, pgtol=flat, maxiter=steps)
    return best, highest


def climb(gradient: Gradient, start: np.ndarray, tolerance: float) -> Peaks:
    """One peak. Each round measures the curvature again, and uses it to shape its moves."""
    point, value, settled = start, -np.inf, False
    for _ in range(_MOST_ROUNDS):
        curvature = curvature_at(gradient, point, central=False)
        eigenvalues, axes = np.linalg.eigh(curvature)
        nudged = point + _NUDGE * axes[:, eigenvalues < -0.1].sum(axis=1)
        axes /= np.sqrt(np.maximum(np.abs(eigenvalues), 1.0))
        first = nudged if gradient(nudged)[0] > -np.inf else point
        found, higher = ascend(gradient, first, axes, tolerance, _STEPS_A_ROUND)
        settled = higher <= value + max(1e2 * tolerance, 1e-3)
        if higher > value:
            point, value = found, higher
        if settled:
            break
    return Peaks(point[None], np.array([value]), curvature[None], np.array([settled]))

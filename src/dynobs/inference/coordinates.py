"""The coordinates in which inference moves. In both kinds, 1 is about one SD of the prior.

A maximum may lie on a limit, so searches use `Angles`, in which a limit is an ordinary point. A
posterior has no mass on a limit, so samplers use `RealLine`, which has no limits at all.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from dynobs.numerics.compiling import brief_kernel, kernel
from dynobs.parameters import Parameter, Space

_ONE_SD = [0.16, 0.5, 0.84]
_KNOTS = 801
_LAST_PROBIT = 6.0  # stands for a limit, which is infinitely far away


@dataclass(frozen=True, eq=False)
class Angles:
    """A value, or the logarithm of a scale, is `middle + half·sin(point / stretch)`.

    A maximum on a limit is then a smooth peak, and a search needs no constraints.
    """

    lower: np.ndarray
    upper: np.ndarray
    logarithmic: np.ndarray
    stretch: np.ndarray | float = 1.0

    @classmethod
    def of(cls, space: Space) -> "Angles":
        plain = cls(space.lower, space.upper, np.array([r.is_scale for r in space.free], bool))
        low, _, high = plain.linear(space.quantiles(_ONE_SD))
        bounded = np.array([np.isfinite(record.support[1]) for record in space.free], bool)
        stretch = plain.half / np.maximum((high - low) / 2, 1e-3 * plain.half)
        return replace(plain, stretch=np.where(bounded, 1.0, stretch))

    def linear(self, values: np.ndarray) -> np.ndarray:
        """The values, with logarithms for scales."""
        return np.log(values, where=self.logarithmic, out=np.array(values, float))

    @cached_property
    def _first(self) -> np.ndarray:
        return self.linear(self.lower)

    @cached_property
    def half(self) -> np.ndarray:
        return (self.linear(self.upper) - self._first) / 2

    @cached_property
    def limit(self) -> np.ndarray:
        """The point of each upper limit. That of the lower limit is its negative."""
        return np.pi / 2 * self.stretch * np.ones(len(self.lower))

    def points(self, values: np.ndarray) -> np.ndarray:
        sine = np.clip((self.linear(values) - self._first) / self.half - 1, -1, 1)
        return np.arcsin(sine) * self.stretch

    def values(self, points: np.ndarray) -> np.ndarray:
        return _from_angles(np.array(points, float).ravel(), self._facts).reshape(points.shape)

    @cached_property
    def _facts(self) -> np.ndarray:
        parts = self.stretch, self._first, self.half, self.logarithmic, self.lower, self.upper
        return np.column_stack(np.broadcast_arrays(*parts))

    def folded(self, points: np.ndarray) -> np.ndarray:
        """Points that have passed a limit, reflected back inside. Their values are the same."""
        reflected = np.arcsin(np.sin(points / self.stretch)) * self.stretch
        return np.where(np.abs(points) > self.limit, reflected, points)

    def slope(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The derivative of the values by their points."""
        linear = self.half / self.stretch * np.cos(points / self.stretch)
        return np.where(self.logarithmic, linear * values, linear)

    def interval(self, values: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
        """The values (2, parameters) at point ± reach."""
        ends = self.points(values) + np.array([[-1], [1]]) * reach
        return self.values(np.clip(ends, -self.limit, self.limit))


@brief_kernel
def _from_angles(points: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """Turn flattened points into their values, in place."""
    for index in range(len(facts)):
        stretch, first, half, is_logarithmic, lower, upper = facts[index]
        for place in range(index, len(points), len(facts)):
            sine = math.sin(points[place] / stretch)
            value = first + half * (1 + sine)
            value = math.exp(value) if is_logarithmic else value
            value = lower if value < lower else value
            points[place] = upper if sine == 1 or value > upper else value
    return points


class RealLine:
    """Each parameter's own transform (the identity, logarithm or probit), centred on its prior."""

    def __init__(self, space: Space) -> None:
        self.space = space
        low, centre, high = np.clip(space.to_real(space.quantiles(_ONE_SD)), -1e300, 1e300)
        probit = np.array([record.transform == "probit" for record in space.free], bool)
        self.centre = np.where(probit, np.clip(centre, -5, 5), centre)
        self.unit = np.where(probit | (high <= low), 1.0, (high - low) / 2)
        self._last = np.where(probit, _LAST_PROBIT, np.inf)
        masses = [_mass_within_limits(record) for record in space.free]
        self._log_scale = float(np.log(self.unit / masses).sum())

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.space.from_real(self.centre + self.unit * points)[0]

    def points(self, values: np.ndarray) -> np.ndarray:
        real = np.clip(self.space.to_real(values), -self._last, self._last)
        return (real - self.centre) / self.unit

    def values_and_log_prior(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prior is a density over the points, and integrates to 1 within the limits."""
        values, log_jacobian = self.space.from_real(self.centre + self.unit * points)
        return values, self.space.log_prior(values) + log_jacobian + self._log_scale

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """At one point: the values and their slopes, and the log prior and its slopes.

        A sampler asks this thousands of times, so it is read from splines. That takes a few
        microseconds, whatever the priors' families.
        """
        return _read_splines(point, *self._splines)

    @cached_property
    def _splines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Knots are even in asinh(point), so that they are densest near the prior's centre."""
        from scipy.interpolate import CubicSpline

        limits = np.array([self.space.lower, self.space.upper], float)
        ends = np.arcsinh(self.points(limits))
        reals = self.centre + self.unit * np.sinh(np.linspace(ends[0], ends[1], _KNOTS))
        table = np.empty((_KNOTS, 2, len(self.unit)))
        for index, record in enumerate(self.space.free):
            values, log_slope = record.from_real(reals[:, index])
            table[:, :, index] = np.c_[values, record.prior.log_density(values) + log_slope]
        table[:, 1] = np.maximum(table[:, 1], -1e6) + self._log_scale / len(self.unit)
        cubics = CubicSpline(np.arange(_KNOTS), table).c
        return np.ascontiguousarray(cubics.transpose(3, 1, 2, 0)), ends, limits


@kernel
def _read_splines(
    point: np.ndarray, cubics: np.ndarray, ends: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """`cubics` is (parameters, pieces, value or log prior, coefficients from the highest)."""
    size, pieces = cubics.shape[:2]
    found, slopes, inside = np.empty((2, size)), np.empty((2, size)), True
    for index in range(size):
        density = pieces / (ends[1, index] - ends[0, index])
        place = (math.asinh(point[index]) - ends[0, index]) * density
        if not 0 <= place <= pieces:
            place, inside = 0.5 * pieces, False
        piece = min(int(place), pieces - 1)
        t, stretch = place - piece, density / math.sqrt(1 + point[index] ** 2)
        for kind in range(2):
            a, b, c, d = cubics[index, piece, kind]
            found[kind, index] = ((a * t + b) * t + c) * t + d
            slopes[kind, index] = ((3 * a * t + 2 * b) * t + c) * stretch
    values = np.minimum(np.maximum(found[0], limits[0]), limits[1])
    return values, slopes[0], found[1].sum() if inside else -np.inf, slopes[1]


def _mass_within_limits(record: Parameter) -> float:
    """The share of a prior that is left when it is cut off at the parameter's limits."""
    (first, last), (lower, upper) = record.prior.support, record.limits
    if lower <= first and last <= upper:
        return 1.0
    scores = np.linspace(-8, 8, 321)
    below = ndtr(np.interp([lower, upper], record.prior.quantile(ndtr(scores)), scores))
    return max(float(below[1] - below[0]), 1e-300)

"""Exponentials, logarithms and normal probabilities on lanes, with relative errors near 1e-12."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, exprel

from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    chain,
    copysign,
    exponent_to_low_bits,
    horner,
    low_bits_to_exponent,
    maximum,
    minimum,
    value_of,
    where,
)

LOG_TWO = math.log(2)
ROOT_TWO_PI = math.sqrt(2 * math.pi)
SMALLEST = 1e-280  # probabilities below this are worked in log space

_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_MILLS_SCALE = 4.0


def _series(function: Callable[..., Any], degree: int, lower: float, upper: float) -> list[float]:
    series = Chebyshev.interpolate(function, degree, domain=[lower, upper])
    return list(series.convert(kind=Polynomial).coef)


_exp_near_zero = horner([1.0, *_series(exprel, 8, -LOG_TWO / 2, LOG_TWO / 2)])
_rough_exp_near_zero = horner(_series(np.exp, 3, -LOG_TWO / 2, LOG_TWO / 2))
_atanh_ratio = horner(_series(lambda z: 2 * np.arctanh(np.sqrt(z)) / np.sqrt(z), 5, 0, 0.0295))
_mills_ratio = horner(
    _series(lambda t: erfcx(_MILLS_SCALE * (1 / t - 1) / math.sqrt(2)) / (2 * t), 16, 0, 1)
)


class Probability(NamedTuple):
    """factor·exp(exponent). The exponent is 0 unless the probability is too small for a float."""

    factor: Lanes
    exponent: Lanes


@inline
def clip(x: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return minimum(maximum(x, lower), upper)


@inline
def square(x: Lanes) -> Lanes:
    return x * x


@inline
def _octave(x: Lanes) -> tuple[Lanes, Lanes]:
    """The power of two nearest to eˣ, and what it leaves of x. x is held within ±700."""
    x = minimum(700.0, maximum(-700.0, x))
    rounded = x * (1 / LOG_TWO) + _ROUNDER
    return low_bits_to_exponent(rounded), x - (rounded - _ROUNDER) * LOG_TWO


@inline
def exp(x: Lanes) -> Lanes:
    """eˣ, always as a normal float."""
    power, rest = _octave(value_of(x))
    result = _exp_near_zero(rest) * power
    return chain(result, where(abs(value_of(x)) < 700.0, result, 0.0), x)


@inline
def exp_of_small(x: Lanes) -> Lanes:
    """`exp`, bit for bit, and quicker where x is usually from 0 to ⅓."""
    return exp(x) if any_lane(abs(x) > 0.34) else _exp_near_zero(x)


@inline
def rough_exp(x: Lanes) -> Lanes:
    """eˣ to four digits and without tangents, for the start of a search."""
    power, rest = _octave(value_of(x))
    return _rough_exp_near_zero(rest) * power


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of a positive, normal float."""
    plain = value_of(x)
    power = exponent_to_low_bits(plain * math.sqrt(2)) - (2.0**52 + 1023)
    mantissa = plain * low_bits_to_exponent(_ROUNDER - power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return chain(power * LOG_TWO + ratio * _atanh_ratio(ratio * ratio), 1.0 / plain, x)


@inline
def logistic(x: Lanes) -> Lanes:
    against = exp(-value_of(x))
    result = 1.0 / (1.0 + against)
    return chain(result, result * (against * result), x)


@inline
def log_add(x: Lanes, y: Lanes) -> Lanes:
    """log(eˣ + eʸ)."""
    larger = x > y
    high, low = where(larger, x, y), where(larger, y, x)
    return high + log(1.0 + exp(low - high))


@inline
def scaled_tail(z: Lanes) -> Lanes:
    """P(Z > z)·exp(z²/2) for a standard normal Z and z ≥ 0."""
    t = _MILLS_SCALE / (_MILLS_SCALE + z)
    return t * _mills_ratio(t)


@inline
def normal_tail(z: Lanes) -> Lanes:
    """P(Z > |z|)."""
    plain = value_of(z)
    bell = exp(-0.5 * plain * plain)
    slope = where(abs(plain) < 37.0, bell * (-1 / ROOT_TWO_PI), 0.0)
    return chain(scaled_tail(abs(plain)) * bell, slope, abs(z))


@inline
def normal_cdf(z: Lanes) -> Lanes:
    tail = normal_tail(z)
    return where(copysign(1.0, z) < 0.0, tail, 1.0 - tail)


@inline
def normal_mass(lower: Lanes, upper: Lanes) -> Probability:
    """P(lower < Z < upper), with its precision kept however far out the interval lies."""
    mirrored = lower + upper < 0.0
    near, far = where(mirrored, -upper, lower), where(mirrored, -lower, upper)
    mass, exponent = normal_cdf(-near), broadcast(0.0)
    if any_lane(far < 40.0):
        # Fused multiply-adds leave a residue where equal tails should cancel.
        mass = where(far > near, mass - normal_tail(far), 0.0)
    tiny = near > 35.0
    if any_lane(tiny):
        scaled = scaled_tail(near) - scaled_tail(far) * exp(0.5 * (near - far) * (near + far))
        mass = where(tiny, where(far > near, scaled, 0.0), mass)
        exponent = where(tiny, -0.5 * near * near, 0.0)
    return Probability(mass, exponent)


@inline
def log_with_lapse(probability: Probability, lapse: Lanes, guessed: Lanes) -> Lanes:
    """log((1 − lapse)·probability + guessed), where `guessed` is lapse × the guess's chance."""
    factor, exponent = (1.0 - lapse) * probability.factor, probability.exponent
    if not any_lane(exponent < 0.0):
        return log(maximum(factor + guessed, SMALLEST))
    mixed = factor * exp(exponent) + guessed
    tiny = mixed < SMALLEST
    return log(maximum(where(tiny, factor, mixed), SMALLEST)) + where(tiny, exponent, 0.0)

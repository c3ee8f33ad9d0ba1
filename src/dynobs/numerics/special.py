"""Exponentials, logarithms and normal probabilities on lanes, with relative errors near 1e-12."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, exprel

from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    exponent_to_low_bits,
    horner,
    low_bits_to_exponent,
    maximum,
    minimum,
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


@inline
def _octave(x: Lanes) -> tuple[Lanes, Lanes]:
    """The power of two nearest to eˣ, and what it leaves of x. x is held within ±700."""
    x = minimum(700.0, maximum(-700.0, x))
    rounded = x * (1 / LOG_TWO) + _ROUNDER
    return low_bits_to_exponent(rounded), x - (rounded - _ROUNDER) * LOG_TWO


@inline
def exp(x: Lanes) -> Lanes:
    """eˣ, always as a normal float."""
    power, rest = _octave(x)
    return _exp_near_zero(rest) * power


@inline
def exp_of_small(x: Lanes) -> Lanes:
    """`exp`, bit for bit, and quicker where x is usually from 0 to ⅓."""
    return exp(x) if any_lane(abs(x) > 0.34) else _exp_near_zero(x)


@inline
def rough_exp(x: Lanes) -> Lanes:
    """eˣ to four digits, for the start of a search."""
    power, rest = _octave(x)
    return _rough_exp_near_zero(rest) * power


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of a positive, normal float."""
    power = exponent_to_low_bits(x * math.sqrt(2)) - (2.0**52 + 1023)
    mantissa = x * low_bits_to_exponent(_ROUNDER - power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return power * LOG_TWO + ratio * _atanh_ratio(ratio * ratio)


@inline
def logistic(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(-x))


@inline
def log_add(x: Lanes, y: Lanes) -> Lanes:
    """log(eˣ + eʸ)."""
    return maximum(x, y) + log(1.0 + exp(-abs(x - y)))


@inline
def scaled_tail(z: Lanes) -> Lanes:
    """P(Z > z)·exp(z²/2) for a standard normal Z and z ≥ 0."""
    t = _MILLS_SCALE / (_MILLS_SCALE + z)
    return t * _mills_ratio(t)


@inline
def normal_tail(z: Lanes) -> Lanes:
    """P(Z > |z|)."""
    return scaled_tail(abs(z)) * exp(-0.5 * z * z)


@inline
def normal_cdf(z: Lanes) -> Lanes:
    tail = normal_tail(z)
    return where(z < 0.0, tail, 1.0 - tail)


@inline
def log_normal_mass(lower: Lanes, upper: Lanes, share: Lanes, guess: Lanes) -> Lanes:
    """log(share·P(lower < Z < upper) + guess), finite however far out the interval lies."""
    mirrored = lower + upper < 0.0
    near, far = where(mirrored, -upper, lower), where(mirrored, -lower, upper)
    tail = normal_tail(near)
    mass = where(near > 0.0, tail, 1.0 - tail)
    if any_lane(far < 40.0):
        # Fused multiply-adds leave a residue where equal tails should cancel.
        mass = where(far > near, mass - normal_tail(far), 0.0)
    probability = share * mass + guess
    result = log(maximum(probability, SMALLEST))
    lost = probability < SMALLEST
    if any_lane(lost):
        scaled = scaled_tail(near) - scaled_tail(far) * exp(0.5 * (near - far) * (near + far))
        scaled = where(far > near, scaled, 0.0)
        result = where(lost, log(maximum(share * scaled, SMALLEST)) - 0.5 * near * near, result)
    return result

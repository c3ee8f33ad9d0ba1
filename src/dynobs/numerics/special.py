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
    exponent_to_low_bits,
    horner,
    low_bits_to_exponent,
    maximum,
    minimum,
    some,
    where,
)

LOG_TWO = math.log(2)
ROOT_TWO_PI = math.sqrt(2 * math.pi)
SMALLEST = 1e-280  # probabilities below this are worked in log space

_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_MILLS_SCALE = 4.0


def _approximate(function: Callable[..., Any], degree: int, lower: float, upper: float) -> Any:
    series = Chebyshev.interpolate(function, degree, domain=[lower, upper])
    return horner(list(series.convert(kind=Polynomial).coef))


_exp_ratio = _approximate(exprel, 8, -LOG_TWO / 2, LOG_TWO / 2)
_atanh_ratio = _approximate(lambda z: 2 * np.arctanh(np.sqrt(z)) / np.sqrt(z), 5, 0, 0.0295)
_mills_ratio = _approximate(
    lambda t: erfcx(_MILLS_SCALE * (1 / t - 1) / math.sqrt(2)) / (2 * t), 16, 0, 1
)


@inline
def exp(x: Lanes) -> Lanes:
    """eˣ, with x held within ±700 so that the result is always a normal float."""
    x = minimum(700.0, maximum(-700.0, x))
    rounded = x * (1 / LOG_TWO) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * LOG_TWO
    return (rest * _exp_ratio(rest) + 1.0) * low_bits_to_exponent(rounded)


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
    if some(far < 40.0):
        mass -= normal_tail(far)
    probability = share * mass + guess
    result = log(maximum(probability, SMALLEST))
    lost = probability < SMALLEST
    if some(lost):
        scaled = scaled_tail(near) - scaled_tail(far) * exp(0.5 * (near - far) * (near + far))
        result = where(lost, log(maximum(share * scaled, SMALLEST)) - 0.5 * near * near, result)
    return result

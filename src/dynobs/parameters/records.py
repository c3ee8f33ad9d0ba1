"""The parameter record, and the kinds of parameter that observers share."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from dynobs.errors import InputError
from dynobs.parameters.priors import Prior

SCALE_RANGE = 1e3  # fits keep a scale within this factor of its typical value


@dataclass(frozen=True)
class Parameter:
    """A parameter's name, meaning, unit, support and prior.

    The transform to the real line is the identity on (−∞, ∞), the logarithm on (0, ∞), and the
    probit wherever the support or the prior has an edge.
    """

    name: str
    meaning: str
    unit: str
    support: tuple[float, float]
    prior: Prior
    limits: tuple[float, float]  # the part of the support that a fit explores
    by: tuple[str, ...] = ()  # a value for each level of those of these columns that are present
    neutral: float | None = None  # the value that switches it off, if there is one

    @property
    def is_scale(self) -> bool:
        return self.support == (0, math.inf)

    @cached_property
    def transform(self) -> str:
        (first, last), (lower, upper) = self.prior.support, self.limits
        if math.isfinite(self.support[1]) or first >= lower or last <= upper:
            return "probit"
        return "log" if self.is_scale else "identity"

    def to_real(self, value: np.ndarray) -> np.ndarray:
        if self.transform == "probit":
            lower, upper = self.limits
            return special.ndtri((value - lower) / (upper - lower))
        return np.log(value) if self.transform == "log" else value

    def from_real(self, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value, and the log of its derivative."""
        if self.transform == "probit":
            lower, upper = self.limits
            log_slope = math.log((upper - lower) / math.sqrt(2 * math.pi)) - 0.5 * real**2
            return lower + (upper - lower) * special.ndtr(real), log_slope
        if self.transform == "log":
            return np.exp(np.clip(real, -700, 700)), real
        return real, np.zeros_like(real)

    @property
    def typical(self) -> float:
        """The prior's median."""
        return float(np.clip(self.prior.quantile(np.array(0.5)), *self.limits))

    @property
    def idle(self) -> float:
        """The value that switches it off, or else a typical one."""
        return self.typical if self.neutral is None else self.neutral

    def checked(self, value: Any, name: str) -> float:
        """`value` as a float, if it lies in the support."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number, not {value!r}.") from None
        lower, upper = self.support
        inside = number > 0 if self.is_scale else lower <= number <= upper
        if not (inside and math.isfinite(number)):
            bounded = f"from {lower:g} to {upper:g}" if math.isfinite(upper) else "finite"
            allowed = "above 0" if self.is_scale else bounded
            raise InputError(f"{name} = {value} is out of range: it must be {allowed}.")
        return number

    def with_prior(self, prior: Prior) -> "Parameter":
        """The record under another prior. Fits stay where that prior has mass."""
        lower, upper = max(self.limits[0], prior.support[0]), min(self.limits[1], prior.support[1])
        if lower >= upper:
            raise InputError(
                f"The prior {prior:g} has no mass where {self.name} can lie "
                f"({self.limits[0]:g} to {self.limits[1]:g})."
            )
        return replace(self, prior=prior, limits=(lower, upper))


def scale(
    name: str, meaning: str, unit: str, typical: float, spread: float = 1.0, **more: Any
) -> Parameter:
    """A positive parameter, log-normal round `typical` with log-SD `spread`."""
    limits = (typical / SCALE_RANGE, typical * SCALE_RANGE)
    prior = Prior("lognormal", (typical, spread))
    return Parameter(name, meaning, unit, (0.0, math.inf), prior, limits, **more)


def location(name: str, meaning: str, unit: str, spread: float, **more: Any) -> Parameter:
    """A shift or a weight, normal round 0 with SD `spread`."""
    limits = (-100 * spread, 100 * spread)
    prior = Prior("normal", (0.0, spread))
    return Parameter(name, meaning, unit, (-math.inf, math.inf), prior, limits, **more)


def probability(name: str, meaning: str, **more: Any) -> Parameter:
    """A number from 0 to 1, uniform before the data."""
    return Parameter(name, meaning, "", (0.0, 1.0), Prior("uniform", (0.0, 1.0)), (0, 1), **more)


def lapse(**more: Any) -> Parameter:
    """The share of responses that are guesses."""
    record = probability("lapse", "share of responses that are guesses", neutral=0.0, **more)
    return replace(record, prior=Prior("beta", (1.0, 9.0)))


def spread_of(*stimuli: np.ndarray) -> float:
    """The stimuli's root mean square. Priors scale with it, so units change no conclusion."""
    values = np.concatenate(stimuli)
    values = values[~np.isnan(values)]
    return float(np.sqrt(np.mean(values**2))) if values.any() else 1.0

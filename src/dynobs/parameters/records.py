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
MOST_LEVELS = 200
_NEGLIGIBLE = 0.01  # of a prior's mass, which may lie outside a parameter's range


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
    off: bool = False  # it stays at `neutral` unless the user frees it
    levels: tuple[str, ...] = ()  # several values, each of which has a regressor of its own
    is_added: bool = False  # the user added it to the model, by a formula or by freeing it
    is_place: bool = False  # unlike a weight, it makes no step in the responses when it is huge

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

    @property
    def example(self) -> float:
        """A value for a simulation: what the user added has an effect, of a third of a prior SD."""
        if not self.is_added:
            return self.idle
        centre, spread = self.link_prior
        return float(f"{self.from_link(centre + spread / 3):.3g}")

    @property
    def link(self) -> str:
        """The scale on which a formula adds its terms."""
        return ("identity", "log", "logit")[sum(map(math.isfinite, self.support))]

    def to_link(self, value: float) -> float:
        lower, upper = self.support
        above = math.log(value - lower) if math.isfinite(lower) else 0.0
        below = math.log(upper - value) if math.isfinite(upper) else 0.0
        return value if self.link == "identity" else above - below

    def from_link(self, linked: float) -> float:
        lower, upper = self.support
        if self.link == "logit":
            return lower + (upper - lower) * float(special.expit(linked))
        if self.link == "log":
            return lower + math.exp(linked) if math.isfinite(lower) else upper - math.exp(-linked)
        return linked

    @property
    def link_prior(self) -> tuple[float, float]:
        """The prior's median and about its SD, on the scale of the link."""
        quantiles = self.prior.quantile(special.ndtr(np.array([-1.0, 0.0, 1.0])))
        low, middle, high = map(self.to_link, quantiles.tolist())
        return middle, (high - low) / 2

    def centred_on(self, centre: float, sd: float | None = None) -> "Parameter":
        """A real parameter, whose normal prior and limits were round 0, moved to `centre`."""
        prior = Prior("normal", (centre + 0.0, sd or self.prior.arguments[1]))
        return replace(self, prior=prior, limits=(centre + self.limits[0], centre + self.limits[1]))

    def checked(self, value: Any, name: str) -> float:
        """`value` as a float, if it lies in the support."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number, not {value!r}.") from None
        lower, upper = self.support
        inside = number > 0 if self.is_scale else lower <= number <= upper
        if not (inside and math.isfinite(number)) and number != self.neutral:
            raise InputError(f"{name} = {value} is out of range: it must be {self.allowed}.")
        return number

    @property
    def allowed(self) -> str:
        """The support in words."""
        lower, upper = self.support
        bounded = "finite" if self.link == "identity" else f"from {lower:g} to {upper:g}"
        return "above 0, and finite" if self.is_scale else bounded

    def freed(self) -> "Parameter":
        return replace(self, off=False, is_added=True) if self.off else self

    def with_prior(self, prior: Prior) -> "Parameter":
        """The record under another prior. Fits stay where that prior has mass."""
        first, last = prior.quantile(np.array([1e-4, 1 - 1e-4])).tolist()
        # The default limits only keep a search finite, so they give way to a prior beyond them.
        lower = first if self.support[0] < first < self.limits[0] else self.limits[0]
        upper = last if self.limits[1] < last < self.support[1] else self.limits[1]
        lower, upper = max(lower, prior.support[0]), min(upper, prior.support[1])
        if lower >= upper:
            raise InputError(
                f"The prior {prior:g} has no mass where {self.name} can lie "
                f"({self.limits[0]:g} to {self.limits[1]:g})."
            )
        return replace(self, prior=prior, limits=(lower, upper))

    def check_prior(self, prior: Prior) -> None:
        """Refuse a prior that the parameter's range would cut."""
        first, last = prior.quantile(np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE]))
        lower, upper = self.support
        if first < lower or last > upper:
            example = "lognormal(1, 1)" if self.is_scale else f"uniform({lower:g}, {upper:g})"
            raise InputError(
                f"The prior {prior:g} reaches outside the range of {self.name}, which is {lower:g} "
                f"to {upper:g}. Give --prior one that stays inside, such as {example}."
            )


def scale(
    name: str, meaning: str, unit: str, typical: float, spread: float = 1.0, **more: Any
) -> Parameter:
    """A positive parameter with a log-normal prior.

    Parameters
    ----------
    name
        The parameter's name.
    meaning
        A few words that say what it is.
    unit
        Its unit, or an empty text.
    typical, spread
        The prior's median, and the SD of its logarithm.
    **more
        Other fields of `Parameter`, such as `neutral` and `off`.

    Returns
    -------
    Parameter
        The record.

    Examples
    --------
    >>> parameters.scale("tau", "time constant", "trials", typical=10)
    """
    limits = (typical / SCALE_RANGE, typical * SCALE_RANGE)
    prior = Prior("lognormal", (typical, spread))
    return Parameter(name, meaning, unit, (0.0, math.inf), prior, limits, **more)


def location(name: str, meaning: str, unit: str, spread: float, **more: Any) -> Parameter:
    """A shift or a weight, with a normal prior round 0.

    Parameters
    ----------
    name
        The parameter's name.
    meaning
        A few words that say what it is.
    unit
        Its unit, or an empty text.
    spread
        The prior's SD.
    **more
        Other fields of `Parameter`, such as `neutral` and `off`.

    Returns
    -------
    Parameter
        The record.

    Examples
    --------
    >>> parameters.location("gain", "weight of the memory", "degrees", spread=2)
    """
    limits = (-100 * spread, 100 * spread)
    prior = Prior("normal", (0.0, spread))
    return Parameter(name, meaning, unit, (-math.inf, math.inf), prior, limits, **more)


def probability(name: str, meaning: str, **more: Any) -> Parameter:
    """A parameter from 0 to 1, with a uniform prior.

    Parameters
    ----------
    name
        The parameter's name.
    meaning
        A few words that say what it is.
    **more
        Other fields of `Parameter`, such as `neutral` and `off`.

    Returns
    -------
    Parameter
        The record.

    Examples
    --------
    >>> parameters.probability("rate", "learning rate")
    """
    return Parameter(name, meaning, "", (0.0, 1.0), Prior("uniform", (0.0, 1.0)), (0, 1), **more)


def lapse(**more: Any) -> Parameter:
    """The share of responses that are guesses."""
    record = probability("lapse", "share of responses that are guesses", neutral=0.0, **more)
    return replace(record, prior=Prior("beta", (1.0, 9.0)))

"""Priors: a family and its numbers, so that one can be written down, stored and read back."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from dynobs.errors import InputError, unknown

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class _Family(NamedTuple):
    arguments: str
    valid: Callable[..., bool]
    log_density: Callable[..., Any]
    quantile: Callable[..., Any]


def _log_normal(x: np.ndarray, mean: float, sd: float) -> np.ndarray:
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd) - _LOG_ROOT_TWO_PI


# The default priors' families. Importing scipy.stats for them would double a small fit's time.
_FAMILIES = {
    "normal": _Family(
        "mean, sd", lambda _, sd: sd > 0, _log_normal, lambda q, m, sd: m + sd * special.ndtri(q)
    ),
    "lognormal": _Family(
        "median, sd of the log",
        lambda median, sd: median > 0 and sd > 0,
        lambda x, median, sd: _log_normal(np.log(x), math.log(median), sd) - np.log(x),
        lambda q, median, sd: median * np.exp(sd * special.ndtri(q)),
    ),
    "uniform": _Family(
        "lower, upper",
        lambda a, b: a < b,
        lambda x, a, b: np.full_like(x, -math.log(b - a)),
        lambda q, a, b: a + (b - a) * q,
    ),
    "beta": _Family(
        "a, b",
        lambda a, b: a > 0 and b > 0,
        lambda x, a, b: special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b),
        lambda q, a, b: special.betaincinv(a, b, q),
    ),
}


@dataclass(frozen=True)
class Prior:
    """One of our families, or "scipy.NAME" with SciPy's own arguments (shapes, loc, scale)."""

    family: str
    arguments: tuple[float, ...]

    @classmethod
    def of(cls, given: Any) -> "Prior":
        """From text such as "lognormal(6, 0.5)", or from a frozen scipy.stats distribution."""
        if isinstance(given, Prior):
            return given
        prior = cls._parse(given) if isinstance(given, str) else cls._from_scipy(given)
        family = prior._functions
        if not (np.isfinite(prior.arguments).all() and _accepts(family.valid, prior.arguments)):
            raise InputError(
                f"{prior} is not a proper prior. It takes {prior.family}({family.arguments})."
            )
        return prior

    @classmethod
    def _parse(cls, given: str) -> "Prior":
        match = re.fullmatch(r"\s*([\w.]+)\s*\((.*)\)\s*", given)
        try:
            if match:
                return cls(match[1], tuple(float(part) for part in match[2].split(",")))
        except ValueError:
            pass
        raise InputError(f"Write a prior like 'lognormal(6, 0.5)', not {given!r}.")

    @classmethod
    def _from_scipy(cls, frozen: Any) -> "Prior":
        if not hasattr(getattr(frozen, "dist", None), "logpdf"):
            raise InputError(
                "A prior is text like 'lognormal(6, 0.5)' or a frozen continuous scipy.stats "
                f"distribution, not {frozen!r}."
            )
        names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
        return cls(f"scipy.{frozen.dist.name}", tuple(float(given[name]) for name in names))

    @property
    def _functions(self) -> _Family:
        if self.family in _FAMILIES:
            return _FAMILIES[self.family]
        from scipy import stats

        found = getattr(stats, self.family.removeprefix("scipy."), None)
        if not (self.family.startswith("scipy.") and isinstance(found, stats.rv_continuous)):
            raise unknown("prior", self.family, [*_FAMILIES, "scipy.NAME"])
        names = ", ".join(filter(None, [found.shapes, "loc, scale"]))
        return _Family(names, lambda *a: np.isfinite(found.median(*a)), found.logpdf, found.ppf)

    @cached_property
    def support(self) -> tuple[float, float]:
        lower, upper = self.quantile(np.array([0.0, 1.0]))
        return float(lower), float(upper)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """The log-density at points within the support."""
        return self._functions.log_density(x, *self.arguments)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return self._functions.quantile(q, *self.arguments)

    def __str__(self) -> str:
        return f"{self.family}({', '.join(repr(float(each)) for each in self.arguments)})"

    def __format__(self, spec: str) -> str:
        """`f"{prior:.3g}"` rounds the arguments for reading."""
        rounded = ", ".join(format(each, spec) for each in self.arguments)
        return f"{self.family}({rounded})" if spec else str(self)


def _accepts(valid: Callable[..., bool], arguments: tuple[float, ...]) -> bool:
    try:
        return bool(valid(*arguments))
    except TypeError:  # the wrong count of arguments
        return False

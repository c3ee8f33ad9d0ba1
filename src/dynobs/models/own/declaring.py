"""A user's parameters, each from a range or a prior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.parameters import Parameter, Prior, location, scale

Declared = Mapping[str, Any] | Iterable[Parameter]

_OPEN_END = 1e-9  # of a prior's mass, which fits leave unexplored on a side without a bound
_FORMS = "a range such as (0, 1), or a prior such as 'lognormal(5, 1)' or 'normal(0, 2)'"


def records(declared: Declared) -> list[Parameter]:
    if isinstance(declared, Mapping):
        return [_record(name, given) for name, given in declared.items()]
    listed = list(declared) if isinstance(declared, Iterable) else [declared]
    if not all(isinstance(each, Parameter) for each in listed):
        raise InputError(f"parameters is a dict that gives each name {_FORMS}, not {declared!r}.")
    return listed


def _record(name: str, given: Any) -> Parameter:
    try:
        prior = Prior.of(_uniform(given) if isinstance(given, tuple | list) else given)
    except (TypeError, ValueError) as error:
        reason = f" {error}" if isinstance(given, str) else ""
        raise InputError(f"Give the parameter {name} {_FORMS}, not {given!r}.{reason}") from None
    far_below, below, median, above, far_above = prior.quantile(
        np.array([_OPEN_END, 0.16, 0.5, 0.84, 1 - _OPEN_END])
    ).tolist()
    (lower, upper), meaning = prior.support, "a parameter of your own"
    if (lower, upper) == (0, math.inf):
        return replace(scale(name, meaning, "", median), prior=prior)
    if (lower, upper) == (-math.inf, math.inf):
        usual = location(name, meaning, "", (above - below) / 2)
        return replace(usual, prior=prior, limits=tuple(median + end for end in usual.limits))
    limits = (lower if lower > -math.inf else far_below, upper if upper < math.inf else far_above)
    return Parameter(name, meaning, "", prior.support, prior, limits)


def _uniform(ends: Any) -> str:
    lower, upper = map(float, ends)
    return f"uniform({lower!r}, {upper!r})"

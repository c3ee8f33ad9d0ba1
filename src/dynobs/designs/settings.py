"""Checks of a design's settings."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from dynobs.errors import InputError, unknown

MOST_ROWS = 20_000_000


def real_number(name: str, value: object, lowest: float, highest: float = math.inf) -> float:
    """`value` as a float, if it is a finite number within the limits."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and lowest <= number <= highest):
        allowed = f"to {highest:g}" if math.isfinite(highest) else "upwards"
        raise InputError(f"{name} must be a number from {lowest:g} {allowed}, not {value!r}.")
    return number


def choice(name: str, value: object, options: Sequence[str]) -> str:
    """`value`, if it is one of the options."""
    if value not in options:
        raise unknown(f"value of {name}", value, options)
    return str(value)


def flag(name: str, value: object) -> bool:
    """`value` as a bool. Text is refused, because "false" would count as true."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def check_size(rows: float) -> None:
    """Refuse a table too large to hold, before making it."""
    if rows > MOST_ROWS:
        raise InputError(
            f"This design would have about {rows:,.0f} rows, and the limit is {MOST_ROWS:,}. "
            "Ask for fewer subjects or trials."
        )

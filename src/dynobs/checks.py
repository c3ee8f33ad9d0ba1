"""Checks of the single values that users pass as options."""

import math
from collections.abc import Hashable, Sequence
from numbers import Real

from dynobs.errors import InputError, unknown


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    """`value` as an int, if it is a whole number within the limits."""
    index = getattr(value, "__index__", None)
    if index is None or not lowest <= index() <= highest:
        raise InputError(
            f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}."
        )
    return int(index())


def check_level(level: float, name: str = "level") -> None:
    """Refuse an interval's level that is not a share."""
    if not 0 < level < 1:
        raise InputError(f"{name} is a share between 0 and 1, such as 0.95, not {level!r}.")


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
    if not (isinstance(value, Hashable) and value in (True, False)):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)

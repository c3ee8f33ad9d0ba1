"""NAME=VALUE as it is typed. Nothing here is evaluated as code."""

import re
from collections.abc import Iterable
from typing import Any

from dynobs.errors import InputError


def parse(value: str) -> Any:
    """A number, true or false, a list by commas, a matrix by semicolons, or else the word."""
    value = value.strip()
    for mark in ";,":
        if mark in value:
            return [parse(part) for part in value.split(mark)]
    for number in (int, float):
        try:
            return number(value.replace("−", "-"))
        except ValueError:
            continue
    return {"true": True, "false": False}.get(value.lower(), value)


def pairs(flag: str, items: Iterable[str] | None) -> dict[str, str]:
    """Items of the form NAME=VALUE. A name may have a level, as in sigma[low]."""
    found: dict[str, str] = {}
    for item in items or ():
        match = re.fullmatch(r"\s*(\w+(?:\[.*?\])?)\s*=\s*(\S.*?)\s*", item)
        if not match:
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}.")
        if found.setdefault(match[1], match[2]) != match[2]:
            raise InputError(f"{flag} gives {match[1]} twice: {found[match[1]]} and {match[2]}.")
    return found


def parsed_pairs(flag: str, items: Iterable[str] | None) -> dict[str, Any]:
    return {name: parse(value) for name, value in pairs(flag, items).items()}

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


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def split(text: str, mark: str, most: int = -1) -> list[str]:
    """Split at each `mark` that is outside brackets and has no backslash before it."""
    parts, depth = [""], 0
    for piece in re.findall(rf"\\{re.escape(mark)}|.", text, re.S):
        # A bracket that follows no name is a plain character, such as the name of a key.
        depth += piece in "([" and (depth > 0 or bool(re.match(r"[\w)\]]", parts[-1][-1:])))
        depth -= piece in ")]" and depth > 0
        if piece == mark and not depth and len(parts) != most + 1:
            parts.append("")
        else:
            parts[-1] += piece[-1]
    return [part.strip() for part in parts]


def pair(flag: str, item: str, form: str = "NAME=VALUE", empty: bool = False) -> tuple[str, str]:
    """The two sides of an item. The name may hold any character inside brackets."""
    name, *value = split(item, "=", 1)
    if not (name and value and (empty or value[0])):
        raise InputError(f"{flag} takes {form}, not {item!r}.")
    return name, value[0]


def pairs(
    flag: str, items: Iterable[str] | None, form: str = "NAME=VALUE", empty: bool = False
) -> dict[str, str]:
    """Items of the form NAME=VALUE, such as `sigma[low]=1` or `bias:bs(trial, df=4)[1]=0`."""
    found: dict[str, str] = {}
    for name, value in (pair(flag, item, form, empty) for item in items or ()):
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} twice: {found[name]} and {value}.")
    return found


def parsed_pairs(flag: str, items: Iterable[str] | None) -> dict[str, Any]:
    return {name: parse(value) for name, value in pairs(flag, items).items()}

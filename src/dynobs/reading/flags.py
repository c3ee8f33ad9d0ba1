"""Reading options as they are typed on the command line."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from dynobs.errors import InputError
from dynobs.reading.options import ReadOptions


def options_from_flags(
    *,
    column: Sequence[str] | None = None,
    where: Sequence[str] | None = None,
    map: Sequence[str] | None = None,
    miss: Sequence[str] | None = None,
    average: Sequence[str] | None = None,
    sessions: str | None = None,
    **others: Any,
) -> ReadOptions:
    """The `others` have one value each, and None means not given."""
    return ReadOptions.from_dict(
        {
            "columns": _pairs("--column", "OURS=THEIRS", column or ()),
            "average": _pairs("--average", "OURS=THEIRS", average or ()),
            "map": _parse_maps(map or ()),
            "miss": [value for each in miss or () for value in _split(each)],
            "sessions": _split(sessions) if sessions else (),
            **_parse_conditions(where or ()),
            **others,
        }
    )


def _split(listed: str) -> list[str]:
    """Split at commas. A comma that belongs to a value is written with a backslash before it."""
    return [part.replace("\\,", ",").strip() for part in re.split(r"(?<!\\),", listed)]


def _pair(flag: str, form: str, item: str) -> tuple[str, str]:
    left, equals, right = item.partition("=")
    if not (equals and left.strip()):
        raise InputError(f"{flag} takes {form}, not {item!r}.")
    return left.strip(), right.strip()


def _pairs(flag: str, form: str, items: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for left, right in (_pair(flag, form, item) for item in items):
        if found.setdefault(left, right) != right:
            raise InputError(f"{flag} gives {left!r} twice: {found[left]!r} and {right!r}.")
    return found


def _parse_conditions(items: Iterable[str]) -> dict[str, dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = {"where": {}, "where_not": {}}
    for item in items:
        column, values = _pair("--where", "COLUMN=VALUE or COLUMN!=VALUE", item)
        kind = "where_not" if column.endswith("!") else "where"
        found[kind].setdefault(column.removesuffix("!").strip(), []).extend(_split(values))
    return found


def _parse_maps(items: Iterable[str]) -> dict[str, dict[str, str]]:
    entries: dict[str, list[str]] = {}
    for item in items:
        named = re.fullmatch(r"([^=,:]+):([^=].*)", item)
        column, listed = named.groups() if named else ("response", item)
        entries.setdefault(column.strip(), []).extend(_split(listed))
    form = "[COLUMN:]THEIRS=OURS,..."
    return {column: _pairs("--map", form, listed) for column, listed in entries.items()}

"""Every choice about reading, as one record that a TOML file or command-line flags can fill."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from typing import Any

from dynobs.checks import flag, whole_number
from dynobs.errors import InputError, unknown
from dynobs.trials.columns import text

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read. Values that are compared with cells are held as text."""

    columns: Mapping[str, str] = field(default_factory=dict)  # ours → theirs; "" for none
    where: Mapping[str, Any] = field(default_factory=dict)  # column → the values to keep
    where_not: Mapping[str, Any] = field(default_factory=dict)  # column → the values to drop
    map: Mapping[Any, Any] = field(default_factory=dict)  # column → {theirs: ours}
    miss: Sequence[Any] = ()  # responses that mean no response
    zero: float | None = None  # the stimulus that counts as zero
    dots: str | None = None  # the column or columns of the dots' raw positions
    average: Mapping[str, str] = field(default_factory=dict)  # ours → the columns to average
    constants: Mapping[str, Any] = field(default_factory=dict)  # column → its value on every row
    absent: Mapping[str, Any] = field(default_factory=dict)  # column → codes for an absent cue
    reports: Mapping[str, str] = field(default_factory=dict)  # kind of report → its column
    side: str | None = None  # the column that gives an unsigned stimulus its sign
    correct: str | None = None  # the column that says whether the response was correct
    counts: Sequence[str] = ()  # the columns of positive responses, if any, and of trials
    proportions: Sequence[str] = ()  # the same, with the share of positive responses
    name: str | None = None  # a pattern for file names, such as "{subject}_day{session}"
    sessions: Sequence[Any] = ()  # the order of sessions that are named in words
    restarts: bool = False  # whether a session starts wherever the trial number falls
    table: Any = field(default_factory=dict)  # a sheet or a path in the file; or each → constants
    header: int | None = None  # the line of the column names; 0 for none
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    pad: bool = False  # whether short lines end in empty cells

    def __post_init__(self) -> None:
        for name, tidy in _TIDY.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, tidy(name, getattr(self, name)))
            elif getattr(ReadOptions, name, ()) is not None:
                object.__setattr__(self, name, getattr(ReadOptions(), name))

    @property
    def answers(self) -> list[str]:
        """The file's columns that hold the responses."""
        named = [self.columns.get("response"), self.correct, *self.reports.values()]
        return _parts([*named, *self.counts[:-1], *self.proportions[:1]]) or ["response"]

    @property
    def named(self) -> list[str]:
        """The file's columns that these options mention."""
        named = [*self.columns.values(), *self.where, *self.where_not, *self.map]
        return _parts(named) + self.answers

    def as_dict(self) -> dict[str, Any]:
        """The options that are set, as plain TOML values."""
        default = ReadOptions()
        return {key: value for key, value in asdict(self).items() if value != getattr(default, key)}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "ReadOptions":
        known = [each.name for each in fields(cls)]
        for key in _table("The reading options", values):
            if key not in known:
                raise unknown("reading option", key, known)
        return cls(**values)


def _parts(names: Iterable[str | None]) -> list[str]:
    return [part for name in names if name for part in (*name.split(","), name)]


def _table(name: str, value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a table of names and values, not {value!r}.")
    return value


def _word(name: str, value: Any) -> str:
    if value is None or value != value:
        return ""
    if not isinstance(value, str | Real):
        raise InputError(f"{name} takes text or a number, not {value!r}.")
    return text(value)


def _words(name: str, value: Any) -> list[str]:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return [_word(name, each) for each in (value if several else [value])]


def _names(name: str, value: Any) -> dict[str, str]:
    return {_word(name, key): _word(name, each) for key, each in _table(name, value).items()}


def _conditions(name: str, value: Any) -> dict[str, list[str]]:
    return {_word(name, key): _words(name, each) for key, each in _table(name, value).items()}


def _maps(name: str, value: Any) -> dict[str, dict[str, str]]:
    """Entries that name no column belong to the response."""
    given = _table(name, value)
    maps = {str(key): each for key, each in given.items() if isinstance(each, Mapping)}
    if bare := {key: each for key, each in given.items() if not isinstance(each, Mapping)}:
        maps["response"] = {**maps.get("response", {}), **bare}
    return {column: _names(name, entries) for column, entries in maps.items()}


def _tables(name: str, value: Any) -> dict[str, dict[str, str]]:
    given = value if isinstance(value, Mapping) else {each: {} for each in _words(name, value)}
    return {_word(name, key): _names(name, constants) for key, constants in given.items()}


def _number(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"--{name} must be a finite number, not {value!r}.")


def _line(name: str, value: Any) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() else value
    return whole_number(f"--{name}", number, 0, 10_000)


def _delimiter(name: str, value: Any) -> str:
    mark = _DELIMITERS.get(str(value), str(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise InputError(f"--{name} must be one character, 'tab' or 'space', not {value!r}.")
    return mark


def _decimal(name: str, value: Any) -> str:
    if value not in (".", ","):
        raise InputError(f"--{name} must be '.' or ',', not {value!r}.")
    return value


def _encoding(name: str, value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"--{name} {value!r} is unknown. Try utf-8, utf-16 or cp1250.") from None
    return value


_TIDY = {
    **dict.fromkeys(["columns", "average", "constants", "reports"], _names),
    **dict.fromkeys(["where", "where_not", "absent"], _conditions),
    **dict.fromkeys(["miss", "sessions", "counts", "proportions"], _words),
    **dict.fromkeys(["dots", "name", "side", "correct"], _word),
    "table": _tables,
    "map": _maps,
    "zero": _number,
    "header": _line,
    "delimiter": _delimiter,
    "decimal": _decimal,
    "encoding": _encoding,
    **dict.fromkeys(["pad", "restarts"], flag),
}

"""The user's choices of rows and codes: --where, --map and --miss."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.errors import InputError
from dynobs.reading.headers import LABELS, find
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, cell_text
from dynobs.reading.values import GAPS, is_text
from dynobs.trials.columns import text
from dynobs.wording import some

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_ONE_KEY = re.compile(r"""\[\s*['"]?([^'",]*)['"]?\s*\]""")  # PsychoPy writes ['left']


def select(tables: Sequence[Table], options: ReadOptions) -> None:
    """Keep the rows that meet every condition. A value that no row has is taken for a slip."""
    conditions = [(*each, "=") for each in options.where.items()]
    conditions += [(*each, "!=") for each in options.where_not.items()]
    verdicts = [_unwanted(tables, *condition) for condition in conditions]
    for index, table in enumerate(tables):
        kept = np.ones(len(table), bool)
        for flag, unwanted in verdicts:
            table.drop(unwanted[index][kept], f"left out by {flag}")
            kept &= ~unwanted[index]


def translate(table: Table, options: ReadOptions) -> None:
    """Apply --miss and --map. A value that a map does not cover is refused, never passed on."""
    maps = {find(table, name, "--map"): dict(entries) for name, entries in options.map.items()}
    misses = dict.fromkeys(options.miss, "")
    if "response" in maps:
        maps["response"] |= misses
    elif misses:
        _replace(table, find(table, "response", "--miss"), misses, complete=False)
    for column, entries in maps.items():
        _replace(table, column, entries, complete=True)


def _levels(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct cells as text, and which of them each row has."""
    distinct = pc.unique(cells)
    written = [cell_text(value) for value in distinct.to_pylist()]
    levels = [level.strip() for level in written]
    if [level for level in written if level != level.strip()] == [" "] and _worded(levels):
        levels[written.index(" ")] = "space"  # among key names, a lone space is the space bar
    return levels, np.asarray(pc.index_in(cells, distinct))


def _worded(levels: Iterable[str]) -> bool:
    return any(level not in GAPS and not _NUMBER.fullmatch(level) for level in levels)


def _loosely(value: str) -> str:
    """One spelling for F and f, for 1.0, 1 and true, and for every kind of gap."""
    if value in GAPS:
        return ""
    listed = _ONE_KEY.fullmatch(value)
    value = (listed[1] if listed else value).casefold().replace("−", "-")
    if _NUMBER.fullmatch(value):
        return text(float(value.replace(",", ".")))
    return {"true": "1", "false": "0"}.get(value, value)


def _matches(levels: list[str], wanted: Iterable[str], column: str) -> list[str | None]:
    """For each level, the wanted value that it is: spelt exactly, or else loosely."""
    exact = set(wanted)
    # The key named None is not every gap, and subject 1.10 is not subject 1.1.
    loose = {_loosely(v): v for v in wanted if not v or (v not in GAPS and column not in LABELS)}
    return [level if level in exact else loose.get(_loosely(level)) for level in levels]


def _unwanted(
    tables: Sequence[Table], name: str, values: list[str], sign: str
) -> tuple[str, list[np.ndarray]]:
    flag = f"--where {name}{sign}{','.join(values)}"
    masks, matched = [], {""}
    present: dict[str, None] = {}
    for table in tables:
        column = find(table, name, flag)
        levels, codes = _levels(table.columns[column])
        found = _matches(levels, values, column)
        masks.append(np.array([(each is None) == (sign == "=") for each in found], bool)[codes])
        present |= dict.fromkeys(levels)
        matched |= {each for each in found if each}
    for value in values:
        if value not in matched:
            raise InputError(
                f"{flag}: no row has {value!r}. The column holds: {some(map(repr, present))}."
            )
    return flag, masks


def _replace(table: Table, column: str, entries: Mapping[str, str], *, complete: bool) -> None:
    levels, codes = _levels(table.columns[column])
    found = _matches(levels, entries, column)
    for code, (level, match) in enumerate(zip(levels, found, strict=True)):
        if complete and match is None and _loosely(level):
            miss = f", or pass --miss={level} if it means no response" * (column == "response")
            problem = f"{level!r} is not in --map ({some(entries)}). Add it{miss}."
            raise table.error(int(np.argmax(codes == code)), column, problem)
    new = [
        entries[match] if match is not None else "" if complete else level
        for level, match in zip(levels, found, strict=True)
    ]
    if complete or not is_text(table.columns[column]):
        table.pointed.add(column)
    table.columns[column] = pa.array(new, pa.string()).take(codes)

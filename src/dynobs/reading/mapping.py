"""The user's choices of rows and codes: --where, --map, --miss, --absent and --constant."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.errors import InputError
from dynobs.reading.headers import find
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, cell_text
from dynobs.reading.values import GAPS, is_text
from dynobs.trials.columns import text
from dynobs.trials.names import LABELS
from dynobs.wording import some

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_ONE_KEY = re.compile(r"""\[\s*['"]?([^'",]*)['"]?\s*\]""")  # PsychoPy writes ['left']
_SOME_ROWS = re.compile(r"(.+?)\[(.+?)=(.*)\]")  # response[report=unity]


def select(tables: Sequence[Table], options: ReadOptions) -> None:
    """Keep the rows that meet every condition."""
    verdicts = {}
    for sign, conditions in (("=", options.where), ("!=", options.where_not)):
        for name, values in conditions.items():
            flag = f"--where {name}{sign}{','.join(values)}"
            verdicts[flag] = [m ^ (sign == "=") for m in _rows_with(tables, name, values, flag)]
    for index, table in enumerate(tables):
        kept = np.ones(len(table), bool)
        for flag, unwanted in verdicts.items():
            table.drop(unwanted[index][kept], f"left out by {flag}")
            kept &= ~unwanted[index]


def translate(tables: Sequence[Table], options: ReadOptions) -> None:
    """Apply the edits in turn. Each cell is changed once, and conditions see the file's values."""
    edits: list[Any] = [("--miss", "response", options.miss, "")] * bool(options.miss)
    edits += [("--absent", name, codes, "") for name, codes in options.absent.items()]
    edits += [("--constant", n, None, new) for n, new in options.constants.items() if n[-1:] == "]"]
    edits += [("--map", n, None, options.map[n]) for n in sorted(options.map, key=_all_rows)]
    targets = [_target(tables, flag, name, codes) for flag, name, codes, _ in edits]
    for index, table in enumerate(tables):
        done: dict[str, np.ndarray] = {}
        for (flag, *_, new), (name, masks) in zip(edits, targets, strict=True):
            if flag == "--constant" and name not in {*table.columns, *table.theirs.values()}:
                table.set_constant(name, "")
            column = find(table, name, flag)
            rows = masks[index] & ~done.setdefault(column, np.zeros(len(table), bool))
            done[column] |= rows
            _replace(table, column, rows, new)
            if done[column].all():
                table.pointed.add(column)


def _all_rows(name: str) -> bool:
    return not _SOME_ROWS.fullmatch(name)


def _target(
    tables: Sequence[Table], flag: str, name: str, codes: Sequence[str] | None
) -> tuple[str, list[np.ndarray]]:
    """The column that an edit changes, and each table's rows that it applies to."""
    if codes is not None:
        return name, _rows_with(tables, name, codes, flag, needed=flag != "--miss")
    if found := _SOME_ROWS.fullmatch(name):
        return found[1], _rows_with(tables, found[2], found[3].split(","), f"{flag} {name}")
    return name, [np.ones(len(table), bool) for table in tables]


def _levels(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct cells as text, and which of them each row has."""
    distinct = pc.unique(cells)
    written = [cell_text(value) for value in distinct.to_pylist()]
    levels = [level.strip() for level in written]
    worded = (level not in GAPS and not _NUMBER.fullmatch(level) for level in levels)
    if [level for level in written if level != level.strip()] == [" "] and any(worded):
        levels[written.index(" ")] = "space"  # among key names, a lone space is the space bar
    return levels, np.asarray(pc.index_in(cells, distinct), int)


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


def _rows_with(
    tables: Sequence[Table], name: str, values: Sequence[str], flag: str, needed: bool = True
) -> list[np.ndarray]:
    """Where a column has one of the values. A value that no row has is taken for a slip."""
    masks, present, unseen = [], dict[str, None](), set(filter(None, values))
    for table in tables:
        column = find(table, name, flag)
        levels, codes = _levels(table.columns[column])
        found = _matches(levels, values, column)
        masks.append(np.array([each is not None for each in found], bool)[codes])
        present |= dict.fromkeys(levels)
        unseen.difference_update(found)
    if needed and unseen:
        held = some(map(repr, present))
        raise InputError(f"{flag}: no row has {min(unseen)!r}. The column holds: {held}.")
    return masks


def _replace(table: Table, column: str, rows: np.ndarray, new: Mapping[str, str] | str) -> None:
    """Set these rows, or map them. A value that a map does not cover is refused."""
    cells = table.columns[column]
    levels, codes = _levels(cells.filter(rows))
    entries = dict.fromkeys(levels, new) if isinstance(new, str) else new
    found = _matches(levels, entries, column)
    for code, (level, match) in enumerate(zip(levels, found, strict=True)):
        if match is None and _loosely(level):
            miss = f", or pass --miss={level} if it means no response" * (column == "response")
            problem = f"{level!r} is not in --map ({some(entries)}). Add it{miss}."
            raise table.error(np.flatnonzero(rows)[np.argmax(codes == code)], column, problem)
    if not is_text(cells):
        table.pointed.add(column)
    values = pa.array(["" if match is None else entries[match] for match in found], pa.string())
    table.columns[column] = pc.replace_with_mask(
        cells.cast(pa.string()).fill_null(""), pa.array(rows), values.take(codes)
    )

"""One file's cells, the way back from each row to its place in the file, and the limits."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dynobs.errors import InputError
from dynobs.trials.columns import text

# Each limit is checked before the memory for it is taken.
LIMITS = {
    "bytes": 1_000_000_000,  # of a file, and of its contents once unpacked
    "bytes of JSON": 200_000_000,  # parsed JSON takes many times its size
    "bytes in memory": 2_000_000_000,  # of all the files together
    "rows": 10_000_000,
    "columns": 10_000,
    "cells": 200_000_000,
    "cells in sheets": 30_000_000,  # each becomes a Python object, empty or not
    "levels of nesting": 32,
    "files": 100_000,
}


def within(unit: str, amount: int, holder: object) -> None:
    if amount > LIMITS[unit]:
        raise InputError(f"{holder} has more than {LIMITS[unit]:,} {unit}, which is the limit.")


def within_shape(rows: int, columns: int, holder: object) -> None:
    for unit, amount in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        within(unit, amount, holder)


class NoTrialsError(InputError):
    """A file that holds no table. Among other files it is passed over, with a note."""


@dataclass
class Table:
    """`positions` has a number for each row, which `place` turns into words such as "line 12"."""

    path: Path
    columns: dict[str, pa.Array]
    positions: np.ndarray
    place: Callable[[int], str] = "line {}".format
    theirs: dict[str, str] = field(default_factory=dict)  # the file's name for a renamed column
    pointed: set[str] = field(default_factory=set)  # columns whose decimal mark is surely a point
    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by cause
    holds_people: bool = False  # whether its parts, if it has any, are most likely people

    def __len__(self) -> int:
        return len(self.positions)

    def fill(self, columns: Mapping[str, Any]) -> None:
        """Add columns of Python or NumPy values."""
        for name, cells in columns.items():
            if isinstance(cells, np.ndarray):
                kind = float if cells.dtype.kind == "f" else int
                self.columns[name] = pa.array(cells.astype(kind), from_pandas=True)
            else:
                self.columns[name] = as_text(cells)
                if any(isinstance(cell, float) and cell % 1 > 0 for cell in cells):
                    self.pointed.add(name)

    def fill_records(self, rows: Sequence[Mapping[str, Any]]) -> None:
        names = list(dict.fromkeys(name for row in rows for name in row))
        within_shape(len(rows), len(names), self.path)
        self.fill(headed(names, ([row.get(name) for row in rows] for name in names)))

    def set_constant(self, name: str, value: str) -> None:
        self.set_aside(name)
        self.columns[name] = pa.repeat(value, len(self))
        self.pointed.add(name)

    def spare_name(self, name: str) -> str:
        name += "_original"
        return self.spare_name(name) if name in self.columns else name

    def set_aside(self, name: str) -> None:
        """Keep the file's own column, if it has one, under another name."""
        if name in self.columns:
            self.columns[self.spare_name(name)] = self.columns.pop(name)

    def take(self, rows: np.ndarray) -> None:
        self.columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        self.positions = self.positions[rows]

    def count(self, cause: str, rows: int = 1) -> None:
        self.dropped += Counter({cause: rows})

    def drop(self, rows: np.ndarray, cause: str) -> None:
        """Leave out the rows of a mask, and count them."""
        if rows.any():
            self.count(cause, int(rows.sum()))
            self.take(np.flatnonzero(~rows))

    def error(self, row: int, column: str, problem: str) -> InputError:
        place, name = self.place(self.positions[row]), self.theirs.get(column) or column
        return InputError(f"{self.path}, {place}, column {name!r}: {problem}")


def stacked(tables: Sequence[Table]) -> Table:
    """One table under another. A column that one lacks is empty there."""
    starts = np.cumsum([0, *map(len, tables)])
    names = dict.fromkeys(name for table in tables for name in table.columns)
    within_shape(starts[-1], len(names), "The input")
    places = [(table.place, table.positions) for table in tables]

    def place(row: int) -> str:
        index = np.searchsorted(starts, row, side="right") - 1
        return places[index][0](places[index][1][row - starts[index]])

    whole = Table(tables[0].path, {}, np.arange(starts[-1]), place)
    for name in names:
        whole.columns[name] = chained([t.columns.get(name, pa.nulls(len(t))) for t in tables])
    for table in tables:
        whole.notes += table.notes
        reals = (name for name, cells in table.columns.items() if pa.types.is_floating(cells.type))
        whole.pointed.update(table.pointed, reals)
        whole.dropped.update(table.dropped)
    return whole


def chained(parts: list[pa.Array]) -> pa.ChunkedArray:
    """One column from its parts: text if any part is text."""
    kinds = {part.type for part in parts if part.null_count < len(part)}
    kind = pa.string() if pa.string() in kinds else min(kinds) if len(kinds) == 1 else pa.float64()
    cast = [part if part.type == kind else part.cast(kind, safe=False) for part in parts]
    return pa.chunked_array([c for part in cast for c in getattr(part, "chunks", [part])], kind)


def headed(names: Sequence[str], columns: Iterable[Any]) -> dict[str, Any]:
    """Columns by name. A nameless one is `column_3`, and a second `x` is `x#2`."""
    found: dict[str, Any] = {}
    for number, (given, cells) in enumerate(zip(names, columns, strict=True), 1):
        name = stem = " ".join(given.split()).strip('"\ufeff') or f"column_{number}"
        copy = 1
        while name in found:
            copy += 1
            name = f"{stem}#{copy}"
        found[name] = cells
    return found


def as_text(cells: Iterable[Any]) -> pa.Array:
    """Cells of mixed kinds as the text that a CSV file would hold, with no digit lost."""
    return pa.array([cell_text(cell) for cell in cells], pa.string())


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text) if cell else ""
    return "" if cell is None or cell != cell else text(cell)

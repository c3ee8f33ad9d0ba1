"""One file's cells, and the way back from each row to its place in the file."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dynobs.errors import InputError
from dynobs.trials.columns import text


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
    dropped: dict[str, int] = field(default_factory=dict)  # rows, by cause

    def __len__(self) -> int:
        return len(self.positions)

    def fill(self, columns: Mapping[str, Any]) -> None:
        """Add columns of Python or NumPy values."""
        for name, cells in columns.items():
            if isinstance(cells, np.ndarray):
                self.columns[name] = pa.array(
                    cells.astype(float if cells.dtype.kind == "f" else int)
                )
                continue
            self.columns[name] = as_text(cells)
            if any(isinstance(cell, float) and cell % 1 for cell in cells):
                self.pointed.add(name)

    def count(self, cause: str, rows: int = 1) -> None:
        if rows:
            self.dropped[cause] = self.dropped.get(cause, 0) + rows

    def drop(self, rows: np.ndarray, cause: str) -> None:
        """Leave out the rows of a mask, and count them."""
        if rows.any():
            self.count(cause, int(rows.sum()))
            kept = pa.array(~rows)
            self.columns = {name: cells.filter(kept) for name, cells in self.columns.items()}
            self.positions = self.positions[~rows]

    def error(self, row: int, column: str, problem: str) -> InputError:
        place = self.place(self.positions[row])
        name = self.theirs.get(column, column)
        return InputError(f"{self.path}, {place}, column {name!r}: {problem}")


def numbered(kind: str) -> Callable[[int], str]:
    return lambda number: f"{kind} {number}"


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
        listed = json.dumps(cell, ensure_ascii=False, default=cell_text)
        return listed if cell else ""
    return "" if cell is None else text(cell)

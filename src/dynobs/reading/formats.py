"""The reader for each kind of file."""

from importlib import import_module
from pathlib import Path

import pyarrow.compute as pc

from dynobs.errors import InputError
from dynobs.reading.limits import within
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.reading.values import is_text, rows_where_all

# Each is a module here, with a function `read_<module>`, imported when a file needs it.
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "records"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".mat": "matlab",
}
_TOTALS = {"total", "totals", "sum", "mean", "average"}


def load(path: Path, options: ReadOptions) -> Table:
    """A file's cells, without the rows and columns that only pad it."""
    within("bytes", path.stat().st_size, path)
    kind = FORMATS.get(path.suffix.lower(), "delimited")
    reader = getattr(import_module(f"dynobs.reading.{kind}"), f"read_{kind}")
    try:
        table = reader(path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from error
    _trim(table)
    return table


def _trim(table: Table) -> None:
    for name, cells in list(table.columns.items()):
        if name.startswith("column_") and is_text(cells) and pc.all(pc.equal(cells, "")).as_py():
            del table.columns[name]
    table.drop(rows_where_all(table, lambda _, cells: pc.equal(cells, "")), "empty")
    repeated = rows_where_all(
        table,
        lambda name, cells: pc.equal(cells, "" if name.startswith("column_") else name),
    )
    table.drop(repeated, "repeating the column names")
    if len(table) > 1 and table.columns:
        first = next(iter(table.columns.values()))
        last = first[-1].as_py()
        if (
            str(last).strip(" :").lower() in _TOTALS
            and pc.index(first, last).as_py() == len(first) - 1
        ):
            table.drop(table.positions == table.positions[-1], "a total under the table")

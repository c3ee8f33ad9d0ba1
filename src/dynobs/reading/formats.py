"""The reader for each kind of file."""

import re
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ftfy import guess_bytes

from dynobs.errors import InputError
from dynobs.reading import binary, delimited, logs, trees
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, stacked, within
from dynobs.reading.values import is_text, mask
from dynobs.trials.names import FILE_PART
from dynobs.wording import some

_TEXT, _JSON = (".csv", ".tsv", ".txt", ".dat"), (".json", ".jsonl", ".ndjson")
_EXCEL = (".xlsx", ".xlsm", ".xls")
_BINARY = {
    **dict.fromkeys([".parquet", ".pq", ".pqt"], binary.read_parquet),
    **dict.fromkeys([".rds", ".rdata", ".rda"], binary.read_r),
    **dict.fromkeys([".sav", ".zsav"], binary.read_spss),
    ".npz": binary.read_npz,
    ".mat": binary.read_matlab,
}
FORMATS = (*_TEXT, *_JSON, *_EXCEL, *_BINARY)
_NO_TABLES = (".yaml", ".yml", ".toml", ".pkl", ".pickle", ".m", ".py", ".r", ".js")
_OTHER_FORMAT = re.compile(r"\s*<(\?xml|!doctype|html)|%PDF|\{\\rtf|(?=.*\0).*[\1-\6]", re.I | re.S)
_TOTALS = {"total", "totals", "sum", "mean", "average"}


def load(path: Path, options: ReadOptions) -> Table:
    """A file's cells, without the rows and columns that only pad it."""
    within("bytes", path.stat().st_size, path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about objects that hold no trials
            tables = _tables(path, options)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(error) or type(error).__name__
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {cause}") from error
    for name, table in tables.items():
        _trim(table)
        for column, value in options.table.get(name, {}).items():
            table.set_constant(column, value)
        if len(tables) > 1 and not any(options.table.values()):
            table.set_constant("table", name)
    return stacked(list(tables.values())) if len(tables) > 1 else table


def _tables(path: Path, options: ReadOptions) -> dict[str, Table]:
    """The tables that --table names, or else the only one in the file."""
    ending, tables = path.suffix.lower(), dict[str, Table]()
    at: Any = partial(binary.read_sheets, path, options)
    if ending not in _EXCEL:
        content = _BINARY[ending](path) if ending in _BINARY else _from_text(path, options)
        if isinstance(content, Table):
            return {next(iter(options.table), ""): content}
        at = partial(trees.tables_at, path, content, options)
    for name in options.table or [""]:
        tables |= at("" if name == "*" else name)
    if len(tables) > 1 and not options.table:
        raise InputError(
            f"{path} holds several tables: {some(tables)}. Choose with --table, once for each "
            "that you want, or take them all with --table '*'."
        )
    return tables


def _from_text(path: Path, options: ReadOptions) -> Any:
    data, ending = path.read_bytes(), path.suffix.lower()
    content = data.decode(options.encoding) if options.encoding else guess_bytes(data)[0]
    foreign = ending in _NO_TABLES or (ending not in FORMATS and "\0" in content)
    if foreign or _OTHER_FORMAT.match(content[:4096]):
        raise InputError(
            f"{path} is in a format that dynobs does not read. It reads "
            f"{', '.join(FORMATS)}, each under its own ending."
        )
    if "\0" in content:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or cp1252. Name its --encoding.")
    content = content.removeprefix("\ufeff")
    content = content.replace("\r\n", "\n").replace("\r", "\n") if "\r" in content else content
    if ending in _JSON or re.match(r'[\s\[]*+\{\s*+"', content):
        return logs.read_json(path, content)
    if re.match(r"\s*\*\*\* Header Start", content):
        return logs.read_eprime(path, content, options)
    return delimited.read_delimited(path, content, options)


def _trim(table: Table) -> None:
    for name, cells in list(table.columns.items()):
        if name.startswith("column_") and is_text(cells) and pc.all(pc.equal(cells, "")).as_py():
            del table.columns[name]
    empty, repeated = _padding_rows(table)
    table.drop(empty, "empty")
    repeated = repeated[~empty]
    if repeated.any():  # files that were joined, perhaps of several people
        table.columns[FILE_PART] = pa.array(np.cumsum(repeated) + 1)
        table.drop(repeated, "repeating the column names")
    if len(table) > 1 and table.columns:
        first = next(iter(table.columns.values()))
        is_total = str(first[-1].as_py()).strip(" :").lower() in _TOTALS
        if is_total and pc.index(first, first[-1]).as_py() == len(first) - 1:
            table.drop(table.positions == table.positions[-1], "a total under the table")


def _padding_rows(table: Table) -> np.ndarray:
    """Masks of the empty rows, and of the rows that repeat the column names."""
    found = np.ones((2, len(table)), bool)
    for name, cells in table.columns.items():
        if not (is_text(cells) and found.any()):  # the first column settles most tables
            return np.zeros_like(found)
        trimmed = pc.utf8_trim_whitespace(cells)
        found[0] &= mask(pc.equal(trimmed, ""))
        found[1] &= mask(pc.equal(trimmed, "" if name.startswith("column_") else name))
    return found

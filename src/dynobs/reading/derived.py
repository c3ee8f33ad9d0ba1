"""Columns that are worked out from others: --dots, --average and --zero."""

import re
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from dynobs.reading.headers import DOTS, find, key
from dynobs.reading.limits import within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.reading.values import is_text


def derive(table: Table, options: ReadOptions) -> None:
    if options.dots:
        summaries = _summaries(_samples(table, options.dots, "--dots"))
        for name, values in zip(DOTS, summaries, strict=True):
            _add(table, name, values, options.dots)
    for name, pattern in options.average.items():
        _add(table, name, _summaries(_samples(table, pattern, "--average"))[0], pattern)
    if options.zero is not None:
        stimulus = _floats(table, find(table, "stimulus", "--zero"))
        table.columns["stimulus"] = pa.array(stimulus - options.zero)


def _add(table: Table, name: str, values: np.ndarray, source: str) -> None:
    table.columns[name], table.theirs[name] = pa.array(values, from_pandas=True), source


def _summaries(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's mean, sample SD (n − 1) and count. Gaps are not counted."""
    count = (~np.isnan(samples)).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(samples, axis=1) / count
        variance = np.nansum((samples - mean[:, None]) ** 2, axis=1) / (count - 1)
    return mean, np.sqrt(np.where(count > 1, variance, np.nan)), np.ma.masked_equal(count, 0)


def _samples(table: Table, pattern: str, flag: str) -> np.ndarray:
    """Rows × samples, from columns `dot_1`, `dot_2`..., a wildcard, or one column of lists."""
    numbered = re.compile(re.escape(key(pattern)) + r"\.?\d+")
    names = [
        name
        for name in table.columns
        if numbered.fullmatch(key(name)) or ("*" in pattern and fnmatchcase(name, pattern))
    ]
    if names and pattern not in table.columns:
        return np.column_stack([_floats(table, name) for name in names])
    column = find(table, pattern, flag)
    cells = table.columns[column].to_pylist()
    rows = [_listed(table, row, column, cell) for row, cell in enumerate(cells)]
    width = max(map(len, rows), default=0)
    within_shape(len(rows), width, table.path)
    samples = np.full((len(rows), width), np.nan)
    for sample, row in zip(samples, rows, strict=True):
        sample[: len(row)] = row
    return samples


def _listed(table: Table, row: int, column: str, cell: object) -> list[float]:
    inside = "" if cell is None else str(cell).replace("−", "-").strip("[]() ")
    # Commas part the numbers only where nothing else does: "1,5 2,5" is refused, not misread.
    parts = inside.split(";") if ";" in inside else inside.split("," if "," in inside else None)
    try:
        return [float(part.replace(",", ".").replace("null", "nan")) for part in parts]
    except ValueError:
        raise table.error(row, column, f"{inside[:60]!r} is not a list of numbers.") from None


def _floats(table: Table, column: str) -> np.ndarray:
    cells = table.columns[column]
    if not is_text(cells):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.to_pylist()):
        try:
            values[row] = np.nan if cell is None else float(cell)
        except ValueError:
            problem = f"{cell[:60]!r} is not a number. Leave such rows out with --where."
            raise table.error(row, column, problem) from None
    return values

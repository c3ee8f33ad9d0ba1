"""A table from rows of cells, as a sheet or a cell array holds them."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.reading.headers import HEAD, expected, likeliest_header, no_header
from dynobs.reading.limits import within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, cell_text, headed


def from_grid(
    path: Path, rows: Sequence[Sequence[Any]], place: Callable[[int], str], options: ReadOptions
) -> Table:
    width = max(map(len, rows))
    within_shape(len(rows), width, path)
    start = options.header
    if start is None:
        head = [[cell_text(cell) for cell in row] for row in rows[:HEAD]]
        score, index = likeliest_header(head, expected(options))
        if not score:
            raise no_header(path)
        start = index + 1
    names = [cell_text(cell) for cell in rows[start - 1]] if 0 < start <= len(rows) else []
    columns = list(zip_longest(*rows[start:]))
    columns += [(None,) * len(rows[start:])] * (width - len(columns))
    table = Table(path, {}, np.arange(start, len(rows)) + 1, place)
    table.fill(headed(names + [""] * (width - len(names)), columns))
    table.count("above the column names", max(start - 1, 0))
    return table

"""Parquet files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from dynobs.reading.limits import within, within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, as_text, headed, numbered


def read_parquet(path: Path, options: ReadOptions) -> Table:
    about = parquet.read_metadata(path)
    within_shape(about.num_rows, about.num_columns, path)
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    parts = [group.column(index) for group in groups for index in range(about.num_columns)]
    within("cells", sum(part.num_values for part in parts), path)
    within("bytes", sum(part.total_uncompressed_size for part in parts), f"{path}, unpacked,")
    # Text stays in its dictionary until its full size is known.
    with parquet.ParquetFile(path, read_dictionary=about.schema.names) as file:
        stored = file.read()
    within("bytes", sum(map(_text_size, stored.columns)), f"{path}, unpacked,")
    columns = headed(stored.column_names, map(_simple, stored.columns))
    return Table(path, columns, np.arange(len(stored)) + 1, numbered("row"))


def _text_size(cells: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return 0
    sizes = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(size, min_count=0).as_py() for size in sizes)


def _simple(cells: pa.ChunkedArray) -> pa.Array:
    """Whole numbers, reals or text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
        return cells.cast(pa.int64())
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        return cells.cast(pa.float64())
    if pa.types.is_nested(cells.type):
        return as_text(cells.to_pylist())
    return cells.cast(pa.string()).fill_null("")

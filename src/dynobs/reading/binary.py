"""Binary files, which libraries read once their sizes are known to be within the limits."""

import bz2
import gzip
import lzma
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.errors import InputError, unknown
from dynobs.reading.headers import from_grid, holds_trials
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, as_text, headed, within, within_shape
from dynobs.wording import some

_HEADER = 128  # bytes before a MAT file's first variable
_MATRIX, _COMPRESSED = 14, 15  # kinds of element in a MAT file of version 7
_CONTAINERS = (1, 2, 3)  # classes of matrix that hold other matrices: cell, struct, object


def read_sheets(path: Path, options: ReadOptions, wanted: str) -> dict[str, Table]:
    """The sheet of this name, or else those that hold trials."""
    from python_calamine import CalamineWorkbook, CellError

    _check_zip(path, sheets=True)
    tables: dict[str, Table] = {}
    refusal: InputError = NoTrialsError(f"{path} has no cells.")
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if wanted and wanted not in names:
            raise InputError(f"{path}: {unknown('sheet', wanted, names)}")
        for name in [wanted] if wanted else names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = [
                [cell.value if type(cell) is CellError else cell for cell in row]
                for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            try:
                tables |= {name: from_grid(path, rows, f"sheet {name!r},", options)} if rows else {}
            except InputError as error:
                refusal = error
    if not tables:
        raise refusal
    chosen = [name for name in tables if holds_trials(tables[name], options)] or [*tables][:1]
    if len(tables) > len(chosen):
        tables[chosen[0]].notes.append(f"Read only {some(map(repr, chosen))} of the sheets.")
    return {name: tables[name] for name in chosen}


def _check_zip(path: Path, sheets: bool) -> None:
    """A sheet takes memory from A1 to its furthest cell, and calamine aborts if there is none."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        _within_unpacked(sum(member.file_size for member in archive.filelist), path)
        cells = 0
        for stream in map(archive.open, archive.filelist if sheets else ()):
            rows, columns = 0, {b""}
            while block := stream.read(1 << 22) + stream.readline(64):
                found = re.findall(rb"""\sr=["']([A-Z]{1,9})(\d{1,12})["']""", block)
                rows = max([rows, *(int(row) for _, row in found)])
                columns |= {letters for letters, _ in found}
            width = max(sum((c - 64) * 26**n for n, c in enumerate(each[::-1])) for each in columns)
            within("cells in sheets", cells := cells + rows * width, path)


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    within_shape(about.num_rows, about.num_columns, path)
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    parts = [group.column(index) for group in groups for index in range(about.num_columns)]
    within("cells", sum(part.num_values for part in parts), path)
    _within_unpacked(sum(part.total_uncompressed_size for part in parts), path)
    # Text stays in its dictionary until its full size is known.
    with parquet.ParquetFile(path, read_dictionary=range(about.num_columns)) as file:
        stored = file.read()
    _within_unpacked(sum(map(_text_size, stored.columns)), path)
    columns = headed(stored.column_names, map(_simple, stored.columns))
    return Table(path, columns, np.arange(len(stored)) + 1, "row {}".format)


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


def read_r(path: Path) -> Any:
    import rdata

    with path.open("rb") as file:
        packing = {b"\x1f": gzip, b"BZ": bz2, b"\xfd": lzma}.get(file.read(2).rstrip(b"\x8b7"))
    if packing:
        with packing.open(path) as stream:
            _within_unpacked(stream.seek(0, 2), path)
    parsed = rdata.parser.parse_file(path)
    encoding = parsed.extra.encoding or "utf-8"  # older files name none
    return _plain(rdata.conversion.convert(parsed, default_encoding=encoding), path)


def read_spss(path: Path) -> Any:
    from pyreadstat import read_sav

    about = read_sav(path, metadataonly=True)[1]
    within_shape(about.number_rows or 0, about.number_columns or 0, path)
    return _plain(read_sav(path)[0], path)


def read_npz(path: Path) -> Any:
    _check_zip(path, sheets=False)
    arrays = {}
    with np.load(path) as stored:
        for name in stored:
            with suppress(ValueError):  # an array of Python objects, which could run code
                arrays[name] = stored[name]
    return _plain(arrays, path)


def read_matlab(path: Path) -> Any:
    import h5py

    # mat-io would change this option of pandas for the user's whole program.
    with pd.option_context("future.infer_string", pd.get_option("future.infer_string")):
        from matio import load_from_mat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            links: dict[str, Any] = {}
            file.visititems_links(links.__setitem__)
            if not all(isinstance(link, h5py.HardLink) for link in links.values()):
                raise ValueError("it links to other files")
            _within_unpacked(sum(getattr(file[name], "nbytes", 0) for name in links), path)
    elif (content := memoryview(path.read_bytes()))[_HEADER - 2 : _HEADER] in (b"IM", b"MI"):
        _check_elements(path, content[_HEADER:], "<" if content[_HEADER - 1] == ord("M") else ">")
    variables = load_from_mat(path)
    return _plain({name: each for name, each in variables.items() if name[:2] != "__"}, path)


def _check_elements(path: Path, content: memoryview, order: str, depth: int = 0) -> None:
    """The library believes the sizes that a file declares, and deep nesting crashes it."""
    within("levels of nesting", depth, path)
    start = unpacked = 0
    while start + 8 <= len(content):
        kind, size = struct.unpack_from(order + "II", content, start)
        size = 0 if kind >> 16 else size  # a small element shares its tag's bytes
        body = content[start + 8 : start + 8 + size]
        start += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if kind == _COMPRESSED and not depth:
            size = struct.unpack(order + "II", zlib.decompressobj().decompress(body, 8))[1]
            _within_unpacked(unpacked := unpacked + size, path)
            kind, body = _MATRIX, memoryview(zlib.decompressobj().decompress(body, 8 + size))[8:]
        flags = struct.unpack_from(order + "I", body, 8)[0] if kind == _MATRIX and size else 0
        if flags & 255 in _CONTAINERS:
            axes = struct.unpack_from(order + "I", body, 20)[0] // 4
            within("rows", math.prod(struct.unpack_from(f"{order}{axes}i", body, 24)), path)
            _check_elements(path, body, order, depth + 1)


def _within_unpacked(size: int, path: Path) -> None:
    within("bytes", size, f"{path}, unpacked,")


def _plain(value: Any, path: Path, depth: int = 0) -> Any:
    """A library's objects as a tree of dicts, lists, arrays of numbers and single values."""
    within("levels of nesting", depth, path)
    if hasattr(value, "to_pandas"):  # R's arrays with names
        value = value.to_pandas() if value.ndim == 2 else value.to_numpy()
    if isinstance(value, Mapping | pd.DataFrame):
        return {str(name): _plain(each, path, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, path, depth + 1) for each in value]
    if isinstance(value, pd.Series | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        cells = pd.Series(value)
        value = cells.to_numpy(float if cells.dtype.kind in "biuf" else object, na_value=np.nan)
    if isinstance(value, np.generic | str | int | float | pd.Timestamp):
        return value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) is not np.ndarray or not value.size or value.dtype.kind == "c":
        return None  # sparse matrices, functions and other objects hold no trials
    if value.dtype.kind in "biuf":
        return value.item() if value.size == 1 else value.squeeze()
    within("rows", value.size, path)
    items = list((value.astype(str) if value.dtype.kind in "SMm" else value).flat)
    if names := value.dtype.names:
        items = [{name: each[name] for name in names} for each in items]
    items = _plain(items, path, depth - bool(names))
    # Row by row, so that `data{run,block}` comes run by run. An axis of length 1 adds no level.
    for size in [size for size in value.shape if size > 1][:0:-1]:
        items = [items[start : start + size] for start in range(0, len(items), size)]
    return items if value.size > 1 else items[0]

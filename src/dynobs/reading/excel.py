"""Excel workbooks."""

import re
import zipfile
from pathlib import Path
from typing import IO

from python_calamine import CalamineWorkbook

from dynobs.errors import InputError, unknown
from dynobs.reading.grids import from_grid
from dynobs.reading.headers import holds_trials
from dynobs.reading.limits import within
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, numbered
from dynobs.wording import some

_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{1,9})(\d{1,12})["']""")


def read_excel(path: Path, options: ReadOptions) -> Table:
    """The sheet that --table names, or else the only one that holds trials."""
    if zipfile.is_zipfile(path):
        _check_unpacked(path)
    with CalamineWorkbook.from_path(path) as book:
        if options.table and options.table not in book.sheet_names:
            raise InputError(f"{path}: {unknown('sheet', options.table, book.sheet_names)}")
        sheets = {
            name: rows
            for name in ([options.table] if options.table else book.sheet_names)
            if (
                rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
            )
        }
    tables = {}
    refusal: InputError = NoTrialsError(f"{path} has no cells.")
    for name, rows in sheets.items():
        try:
            tables[name] = from_grid(path, rows, numbered(f"sheet {name!r}, row"), options)
        except InputError as error:
            refusal = error
    if not tables:
        raise refusal
    names = [name for name in tables if holds_trials(tables[name], options)]
    if len(names) > 1:
        raise InputError(f"{path} has trials on the sheets {some(names)}. Choose one with --table.")
    name = (names or list(tables))[0]
    if len(sheets) > 1:
        tables[name].notes.append(f"Read the sheet {name!r}, of {some(sheets)}.")
    return tables[name]


def _check_unpacked(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        within("bytes", sum(member.file_size for member in members), f"{path}, unpacked,")
        cells = 0
        for member in members:
            with archive.open(member) as stream:
                cells += _extent(stream)
            within("cells in sheets", cells, path)


def _extent(sheet: IO[bytes]) -> int:
    """The cells from A1 to the furthest one, which all take memory even if they are empty."""
    rows, columns, tail = 0, 0, b""
    while block := sheet.read(1 << 22):
        if found := _REFERENCE.findall(tail + block):
            letters, numbers = map(set, zip(*found, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
        tail = block[-32:]
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))

"""CSV, TSV and other text tables."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from dynobs.errors import InputError
from dynobs.reading.headers import HEAD, expected, likeliest_header, no_header
from dynobs.reading.limits import within, within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, headed

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells
_BATCH = 20_000  # rows that are held as Python strings at one time


def decoded(path: Path, options: ReadOptions) -> str:
    """The file's text, with every kind of line end as a line feed."""
    codecs = [options.encoding] if options.encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    matches = from_bytes(path.read_bytes(), cp_isolation=codecs, threshold=np.inf)
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)  # it fits all
    if match is None or "\0" in (content := str(match)):
        raise InputError(f"{path} is not text in {', '.join(codecs)}. Name its --encoding.")
    return content.replace("\r\n", "\n").replace("\r", "\n") if "\r" in content else content


def read_delimited(path: Path, options: ReadOptions) -> Table:
    content = decoded(path, options)
    lines = content.count("\n") + (not content.endswith("\n"))
    within("rows", lines - 1, path)
    delimiter, names, above, start = _layout(path, content, options)
    within_shape(lines - start, len(names), path)
    table = Table(path, {}, np.arange(start, lines) + 1)
    table.count("above the column names", above)
    body = _after(content, start)
    columns = _regular(body, delimiter, len(names), len(table))
    if columns is None:
        rows = _squared(table, body, delimiter, start, len(names), options.pad)
        table.positions, columns = _gathered(rows, len(names))
    table.columns = headed(names, columns)
    return table


def _after(content: str, lines: int) -> str:
    parts = content.split("\n", lines)
    return parts[lines] if len(parts) > lines else ""


def _layout(path: Path, content: str, options: ReadOptions) -> tuple[str, list[str], int, int]:
    """The delimiter, the column names, and the lines before the names and before the trials.

    The delimiter is the one under which the names come out best: counting marks, as a sniffer
    does, goes wrong under title rows and decimal commas.
    """
    above = max((options.header or 0) - 1, 0)
    sample, known = _after(content[:2_000_000], above), expected(options)
    found: list[tuple[tuple[bool, int, int], str, int, list[Record]]] = []
    for mark in options.delimiter or [mark for mark in "\t;,| " if mark in sample] or ",":
        if mark == " " and any(each[0][0] for each in found):
            break
        head = _head(sample, mark)
        rows = [cells for _, cells in head]
        width = median_low([len(cells) for cells in rows if cells] or [0])
        score, index = likeliest_header(rows if options.header is None else rows[:1], known)
        if width:
            split = width > 1 and len(rows[index]) > 1
            found.append(((split, score, len(rows[index])), mark, index, head))
    if not found:
        raise NoTrialsError(f"{path} is empty, or ends before its column names.")
    (_, score, width), mark, index, head = max(found, key=lambda each: each[0])
    if options.header == 0:
        return mark, [""] * width, 0, 0
    if not score and options.header is None:
        raise no_header(path)
    end, names = head[index]
    return mark, names, above + (head[index - 1][0] if index else 0), above + end


def _reader(content: str, delimiter: str, *, strict: bool) -> Any:
    lines = (line.group() for line in re.finditer(r".*\n|.+", content))
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ", strict=strict)


def _head(sample: str, delimiter: str) -> list[Record]:
    """The first rows, each with the line on which it ends."""
    reader, head = _reader(sample, delimiter, strict=False), []
    try:
        for cells in islice(reader, HEAD):
            head.append((reader.line_num, cells))
    except csv.Error:
        pass  # a wrong delimiter can open a quotation that never ends
    return head


def _regular(body: str, delimiter: str, width: int, lines: int) -> list[pa.Array] | None:
    """The columns, at Arrow's speed, if each line is one whole row."""
    if delimiter == " " or body.startswith("#") or ('"' in body and body.count('"') % 2):
        return None
    names = [str(number) for number in range(width)]
    try:
        parsed = arrow_csv.read_csv(
            io.BytesIO(body.encode()),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return parsed.columns if len(parsed) == lines else None


def _records(path: Path, body: str, delimiter: str, start: int) -> Iterator[Record]:
    reader, line = _reader(body, delimiter, strict=True), start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is out of place or never closed ({error})."
        ) from None


def _squared(
    table: Table, body: str, delimiter: str, start: int, width: int, pad: bool
) -> Iterator[Record]:
    """Rows of exactly `width` cells. A row that might have slipped sideways is refused."""
    unended = 0 if body.endswith("\n") else start + body.count("\n") + 1
    for line, cells in _records(table.path, body, delimiter, start):
        if len(cells) == width:
            yield line, cells
        elif not "".join(cells).strip():
            table.count("empty")
        elif cells[0].startswith("#") or (len(cells) == 1 and " " in cells[0].strip()):
            table.count("holding a remark")
        elif len(cells) < width and line == unended and not pad:
            table.count("cut short at the end of the file")
        elif not "".join(cells[width:]).strip() and (len(cells) > width or pad):
            yield line, (cells + [""] * width)[:width]
        else:
            advice = (
                "If only empty cells at the end are left out, pass --pad."
                if len(cells) < width
                else "Look for a stray delimiter, or set --delimiter or --header."
            )
            raise InputError(
                f"{table.path}, line {line}: {len(cells)} cells stand under {width} column "
                f"names. {advice}"
            )


def _gathered(rows: Iterator[Record], width: int) -> tuple[np.ndarray, list[pa.Array]]:
    lines: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH)):
        lines += [line for line, _ in batch]
        for chunk, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    return np.array(lines, int), [pa.chunked_array(chunk, pa.string()) for chunk in chunks]

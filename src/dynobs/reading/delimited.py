"""CSV, TSV and other text tables. Arrow parses them; this finds the names and judges odd lines."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dynobs.errors import InputError
from dynobs.reading.headers import HEAD, header_row, no_header
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, headed, within_shape

_MARKS = "\t;,|"  # by rank: a name or a number holds a comma more often than a semicolon


def read_delimited(path: Path, content: str, options: ReadOptions) -> Table:
    mark, start, end = _header(path, content, options)
    header, body = content[start:end], content[end:]
    if mark == " ":  # columns that are lined up with several spaces
        header, body = (re.sub(r'(?m)(".*?")|^ +| +$|( ) *', r"\1\2", s) for s in (header, body))
    first = header or body.lstrip("\n").partition("\n")[0]
    names, *more = csv.reader(re.findall(".+\n?", first), delimiter=mark)
    if more:
        raise _stray_quote(path, content.count("\n", 0, start) + 1)
    table = Table(path, {}, np.zeros(0, int))
    table.count("above the column names", content.count("\n", 0, start))
    columns = _columns(table, body, mark, len(names), content.count("\n", 0, end) + 1, options.pad)
    table.columns = headed(names if header else [""] * len(names), columns)
    return table


def _quoted(marks: str) -> str:
    """The pattern of a whole cell in quotation marks."""
    edge = f"[^{re.escape(marks)}\n]"
    return f'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})'


def _masked(text: str, marks: str) -> str:
    """Text of the same length, with no delimiter or line end left inside a quoted cell."""
    blanks = dict.fromkeys(map(ord, marks + "\n"), "_")
    return re.sub(_quoted(marks), lambda cell: cell[0].translate(blanks), text)


def _header(path: Path, content: str, options: ReadOptions) -> tuple[str, int, int]:
    """The delimiter, and where the column names start and end.

    The delimiter is the one between the names. A sniffer of the whole text is misled by titles,
    decimal commas and lists in cells.
    """
    skipped = re.match(rf"(?:.*\n?){{{max((options.header or 0) - 1, 0)}}}", content)
    offset = skipped.end() if skipped else 0
    sample = _masked(content[offset : offset + 500_000], options.delimiter or _MARKS + " ")
    lines = list(islice((line for line in re.finditer(r".+\n?", sample) if line[0].strip()), HEAD))
    if not lines:
        raise NoTrialsError(f"{path} is empty, or ends before its column names.")
    for marks in [options.delimiter] if options.delimiter else [_MARKS, " "]:
        own = [_delimiter(marks, [each[0] for each in lines[n : n + 4]]) for n in range(len(lines))]
        rows = [line[0].split(mark or "\0") for line, mark in zip(lines, own, strict=True)]
        index = header_row(rows, options) if options.header is None else 0
        if own[index or 0]:
            break
    if index is None:
        raise no_header(path)
    start, end = lines[index].span() if options.header != 0 else (0, 0)
    return options.delimiter or own[index] or ";", offset + start, offset + end


def _delimiter(marks: str, lines: list[str]) -> str:
    """The mark between the first line's cells, which must also be in the lines under it."""
    shared = [mark for mark in marks if mark in lines[0] and mark in ("".join(lines[1:]) or mark)]
    return min(shared, key=lambda mark: mark not in lines[0].strip(), default="")


def _parse(data: bytes, mark: str, width: int) -> tuple[pa.Table, list[Any]]:
    """The rows that have `width` cells, and the others."""
    odd: list[Any] = []
    names = [str(number) for number in range(width)]
    parsed = arrow_csv.read_csv(
        pa.py_buffer(data or b"\n"),
        # With threads, Arrow would not number the odd rows.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
        arrow_csv.ParseOptions(
            delimiter=mark,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: odd.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return parsed[: None if data else 0], odd


def _columns(table: Table, body: str, mark: str, width: int, first: int, pad: bool) -> list[Any]:
    """The cells under the names. This also gives the table its rows' line numbers."""
    data, unended = body.encode(), not body.endswith("\n")
    ends = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))  # quicker than str.count
    count = int(ends) + (unended and bool(body))
    within_shape(count, width, table.path)
    lines = np.arange(first, first + count)
    parsed, odd = _parse(data, mark, width)
    if len(parsed) + len(odd) != count or body[body.rfind("\n") + 1 :].count('"') % 2:
        lines = _record_lines(table.path, body + "\n" * unended, mark, first)
    table.positions = np.delete(lines, [row.number - 1 for row in odd])
    mended = {
        line: text
        for row in odd
        for line, last in [(lines[row.number - 1], unended and row.number == len(lines))]
        if (text := _mended(table, row, line, mark, last, pad))
    }
    if not mended:
        return parsed.columns
    more, odd = _parse("\n".join(mended.values()).encode(), mark, width)
    if odd:
        raise _stray_quote(table.path, list(mended)[odd[0].number - 1])
    order = np.argsort(positions := np.append(table.positions, list(mended)))
    table.positions = positions[order]
    return pa.concat_tables([parsed, more]).take(order).columns


def _record_lines(path: Path, body: str, mark: str, first: int) -> np.ndarray:
    """The line on which each row starts, where quoted cells run over several lines."""
    records = re.findall(f'(?:{_quoted(mark)}|[^"\n]++|")*+\n', body)
    lines = first + np.cumsum([0, *(record.count("\n") for record in records[:-1])])
    cell = f'(?:"(?:[^"]++|"")*+"|(?!"))[^{re.escape(mark)}]*+'
    closed = re.compile(f"{cell}(?:{re.escape(mark)}{cell})*+")
    for line, record in zip(lines, records, strict=True):
        if not closed.fullmatch(record):  # Arrow has taken the next lines into this cell
            raise _stray_quote(path, line)
    return lines


def _stray_quote(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: a quotation mark is out of place or never closed.")


def _mended(table: Table, row: Any, line: int, mark: str, last: bool, pad: bool) -> str | None:
    """An odd row with the right count of cells. One that may have slipped sideways is refused."""
    text, width, edge = row.text, row.expected_columns, f"[^{re.escape(mark)}]"
    if row.actual_columns > width:  # a quotation inside a quoted cell may have split it
        nested = f'(?<!{edge})"((?:[^"]*+"[^"]*+")*?[^"]*+)"(?!{edge})'
        text = re.sub(nested, lambda cell: '"' + re.sub('""?', '""', cell[1]) + '"', text)
    cells = _masked(text, mark).split(mark)
    causes = {
        "empty": not "".join(cells).strip(),
        "holding a remark": text.startswith("#") or (len(cells) == 1 and " " in text.strip()),
        "cut short at the end of the file": len(cells) < width and last and not pad,
    }
    for cause in filter(causes.get, causes):
        table.count(cause)
        return None
    if not "".join(cells[width:]).strip(' "') and (len(cells) >= width or pad):
        return text[: len(mark.join(cells[:width]))] + mark * (width - len(cells))
    advice = "Look for a stray delimiter, or set --delimiter or --header."
    if len(cells) < width:
        advice = "If only empty cells at the end are left out, pass --pad."
    raise InputError(
        f"{table.path}, line {line}: {len(cells)} cells stand under {width} column names. {advice}"
    )

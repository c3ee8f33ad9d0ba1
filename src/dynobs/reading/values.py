"""Text cells as numbers, words and gaps."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.reading.table import Table
from dynobs.trials.names import LABELS, OURS

GAPS = ("", "NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null", "#N/A", "<NA>", "undefined")
# Among words, "none" may be a level. Among numbers, it can only be a gap.
_GAPS_AMONG_NUMBERS = pa.array(sorted({gap.lower() for gap in GAPS} | {"[]", "--", "."}))
_NO_TEXT = pa.scalar(None, pa.string())
_SPACES = "[ '’\u00a0\u202f]"


def _number_pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(([{group}]|{_SPACES})\d{{3}})+)"
    return rf"^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_OTHER = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)


def mask(flags: pa.Array) -> np.ndarray:
    return np.asarray(pc.fill_null(flags, False))


def filled(cells: pa.Array) -> np.ndarray:
    """Where a column is not empty."""
    if is_text(cells):
        return ~mask(pc.is_in(pc.utf8_trim_whitespace(cells).fill_null(""), pa.array(GAPS)))
    return ~np.asarray(pc.is_null(cells, nan_is_null=True))


def label_text(cells: pa.Array) -> pa.Array:
    """Subjects' or sessions' names."""
    names = pc.cast(cells, pa.string())
    written = pc.unique(names)
    if not (trimmed := pc.utf8_trim_whitespace(written)).equals(written):
        names = pc.utf8_trim_whitespace(names)
    distinct = set(trimmed.to_pylist()) - {None}
    empty = distinct & set(GAPS)
    if "NA" in empty:  # someone's initials, unless it is scattered or rare among numbers
        rows = np.flatnonzero(mask(pc.equal(names, "NA")))
        whole = np.ptp(rows) < len(rows) and 2 * len(rows) * len(distinct) >= len(names)
        empty -= {"NA"} if whole or not all(map(str.isdecimal, distinct - empty)) else set()
    return _without(names, pc.is_in(names, pa.array(empty, pa.string()))) if empty else names


def convert(table: Table, names: Iterable[str], decimal: str | None) -> None:
    """Turn each of these columns that holds only numbers and gaps into numbers."""
    texts = {n: table.columns[n] for n in names if is_text(table.columns[n]) and n not in LABELS}
    plain = {name: _plain(cells) for name, cells in texts.items()}
    distinct = {name: pc.unique(texts[name]) for name in texts if plain[name] is None}
    spelt = {name: _respelt(cells) for name, cells in distinct.items()}
    commas = any(pc.any(pc.match_substring(cells, ",")).as_py() for cells in spelt.values())
    if decimal == "," or (commas and not decimal):  # then 1.234 may not be what it seems
        reals = {n for n, cells in plain.items() if cells is not None and cells.type != pa.int64()}
        for name in reals - table.pointed:
            distinct[name] = pc.unique(texts[name])
            spelt[name] = _respelt(distinct[name])
    shown = {name: _marks_shown(cells) for name, cells in spelt.items() if commas and not decimal}
    in_file = {mark for marks, numeric in shown.values() if numeric for mark in marks}
    for name, cells in texts.items():
        if name in spelt:
            own = shown[name][0] if shown else set()
            known = "." if name in table.pointed and "," not in own else decimal
            mark = known or _mark(table, name, spelt[name], own, in_file)
            parsed = _parsed(distinct[name], spelt[name], mark, name in OURS)
            if not parsed.equals(distinct[name]):
                table.columns[name] = parsed.take(pc.index_in(cells, distinct[name]))
        else:
            table.columns[name] = plain[name]
        if name not in OURS and _zero_padded(cells, table.columns[name]):
            table.columns[name] = label_text(cells)
    if "," in in_file:
        table.notes.append("Read commas in numbers as decimal marks.")


def refuse_errors(table: Table) -> None:
    """A spreadsheet's error, such as #REF!, is neither a missed trial nor a level."""
    for name in (name for name in OURS if name in table.columns and is_text(table.columns[name])):
        cells = table.columns[name]
        marked = pc.unique(cells.filter(pc.starts_with(cells, "#")))
        for value in marked.filter(pc.match_substring_regex(marked, "^#[^ ]+[!?]$")):
            problem = f"{value} is a spreadsheet's error. Mend the formula, or clear the cell."
            raise table.error(pc.index(cells, value).as_py(), name, problem)


def _without(cells: pa.Array, flags: pa.Array) -> pa.Array:
    return pc.if_else(flags, _NO_TEXT, cells)


def _plain(cells: pa.Array) -> pa.Array | None:
    """The column as numbers, if it is written as a program would write it."""
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = _without(cells, pc.equal(cells, ""))
    # A cast that fails is slow, so a sample goes first.
    sample = cells.take(np.arange(0, len(cells), len(cells) // 200 + 1))
    for kind in (pa.int64(), pa.float64()):
        try:
            pc.cast(sample, kind)
            return pc.cast(cells, kind)
        except pa.ArrowInvalid:
            continue
    return None


def _respelt(distinct: pa.Array) -> pa.Array:
    """The distinct cells, as they would be spelt if they are numbers."""
    spelt = pc.utf8_lower(pc.utf8_trim_whitespace(distinct))
    spelt = pc.replace_substring_regex(spelt, "[−–‐‑]", "-")
    for word, digit in (("true", "1"), ("false", "0")):
        spelt = pc.if_else(pc.equal(spelt, word), digit, spelt)
    return _without(spelt, pc.is_in(spelt, _GAPS_AMONG_NUMBERS))


def _marks_shown(spelt: pa.Array) -> tuple[set[str], bool]:
    """The decimal marks that some cell proves, and whether every cell is a number."""
    point, comma = (mask(pc.match_substring_regex(spelt, _NUMBER[mark])) for mark in ".,")
    proofs = {".": point & ~comma, ",": comma & ~point}
    numeric = bool((point | comma | ~filled(spelt)).all())
    return {mark for mark, proof in proofs.items() if proof.any()}, numeric


def _mark(table: Table, name: str, spelt: pa.Array, own: set[str], in_file: set[str]) -> str | None:
    """The column's decimal mark: its own cells decide, or else the rest of the file."""
    if len(own) == 1:
        return min(own)
    pattern = r"^[-+]?\d*,\d+$" if own else _EITHER_WAY
    doubtful = spelt.filter(pc.match_substring_regex(spelt, pattern))
    used = {mark for mark in ".," if pc.any(pc.match_substring(doubtful, mark)).as_py()}
    if not used or (not own and len(used) == 1 and used == (in_file or {"."})):
        return min(used, default=".")
    if name not in OURS:
        table.notes.append(f"Left {name!r} as text. If it holds numbers, pass --decimal.")
        return None
    value = doubtful[0].as_py()
    row = pc.index(pc.match_substring(table.columns[name], value.lstrip("-")), True).as_py()
    problem = f"{value!r} leaves the decimal mark in doubt. Pass --decimal . or --decimal ,"
    raise table.error(row, name, problem)


def _parsed(distinct: pa.Array, spelt: pa.Array, mark: str | None, ours: bool) -> pa.Array:
    """Numbers if all cells are. If not, words, among which our columns' numbers are made plain."""
    words = pc.utf8_trim_whitespace(distinct)
    values = _without(words, pc.is_in(words, pa.array(GAPS)))
    if mark:
        numeric = pc.match_substring_regex(spelt, _NUMBER[mark])
        digits = pc.replace_substring_regex(spelt, rf"^\+|[{_OTHER[mark]}]|{_SPACES}", "")
        digits = pc.replace_substring(digits, ",", ".")
        if pc.all(numeric, min_count=0).as_py():
            values = _plain(digits)
        elif ours:
            values = pc.if_else(pc.fill_null(numeric, False), digits, values)
    return values


def _zero_padded(cells: pa.Array, numbers: pa.Array) -> bool:
    """Whether whole numbers are written like 007, which makes them names."""
    padded = numbers.type == pa.int64() and pc.starts_with(cells, "0")
    return padded is not False and bool(pc.any(pc.and_(padded, pc.not_equal(numbers, 0))).as_py())

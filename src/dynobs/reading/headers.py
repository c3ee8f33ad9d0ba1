"""Which row holds the column names, and which of the file's columns are ours."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.errors import InputError
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, cell_text, headed, within_shape
from dynobs.reading.values import filled, label_text
from dynobs.trials import ONLY_SUBJECT
from dynobs.trials.names import LABELS, MEASURES, OURS, TRIAL_COUNTER, key, known_among, stands_for
from dynobs.wording import some

DOTS = ("visual", "visual_sd", "n_dots")
HEAD = 200  # rows that are searched for the column names
_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?|", re.IGNORECASE)


def header_row(rows: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The first row with the most distinct words and known names."""
    wanted, widest = [*OURS, *options.named], max(map(len, rows), default=0)
    best, found = 0, None
    for index, row in enumerate(rows):
        cells = [cell.strip(' "\n') for cell in row if cell.strip()]
        words = {key(cell) for cell in cells if not _NUMBER.fullmatch(cell)}
        hits = len(known_among(words, wanted))
        if (hits or 2 * len(words) > len(cells)) and len(words) + 2 * hits > best:
            best, found = len(words) + 2 * hits, index
            if hits > 1 and len(words) == widest:
                break
    return found


def no_header(path: Path) -> InputError:
    return InputError(
        f"{path} has no row of column names. Name its line with --header N, or pass "
        "--header 0 to call the columns column_1, column_2 and so on."
    )


def from_grid(path: Path, rows: Sequence[Sequence[Any]], name: str, options: ReadOptions) -> Table:
    """A table from rows of cells, as a sheet or a cell array holds them."""
    width, start = max(map(len, rows)), options.header
    within_shape(len(rows), width, path)
    if start is None:
        index = header_row([[cell_text(cell) for cell in row] for row in rows[:HEAD]], options)
        if index is None:
            raise no_header(path)
        start = index + 1
    names = [cell_text(cell) for cell in rows[start - 1]] if 0 < start <= len(rows) else []
    columns = [cells[1:] for cells in zip_longest([None] * width, *rows[start:])]
    table = Table(path, {}, np.arange(start, len(rows)) + 1, lambda n: f"{name} row {n}".strip())
    table.fill(headed(names + [""] * (width - len(names)), columns))
    table.count("above the column names", max(start - 1, 0))
    return table


def find(table: Table, name: str, flag: str) -> str:
    """The column that an option names, by our name or by the file's."""
    if name in table.columns:
        return name
    spelt = [ours for ours, theirs in table.theirs.items() if theirs == name]
    fits = spelt[:1] or [
        each
        for each in table.columns
        if key(name) in (key(each), key(table.theirs.get(each, each)))
    ]
    if len(fits) > 1:
        raise InputError(f"{table.path}: {flag} fits the columns {some(fits)}. Spell one exactly.")
    if not fits:
        hint = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, table.columns, 1))
        raise InputError(
            f"{table.path} has no column {name!r} for {flag}.{hint} "
            f"It has: {some(table.columns, 40)}."
        )
    return fits[0]


def holds_trials(table: Table, options: ReadOptions) -> bool:
    """Whether any column is a stimulus or a response, which a list of participants lacks."""
    names = [*options.answers, *(options.columns.get(name, name) for name in MEASURES)]
    return bool(len(table) and {*map(key, names)} & {*map(key, table.columns)})


def rename(table: Table, options: ReadOptions) -> None:
    """Give columns our names. One that is mapped or derived wins over one that has the name."""
    constants = {name: value for name, value in options.constants.items() if name[-1:] != "]"}
    if options.columns.get("subject") == "":
        constants.setdefault("subject", ONLY_SUBJECT)
    named = {ours: theirs for ours, theirs in options.columns.items() if theirs}
    sources = {ours: _source(table, ours, theirs) for ours, theirs in named.items()}
    claimed = {*options.columns, *options.average, *constants, *(DOTS if options.dots else ())}
    free = [name for name in table.columns if name not in sources.values()]
    for ours in (name for name in OURS if name not in claimed):
        try:
            found = stands_for(ours, free)
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from None
        if found:
            sources[ours] = found
            if key(found) != key(ours):
                table.notes.append(f"Took the subject from the column {found!r}.")
    targets = {old: [new for new in sources if sources[new] == old] for old in sources.values()}
    # A column that the user does without must not be found later under a like name.
    unwanted = [*(re.escape(key(name)) for name in claimed)]
    unwanted += [TRIAL_COUNTER] * (options.columns.get("trial") == "")
    for name in (name for name in free if any(re.fullmatch(each, key(name)) for each in unwanted)):
        targets[name] = [table.spare_name(name)]
        table.notes.append(f"The file's own column {name!r} is kept as {targets[name][0]!r}.")
    table.theirs = {new: old for old, names in targets.items() for new in names}
    table.columns = {
        new: cells for old, cells in table.columns.items() for new in targets.get(old, [old])
    }
    for name, value in constants.items():
        table.set_constant(name, value)


def _source(table: Table, ours: str, theirs: str) -> str:
    """The column for --column. Of several, labels are joined, and otherwise one must be filled."""
    flag = f"--column {ours}={theirs}"
    if "," not in theirs or key(theirs) in map(key, table.columns):
        return find(table, theirs, flag)
    names = [find(table, name.strip(), flag) for name in theirs.split(",")]
    parts = [table.columns[name].cast(pa.string()) for name in names]
    table.pointed |= {ours for name in names if pa.types.is_floating(table.columns[name].type)}
    if ours in LABELS:
        table.columns[theirs] = pc.binary_join_element_wise(*map(label_text, parts), "_")
        return theirs
    given = [filled(table.columns[name]) for name in names]
    if (twice := np.sum(given, axis=0) > 1).any():
        raise table.error(int(twice.argmax()), theirs, f"{flag} needs one value in a row, not two.")
    table.columns[theirs] = pc.choose(np.argmax(given, axis=0), *parts).fill_null("")
    return theirs

"""From paths to one table of trials, step by step."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dynobs.errors import InputError
from dynobs.reading import arranging, derived, file_names, headers, mapping, values
from dynobs.reading.files import Paths, find_files
from dynobs.reading.formats import load
from dynobs.reading.limits import within, within_shape
from dynobs.reading.options import ReadOptions
from dynobs.reading.result import Reading
from dynobs.reading.table import NoTrialsError, Table
from dynobs.wording import counted, some

logger = logging.getLogger("dynobs")


def read_trials(paths: Paths, **options: Any) -> pd.DataFrame:
    """The trials in a file, a folder, a glob or a list of them, in order.

    `options` are the fields of `ReadOptions`, such as `columns={"stimulus": "ori"}`. What was
    dropped or passed over is logged as a warning, and what was inferred as information.
    """
    reading = read(paths, ReadOptions.from_dict(options))
    for note in reading.notes:
        lost = note.startswith(("Dropped", "Passed over"))
        logger.log(logging.WARNING if lost else logging.INFO, note)
    return reading.trials


def read(paths: Paths, options: ReadOptions | None = None) -> Reading:
    """The trials, with an account of how they were read."""
    options = options or ReadOptions()
    try:
        files, notes = find_files(paths)
        tables = _load_all(files, options, notes)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for table in tables:
        headers.rename(table, options)
    file_names.label(tables, options)
    mapping.select(tables, options)
    for table in tables:
        _interpret(table, options)
    notes += _account(tables)
    if not any(map(len, tables)):
        raise InputError(" ".join([f"No trials are left in {some(files, 3)}.", *notes]))
    return _arranged(tables, notes, options)


def _load_all(files: Sequence[Path], options: ReadOptions, notes: list[str]) -> list[Table]:
    """Each file's table. Among several files, those that hold no trials are passed over."""
    tables, refusals = [], []
    rows = size = 0
    for path in files:
        try:
            tables.append(table := load(path, options))
        except NoTrialsError as error:
            refusals.append(error)
            continue
        rows += len(table)
        size += sum(cells.nbytes for cells in table.columns.values())
        within("rows", rows, "The input")
        within("bytes in memory", size, "The input")
    if not tables:
        raise refusals[0]
    notes += [f"Passed over: {error}" for error in refusals]
    trials = [headers.holds_trials(table, options) for table in tables]
    if all(trials) or not any(trials):
        return tables
    others = [table.path for table, holds in zip(tables, trials, strict=True) if not holds]
    notes.append(f"Passed over, with no stimuli or responses: {some(others, len(others))}.")
    return [table for table, holds in zip(tables, trials, strict=True) if holds]


def _interpret(table: Table, options: ReadOptions) -> None:
    mapping.translate(table, options)
    values.convert(table, options.decimal)
    derived.derive(table, options)
    for name in table.columns.keys() & headers.LABELS:
        table.columns[name] = values.label_text(table.columns[name])
    measures = [table.columns[name] for name in headers.MEASURES if name in table.columns]
    if len(measures) > 1:  # instructions and breaks, which PsychoPy logs as rows
        blank = np.logical_and.reduce([values.gaps(cells) for cells in measures])
        table.drop(blank, "with neither a stimulus nor a response")


def _account(tables: Sequence[Table]) -> list[str]:
    """Each note once, with the files that it is about."""
    about: dict[str, list[Path]] = {}
    dropped: dict[str, dict[Path, int]] = {}
    for table in tables:
        for note in dict.fromkeys(table.notes):
            about.setdefault(note, []).append(table.path)
        for cause, rows in table.dropped.items():
            dropped.setdefault(cause, {})[table.path] = rows
    notes = [
        note if len(paths) == len(tables) else f"{note[:-1]} (in {some(paths, 3)})."
        for note, paths in about.items()
    ]
    for cause, counts in dropped.items():
        total = sum(counts.values())
        files = f" (in {some(counts, 3)})" * (len(counts) < len(tables))
        notes.append(f"Dropped {counted(total, 'row')}: {cause}{files}.")
    return notes


def _arranged(tables: list[Table], notes: list[str], options: ReadOptions) -> Reading:
    trials = _joined([table for table in tables if len(table)])
    paths = tuple(table.path for table in tables)
    file = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    if len(tables) > 1:
        notes += arranging.part_files(trials, file, paths)
    dropped = sum(sum(table.dropped.values()) for table in tables)
    sources = tuple(replace(table, columns={}) for table in tables)
    reading = Reading(trials, paths, tuple(notes), dropped, sources, np.arange(len(trials)))
    with reading.located():
        order = arranging.row_order(trials, file, options.sessions)
    if (np.diff(order) > 0).all():
        return reading
    return replace(
        reading,
        trials=trials.take(order).reset_index(drop=True),
        notes=(*notes, "Put the rows in order of subject, session and trial."),
        _origin=order,
    )


def _joined(tables: Sequence[Table]) -> pd.DataFrame:
    names = dict.fromkeys(name for table in tables for name in table.columns)
    within_shape(sum(map(len, tables)), len(names), "The input")
    for name in filter(names.__contains__, headers.OURS):
        has = {name in table.columns: table.path for table in tables}
        if False in has:
            raise InputError(
                f"{has[False]} has no column {name!r}, which {has[True]} has. Choose the files "
                f"of trials with a glob, or do without the column: --column {name}="
            )
    columns = {
        name: _stacked([table.columns.get(name, pa.nulls(len(table))) for table in tables])
        for name in names
    }
    return pa.table(columns).to_pandas()


def _stacked(parts: list[pa.Array]) -> pa.ChunkedArray:
    """One column from every file's part of it: text if any part is text."""
    kinds = {part.type for part in parts if part.null_count < len(part)}
    kind = pa.string() if pa.string() in kinds else min(kinds) if len(kinds) == 1 else pa.float64()
    cast = [part if part.type == kind else part.cast(kind, safe=False) for part in parts]
    return pa.chunked_array([c for part in cast for c in getattr(part, "chunks", [part])], kind)

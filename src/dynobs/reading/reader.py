"""From paths to one table of trials, step by step."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dynobs.errors import InputError, RowError
from dynobs.reading import arranging, headers, layouts, mapping, values
from dynobs.reading.files import Paths, find_files
from dynobs.reading.formats import load
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import NoTrialsError, Table, stacked, within
from dynobs.trials import labels, subject_rows
from dynobs.trials.names import LABELS, MEASURES, OURS
from dynobs.wording import counted, some

logger = logging.getLogger("dynobs")
_LEVELLED = ("response", "report", "visual_level", "context", "contrast", "cue", "category")


@dataclass(frozen=True, eq=False)
class Reading:
    """The result of `read`.

    Attributes
    ----------
    trials
        The table of trials.
    files
        The files that were read.
    notes
        Sentences that say what was inferred, and how many rows were dropped for each cause.
    dropped
        The total number of rows that were dropped.
    """

    trials: pd.DataFrame = field(repr=False)
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    dropped: int
    _tables: tuple[Table, ...] = field(repr=False)
    _origin: np.ndarray = field(repr=False)  # each row's position among all the tables' rows
    zero: float | None = None  # the value in the files that is 0 in `trials`

    def overview(self) -> pd.DataFrame:
        """Summarise each subject's trials, so that you can see whether they were read correctly.

        Returns
        -------
        DataFrame
            A row for each subject, with the numbers of sessions, trials and missed trials, and the
            values of the response and of each condition.

        Examples
        --------
        >>> reading.read("trials.csv").overview()
        """
        trials = self.trials
        levelled = {name: labels(trials, name) for name in _LEVELLED if name in trials}
        session = pd.factorize(trials["session"])[0] if "session" in trials else None
        rows = []
        for subject, own in subject_rows(trials, strict=False).items():
            answers = levelled["response"][0][own] >= 0 if "response" in levelled else []
            rows.append(
                {
                    "subject": subject,
                    "sessions": 1 if session is None else len(np.unique(session[own])),
                    "trials": len(own),
                    "misses": len(own) - int(np.sum(answers)),
                    **{name: _values(codes[own], all_) for name, (codes, all_) in levelled.items()},
                }
            )
        return pd.DataFrame(rows)

    def locate(self, error: InputError) -> InputError:
        """The error with a file, line and column in place of a row label, if it has one."""
        if not isinstance(error, RowError) or error.row not in self.trials.index:
            return error
        row: Any = error.row
        ends = np.cumsum([len(table) for table in self._tables])
        index = np.searchsorted(ends, self._origin[row], side="right")
        table = self._tables[index]
        problem = _advised(table, error, self.trials.iloc[row].get("report"))
        return table.error(self._origin[row] - ends[index] + len(table), error.column, problem)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Inside this block, an error about a bad cell names its file, line and column.

        Yields
        ------
        None
            Use it in a `with` statement.

        Examples
        --------
        >>> found = reading.read("trials.csv")
        >>> with found.located():
        ...     dynobs.fit("sdt", found.trials, method="ml")
        """
        try:
            yield
        except RowError as error:
            raise self.locate(error) from None


def _advised(table: Table, error: RowError, report: object) -> str:
    """The problem, with flags that name the file's own columns."""
    name, problem = table.theirs.get(error.column) or error.column, error.problem
    if error.column == "response" and report == "unity":
        return problem.replace("--map", "--map 'response[report=unity]:SAME=1,DIFFERENT=0'")
    for listed in re.findall(r"'session=([^']*)'", problem):
        theirs = [table.theirs.get(each, each) for each in listed.split(",")]
        problem = problem.replace(f"={listed}'", f"={','.join(filter(None, theirs))}'")
    if "--" in problem:
        return problem
    if problem.startswith("an empty cell"):
        return f"{problem} To leave such rows out, pass --where '{name}!='."
    if error.column == "response":
        return f"{problem} Translate responses, as in --map A=0,B=1, and name misses with --miss."
    return (
        f"{problem} Name another column with --column {error.column}=THEIRS, translate values with "
        f"--map '{name}:A=1,B=2', or drop rows with --where '{name}!=A'."
    )


def _values(codes: np.ndarray, names: list[str]) -> str:
    present = [names[code] for code in np.unique(codes[codes >= 0])]
    if len(present) > 9:
        return f"{len(present):,} values, {present[0][:12]} to {present[-1][:12]}"
    return some(present)


def read_trials(paths: Paths, **options: Any) -> pd.DataFrame:
    """Read trials from files, and put them in order.

    Rows and files that are left out are logged as warnings. Anything that dynobs inferred, such as
    a subject's name, is logged as information.

    Parameters
    ----------
    paths
        A file, a folder, a glob, or a list of them.
    **options
        Any of the options that the page "Reading files" lists, such as `columns={"stimulus":
        "ori"}` or `map={"f": 0, "j": 1}`.

    Returns
    -------
    DataFrame
        A row for each trial.

    Examples
    --------
    >>> dynobs.read_trials("trials.csv", where={"contrast": "high"})
    """
    reading = read(paths, ReadOptions.from_dict(options))
    for note in reading.notes:
        lost = note.startswith(("Dropped", "Passed over"))
        logger.log(logging.WARNING if lost else logging.INFO, note)
    return reading.trials


def read(paths: Paths, options: ReadOptions | None = None) -> Reading:
    """The trials, with an account of how they were read.

    Parameters
    ----------
    paths
        A file, a folder, a glob, or a list of them.
    options
        How to read them. `ReadOptions` takes the same keywords as `read_trials`.

    Returns
    -------
    Reading
        The trials, and notes on what was dropped or inferred.

    Examples
    --------
    >>> reading.read("trials.csv", reading.ReadOptions(where={"contrast": "high"})).notes
    """
    options = options or ReadOptions()
    try:
        files, notes = find_files(paths)
        tables = _load_all(files, options, notes)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for table, first in zip(tables, np.cumsum([1, *map(len, tables)]), strict=False):
        headers.rename(table, options)
        if options.reports:
            layouts.split_reports(table, options.reports, first)
    arranging.label(tables, options)
    mapping.select(tables, options)
    mapping.translate(tables, options)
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
    values.convert(table, table.columns, options.decimal)
    values.refuse_errors(table)
    layouts.derive(table, options)
    for name in table.columns.keys() & LABELS:
        table.columns[name] = values.label_text(table.columns[name])
    measures = (table.columns.keys() & MEASURES) - {"report", *options.constants}
    measures |= table.columns.keys() & {"subject"} if len(measures) == 1 else set()
    if len(measures) > 1:  # instructions and breaks, which PsychoPy and Gorilla log as rows
        blank = np.ones(len(table), bool)
        for name in sorted(measures, key=lambda name: values.is_text(table.columns[name])):
            blank &= blank.any() and ~values.filled(table.columns[name])
        table.drop(blank, "with neither a stimulus nor a response")
        if blank.any():  # those rows may have held the only words in a column of numbers
            values.convert(table, table.columns.keys() - set(MEASURES), options.decimal)
    layouts.expand_counts(table, options)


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
        notes += arranging.part_files(trials, file, paths, bool(options.sessions))
    dropped = sum(sum(table.dropped.values()) for table in tables)
    sources = tuple(replace(table, columns={}) for table in tables)
    origin = np.arange(len(trials))
    reading = Reading(trials, paths, tuple(notes), dropped, sources, origin, options.zero)
    with reading.located():
        if options.restarts:
            arranging.part_at_restarts(trials)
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
    for name in OURS:
        has = {name in table.columns: table.path for table in tables}
        if len(has) > 1:
            raise InputError(
                f"{has[False]} has no column {name!r}, which {has[True]} has. Choose the files "
                f"of trials with a glob, or do without the column: --column {name}="
            )
    return pa.table(stacked(tables).columns).to_pandas()

"""Other layouts as a row for each response, with a signed stimulus."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dynobs.errors import InputError
from dynobs.reading.headers import DOTS, find
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table, chained, within_shape
from dynobs.reading.values import filled, is_text
from dynobs.trials.columns import reports
from dynobs.trials.names import COUNTED, key, named_like


def split_reports(table: Table, reports: Mapping[str, str], first: int) -> None:
    """A row for each of a presentation's responses, or one row if it has none."""
    names = [find(table, theirs, f"--report {kind}={theirs}") for kind, theirs in reports.items()]
    answers, size = [table.columns[name] for name in names], len(table)
    given = np.column_stack([filled(cells) for cells in answers])
    given[:, 0] |= ~given.any(axis=1)
    rows, kinds = np.nonzero(given)
    within_shape(len(rows), len(table.columns), table.path)
    table.columns = {name: cells for name, cells in table.columns.items() if name not in names}
    table.take(rows)
    if table.pointed & {*names} or not all(map(is_text, answers)):
        table.pointed.add("response")
    _add(table, "presentation", first + rows, "presentation")
    _add(table, "report", np.array(list(reports))[kinds], "report")
    _add(table, "response", chained(answers).take(kinds * size + rows), ",".join(reports.values()))


def derive(table: Table, options: ReadOptions) -> None:
    """Columns that are worked out from others."""
    if options.dots:
        summaries = _summaries(_samples(table, options.dots, "--dots"))
        for name, values in zip(DOTS, summaries, strict=True):
            _add(table, name, values, options.dots)
    for name, pattern in options.average.items():
        _add(table, name, _summaries(_samples(table, pattern, "--average"))[0], pattern)
    if options.zero is not None:
        _move_origin(table, options.zero)
    if options.side:
        strength = _floats(table, find(table, "stimulus", "--side"))
        _refuse(table, strength < 0, "stimulus", "has a sign already, so --side does not suit")
        side = _sides(table, find(table, options.side, "--side"))
        table.fill({"stimulus": np.where(strength == 0, 0, strength * side)})
        table.fill({} if "category" in table.columns else {"category": (side + 1) / 2})
    if options.correct:
        _add(table, "response", _choices(table, options.correct), options.correct)


def _move_origin(table: Table, zero: float) -> None:
    """Reported places move with the cues. Unity reports, and −1 and 1 for the two sides, do not."""
    cues = [name for name in ("auditory", "visual") if name in table.columns]
    names = [find(table, "stimulus", "--zero")] if "stimulus" in table.columns or not cues else cues
    table.fill({name: _floats(table, name) - zero for name in names})
    if names is cues and "response" in table.columns:
        response = _floats(table, "response", "Translate it with --map")
        columns = {name: table.columns[name].to_pandas() for name in {"report"} & {*table.columns}}
        places = ~np.isnan(response) & ~reports(pd.DataFrame(columns, range(len(table))), "unity")
        if (np.abs(response[places]) != 1).any():
            table.fill({"response": response - zero * places})


def _add(table: Table, name: str, values: Any, source: str) -> None:
    table.set_aside(name)
    table.columns[name] = pa.array(values, from_pandas=True)
    table.theirs[name] = source


def _refuse(table: Table, bad: np.ndarray, column: str, problem: str) -> None:
    for row in np.flatnonzero(bad)[:1]:
        value = table.columns[column][row].as_py()
        raise table.error(row, column, f"{'an empty cell' if value is None else value} {problem}.")


def _sides(table: Table, column: str) -> np.ndarray:
    """±1 from a column that has 1 and either 0 or −1, and NaN where it is empty."""
    advice = f"Translate it, as in --map '{table.theirs.get(column, column)}:A=0,B=1'"
    values = _floats(table, column, advice)
    other = -1 if (values == -1).any() else 0
    coded = np.isnan(values) | (values == 1) | (values == other)
    _refuse(table, ~coded, column, f"is neither 1 nor {other}. {advice}")
    return np.where(values == other, -1, values)


def _choices(table: Table, correct: str) -> np.ndarray:
    """The correct side where the answer was correct, and the other side where it was not."""
    hit = _sides(table, find(table, correct, "--correct"))
    if "response" in table.columns and (answered := filled(table.columns["response"])).any():
        hit[~answered] = np.nan  # programs score a missed trial as wrong
    column = "category" if "category" in table.columns else find(table, "stimulus", "--correct")
    side = _sides(table, column) if column == "category" else np.sign(_floats(table, column))
    advice = "Name the correct side with --side THEIRS or --column category=THEIRS"
    unsigned = column == "stimulus" and not (side < 0).any()
    sideless = ~np.isnan(hit) & ((np.abs(side) != 1) | unsigned)
    _refuse(table, sideless, column, f"does not say which side was correct. {advice}")
    return (hit * side + 1) / 2


def expand_counts(table: Table, options: ReadOptions) -> None:
    """Single trials from a row for each level, with its count of trials."""
    given = options.proportions or options.counts or _count_columns(table)
    flag = "--proportions" if options.proportions else "--counts"
    if len(given) > 2 or len(options.proportions) == 1:
        raise InputError(f"{flag} takes two columns: the positive responses, and all trials.")
    if not given:
        return
    *positive, total = names = [find(table, name, flag) for name in given]
    *hits, size = counts = [_floats(table, name) for name in names]
    if options.proportions:
        hits[0] *= size / (100 if (hits[0] > 1).any() else 1)
        rounded = np.abs(hits[0] - hits[0].round()) <= 0.00501 * size  # to two decimals
        hits[0][rounded] = hits[0].round()[rounded]
    for name, values in zip(names[::-1], counts[::-1], strict=True):
        whole = (values >= 0) & (values <= size) & (values.round() == values)
        _refuse(table, ~whole, name, f"does not give a whole count of the trials in {total!r}")
    within_shape(size.sum(), len(table.columns), table.path)
    rows = np.repeat(np.arange(len(table)), size.astype(int))
    table.notes.append(f"Made single trials from the counts in {total!r}.")
    table.columns = {name: cells for name, cells in table.columns.items() if name not in names}
    table.take(rows)
    table.fill({COUNTED: rows + 1})
    if positive:
        table.fill({"response": np.arange(len(rows)) - np.searchsorted(rows, rows) < hits[0][rows]})


def _count_columns(table: Table) -> list[str]:
    """Columns such as `n_yes` and `n_trials`, where no other holds the response."""
    names = [table.theirs.get("response", "")] if "response" in table.columns else table.columns
    sides = "yes|pos|positive" + "|right|correct" * ("response" in table.columns)
    hits = named_like(f"n(um)?({sides})", names)
    totals = named_like("n(um)?(trials|total)?", table.columns)
    return [*hits, *totals] if len(hits) == len(totals) == 1 else []


def _summaries(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's mean, sample SD (n − 1) and count. Gaps are not counted."""
    count = (~np.isnan(samples)).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(samples, axis=1) / count
        variance = np.nansum((samples - mean[:, None]) ** 2, axis=1) / (count - 1)
    return mean, np.sqrt(np.where(count > 1, variance, np.nan)), np.ma.masked_equal(count, 0)


def _samples(table: Table, pattern: str, flag: str) -> np.ndarray:
    """Rows × samples, from columns `dot_1`, `dot_2`..., a wildcard, or one column of lists."""
    numbered = re.compile(re.escape(key(pattern)) + r"\.?\d+")
    names = [
        name
        for name in table.columns
        if numbered.fullmatch(key(name)) or ("*" in pattern and fnmatchcase(name, pattern))
    ]
    if names and pattern not in table.columns:
        return np.column_stack([_floats(table, name) for name in names])
    column = find(table, pattern, flag)
    cells = table.columns[column].to_pylist()
    rows = [_listed(table, row, column, cell) for row, cell in enumerate(cells)]
    width = max(map(len, rows), default=0)
    within_shape(len(rows), width, table.path)
    samples = np.full((len(rows), width), np.nan)
    for sample, row in zip(samples, rows, strict=True):
        sample[: len(row)] = row
    return samples


def _listed(table: Table, row: int, column: str, cell: object) -> list[float]:
    inside = "" if cell is None else str(cell).replace("−", "-").strip("[]() ")
    # Commas part the numbers only where nothing else does: "1,5 2,5" is refused, not misread.
    parts = inside.split(";") if ";" in inside else inside.split("," if "," in inside else None)
    try:
        return [float(part.replace(",", ".").replace("null", "nan")) for part in parts]
    except ValueError:
        raise table.error(row, column, f"{inside[:60]!r} is not a list of numbers.") from None


def _floats(table: Table, column: str, advice: str = "Leave such rows out with --where") -> Any:
    cells = table.columns[column].to_pandas()
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
    _refuse(table, np.isnan(values) & cells.notna(), column, f"is not a number. {advice}")
    return values

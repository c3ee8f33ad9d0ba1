"""The order of the rows: by subject, then session, then trial."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.reading.file_names import short_names
from dynobs.reading.files import natural
from dynobs.reading.headers import LABELS, MEASURES
from dynobs.trials.columns import numbers, refuse
from dynobs.trials.order import subject_rows
from dynobs.wording import some

_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\dh:.-])\d\d?([./-])\d\d?\1(\d\d|\d{4})(?!\d)")


def part_files(trials: pd.DataFrame, file: np.ndarray, paths: Sequence[Path]) -> list[str]:
    """Make each of a subject's files a session, unless trial numbers already join them."""
    labels = [name for name in ("subject", "session") if name in trials]
    pieces = trials[labels].assign(file=file).drop_duplicates()
    shared = pieces[pieces.duplicated(labels, keep=False)] if labels else pieces
    if len(shared) < 2:
        return []
    if "trial" in trials:
        numbered = [*labels, "trial", *(["report"] if "report" in trials else [])]
        if not trials[numbered].assign(file=file).drop_duplicates().duplicated(numbered).any():
            return []
    if "session" in trials:
        twins = shared[(shared[labels] == shared[labels].iloc[0]).all(axis=1)]
        if len(twins) < 2:
            return []  # an empty name, which is refused with its line later
        raise InputError(
            f"{' and '.join(str(paths[each]) for each in twins['file'][:2])} hold the same subject "
            "and session. Leave one out, or take the labels from the files' names, as in "
            "--name '{subject}_{session}'."
        )
    _refuse_copies(trials, file, paths)
    names = pd.Series(short_names(paths)).take(file).set_axis(trials.index)
    trials.insert(len(labels), "session", names)
    return ["A subject has several files, so each file is a session."]


def row_order(trials: pd.DataFrame, file: np.ndarray, listed: Sequence[str]) -> np.ndarray:
    """Row positions in the order in which the trials happened."""
    starts = _whole_sessions(trials, file)
    if starts is None:
        return _sorted(trials, file, listed)
    # The usual case: a session's first row stands for all of its rows.
    firsts = _sorted(trials.iloc[starts], file[starts], listed)
    sizes = np.diff(starts, append=len(trials))[firsts]
    return np.arange(len(trials)) + np.repeat(starts[firsts] - np.cumsum(sizes) + sizes, sizes)


def _whole_sessions(trials: pd.DataFrame, file: np.ndarray) -> np.ndarray | None:
    """The row on which each session starts, if each is in one piece with its trials rising."""
    labels = trials[[name for name in LABELS if name in trials]]
    if labels.columns.empty or labels.isna().any(axis=None):
        return None
    new = file[1:] != file[:-1]
    for _, names in labels.items():
        new |= np.asarray(names.array[1:] != names.array[:-1])
    if (
        "trial" in trials
        and not (new | (np.diff(numbers(trials, "trial", missing=True)) > 0)).all()
    ):
        return None
    starts = np.append(0, np.flatnonzero(new) + 1)
    return None if labels.iloc[starts].duplicated().any() else starts


def _sorted(trials: pd.DataFrame, file: np.ndarray, listed: Sequence[str]) -> np.ndarray:
    # Two reports on one trial share its number, and a shuffle parts them.
    paired = "report" in trials and "trial" in trials and bool(trials["trial"].notna().all())
    subjects = subject_rows(trials, strict=not paired)
    names = list(subjects)
    if any(np.ptp(rows) >= len(rows) for rows in subjects.values()):
        names.sort(key=lambda name: (natural(name), str(name)))  # mixed rows give no order
    parts = [subjects[name] for name in names]
    if "session" in trials:
        codes, sessions = pd.factorize(trials["session"])
        known = sessions.tolist()
        parts = [part for rows in parts for part in _sessions(rows, codes, known, file, listed)]
    order = np.concatenate(parts)
    if "trial" in trials:
        _refuse_repeats(trials, order, np.repeat(np.arange(len(parts)), [len(p) for p in parts]))
    return order


def _sessions(
    rows: np.ndarray, codes: np.ndarray, known: list[str], file: np.ndarray, listed: Sequence[str]
) -> list[np.ndarray]:
    """One subject's rows, session by session: as listed, by number, or as one file has them."""
    parts = np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)
    named = {known[codes[part[0]]]: part for part in parts}
    if len(named) == 1:
        return parts
    if listed:
        return [named[n] for n in sorted(named, key=lambda n: (_rank(n, listed), natural(n)))]
    if (by_number := _by_number(tuple(named))) is not None:
        return [named[name] for name in by_number]
    in_turn = all(a.max() < b.min() for a, b in pairwise(parts))
    if not (in_turn and np.ptp(file[rows]) == 0):
        raise InputError(
            f"Neither the names nor the rows give the order of the sessions {some(named)}. "
            "List them, or a word from each, from first to last: --sessions FIRST,SECOND."
        )
    return parts


@lru_cache(maxsize=64)  # most subjects have the same sessions
def _by_number(names: tuple[str, ...]) -> list[str] | None:
    """The names in order, if they differ only in numbers that sort as time does."""
    if len({re.sub(r"\d+", "0", name.casefold()) for name in names}) > 1:
        return None
    if any(map(_DAY_OR_MONTH_FIRST.search, names)):
        return None
    decimals = all(re.fullmatch(r"-?\d+\.\d+", name) for name in names)
    return sorted(names, key=float if decimals else natural)


def _rank(name: str, listed: Sequence[str]) -> int:
    if name in listed:
        return listed.index(name)
    for rank, word in enumerate(listed):
        if re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name):
            return rank
    raise InputError(f"--sessions {','.join(listed)} does not place the session {name!r}.")


def _refuse_repeats(trials: pd.DataFrame, order: np.ndarray, run: np.ndarray) -> None:
    """A trial may have several rows, but only one answer for each kind of report."""
    trial = numbers(trials, "trial", missing=True)[order]
    if "response" not in trials or not ((np.diff(trial) == 0) & (np.diff(run) == 0)).any():
        return
    keys = pd.DataFrame({"run": run, "trial": trial}, index=order)
    if "report" in trials:
        keys["report"] = pd.factorize(trials["report"])[0][order]
    keys = keys[trials["response"].notna().to_numpy()[order] & ~np.isnan(trial)]
    repeated = np.zeros(len(trials), bool)
    repeated[keys.index[keys.duplicated()]] = True
    problem = (
        "has a second response for this subject. If the numbers restart with each block or day, "
        "name that column with --column session=THEIRS; to keep the rows as they stand, pass "
        "--column trial="
    )
    refuse(trials, repeated, "trial", problem)


def _refuse_copies(trials: pd.DataFrame, file: np.ndarray, paths: Sequence[Path]) -> None:
    compared = [name for name in ("subject", *MEASURES) if name in trials]
    hashes = pd.util.hash_pandas_object(trials[compared], index=False)
    seen: dict[bytes, int] = {}
    for index, rows in hashes.groupby(file):
        if (first := seen.setdefault(rows.to_numpy().tobytes(), index)) != index:
            raise InputError(f"{paths[index]} repeats the trials of {paths[first]}. Leave one out.")

"""Which rows belong to each subject, and in what order they happened."""

import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.trials.columns import numbers, refuse, text
from dynobs.trials.names import COUNTED

ONLY_SUBJECT = "all"  # the name when there is no `subject` column

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAMED_MONTH = rf"(?P<b>{'|'.join(_MONTHS)})[a-z]*"
_FIELDS = {"Y": r"(?P<y>(?:19|20)\d\d)", "y": r"(?P<y>\d\d)", "b": _NAMED_MONTH}
# Within a group, the ways to write a date are equally likely. The first group that fits is used.
_DATE_FORMS = (("Ybd", "dbY", "bdY"), ("dby", "bdy"), ("Ymd", "dmY", "mdY"), ("ymd", "dmy", "mdy"))


def subject_rows(trials: pd.DataFrame, *, strict: bool = True) -> dict[Hashable, np.ndarray]:
    """Each subject's row positions: session by session, and by `trial` within a session.

    With `strict`, trial numbers that leave the order in doubt are refused. A caller that does
    not use the order may switch that off.
    """
    if strict and COUNTED in trials:
        raise InputError(
            "These trials were made from counts, so their order is unknown. Only a model with no "
            "memory of earlier trials suits them."
        )
    subject, names = _codes(trials, "subject")
    run = subject  # the rows of one session of one subject
    if "session" in trials:
        session, sessions = _codes(trials, "session")
        run = pd.factorize(subject * len(sessions) + session)[0]
    order = np.lexsort((run, subject)) if np.count_nonzero(run) else np.arange(len(trials))
    if "trial" in trials:
        order = _by_trial(trials, order, run, strict)
    if len(names) == 1:
        return {names[0]: order}
    edges = np.searchsorted(subject[order], np.arange(1, len(names)))
    return dict(zip(names, np.split(order, edges), strict=True))


def in_order(trials: pd.DataFrame) -> pd.DataFrame:
    """The table with each subject's rows together and in the order in which they happened."""
    rows = subject_rows(trials, strict=COUNTED not in trials)
    return trials.iloc[np.concatenate(list(rows.values()))]


def by_session_names(trials: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """One subject's rows, with the sessions by date or number if their names allow one order."""
    codes, names = _codes(trials.iloc[rows], "session")
    orders = session_orders(spelt := tuple(map(text, names)))
    if len(orders) != 1:
        return rows
    return rows[np.argsort(np.array([*map(orders[0].index, spelt)])[codes], kind="stable")]


def natural(name: object) -> list[tuple[int, str]]:
    """A sort key under which run-2 comes before run-10."""
    parts = re.findall(r"([0-9]{1,30})|([^0-9]+)", str(name))
    return [(int(digits), "") if digits else (-1, word.casefold()) for digits, word in parts]


@lru_cache(maxsize=64)  # most subjects have the same sessions
def session_orders(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The orders that sessions' names allow, by date or by number.

    There is none for names in words, and there may be two for dates such as 01/02/2024.
    """
    for forms in _DATE_FORMS:
        readings = [{name: _date(name, form) for name in names} for form in forms]
        orders = {
            tuple(sorted(names, key=lambda name: (dates[name], natural(name))))
            for dates in readings
            if all(dates.values())
        }
        if orders:
            return sorted(orders)
    if len({re.sub(r"\d+", "0", name.casefold()) for name in names}) > 1:
        return []
    decimals = all(re.fullmatch(r"-?\d+\.\d+", name) for name in names)
    return [tuple(sorted(names, key=float if decimals else natural))]


def _date(name: str, form: str) -> date | None:
    """The date in a name, if its fields come in this order."""
    for digits, gap in ((r"\d\d?", r"[-_./, ]{0,2}" if "b" in form else "[-_./ ]"), (r"\d\d", "")):
        fields = (_FIELDS.get(field, f"(?P<{field}>{digits})") for field in form)
        if found := re.search(rf"(?<![\d:]){gap.join(fields)}(?!\d)", name.casefold()):
            month = _MONTHS.index(found["b"]) + 1 if "b" in form else int(found["m"])
            with suppress(ValueError):
                return date(int(found["y"]) + 2000 * ("y" in form), month, int(found["d"]))
    return None


def _codes(trials: pd.DataFrame, column: str) -> tuple[np.ndarray, list[Hashable]]:
    """Codes in order of first appearance. The number 7 and the text "7" are one name."""
    if column not in trials:
        return np.zeros(len(trials), np.intp), [ONLY_SUBJECT]
    codes, values = pd.factorize(trials[column])
    refuse(trials, codes < 0, column, f"names no {column}, but each row needs one")
    found: dict[str, tuple[int, Hashable]] = {}
    merged = [found.setdefault(text(name), (len(found), name))[0] for name in values.tolist()]
    return np.array(merged, np.intp)[codes], [name for _, name in found.values()]


def _by_trial(trials: pd.DataFrame, order: np.ndarray, run: np.ndarray, strict: bool) -> np.ndarray:
    trial = numbers(trials, "trial", missing=True)
    numbered = order[~np.isnan(trial[order])]
    earlier, later = numbered[:-1], numbered[1:]
    backwards = (trial[later] < trial[earlier]) & (run[later] == run[earlier])
    if not backwards.any():
        return order
    block = np.cumsum(np.diff(run[order], prepend=-1) != 0)
    ranks = np.lexsort((trial[order], block))
    if strict:
        refuse(trials, np.isnan(trial), "trial", "has no place among rows that are out of order")
        # A number may repeat on adjacent rows (frames, or two reports), but not come round again.
        again = (np.diff(trial[order][ranks]) == 0) & (np.diff(block) == 0) & (np.diff(ranks) != 1)
        repeated = np.zeros(len(trials), bool)
        repeated[order[ranks][1:][again]] = True
        problem = (
            "comes a second time for this subject, so the order is in doubt. If the numbers "
            "restart with each block or day, name that column with --column session=THEIRS"
        )
        refuse(trials, repeated, "trial", problem)
    return order[ranks]

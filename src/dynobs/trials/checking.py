"""Checks of a whole table, which are the same for a file and for a DataFrame.

They guard against the faults that leave every cell valid: several people taken for one, trials
whose order is in doubt, counts taken for single trials, and one level with two spellings.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.trials import names
from dynobs.trials.columns import present, refuse, require, text
from dynobs.trials.distinct import distinct_rows
from dynobs.trials.names import LABELS, MEASURES, OURS, STIMULI, key, named_like
from dynobs.trials.order import ONLY_SUBJECT

_SHORT_WORDS = {"no", "on", "up", "hi", "lo", "go"}


class Accepted(pd.DataFrame):
    """A table that has been fitted, which `checked_table` passes as it is.

    A stored fit must still predict if a later release would refuse its table. Any copy or part
    of this table is a plain DataFrame again.
    """


def checked_table(trials: pd.DataFrame) -> pd.DataFrame:
    """The table as the reader would give it, with the same rows in the same places.

    Columns such as `participant` or `Trial` are copied to our names. A table that may hold several
    people as one, or whose trial numbers repeat, is refused.
    """
    if isinstance(trials, Accepted):
        return trials
    require(trials, [], "A table")
    theirs = [name for name in trials.columns.tolist() if name not in OURS]
    if alike := names.known_among(theirs, OURS):
        trials = _with_our_names(trials, [name for name in alike if trials[name].notna().any()])
    if theirs:
        _refuse_hidden_subjects(trials, theirs)
    if "trial" in trials:
        refuse_repeats(trials, "trial")
    elif theirs and (counter := trial_counter(trials)):
        trials = trials.assign(trial=trials[counter])
    return trials


def _with_our_names(trials: pd.DataFrame, theirs: list[str]) -> pd.DataFrame:
    for ours in OURS:
        if ours not in trials and (found := names.stands_for(ours, theirs)):
            trials = trials.assign(**{ours: trials[found]})
    return trials


def _codes(cells: pd.Series) -> np.ndarray:
    """A number for each distinct cell, even where cells hold lists."""
    return pd.factorize(cells.astype(str) if cells.dtype == object else cells)[0]


def _refuse_hidden_subjects(trials: pd.DataFrame, theirs: list[str]) -> None:
    """Refuse a table of one subject in which another column may tell several people apart."""
    patterns = [*names.SUBJECT_NAMES, key(names.FILE_PART)]
    patterns += [names.PERHAPS_SUBJECT] * ("subject" not in trials)
    suspects = named_like("|".join(patterns), theirs)
    if suspects and "subject" in trials:
        subjects = trials["subject"].unique()
        suspects *= len(subjects) == 1 and text(subjects[0]) != ONLY_SUBJECT
    for name in suspects:
        stimuli = trials[present(trials, STIMULI)]
        codes = _codes(trials[name])
        count = codes.max() + 1
        if not 1 < count <= len(trials) / 5:  # with fewer rows to a value, it numbers the trials
            continue
        if stimuli.size and stimuli.groupby(codes).nunique().max(axis=None) <= 1:
            continue  # it names the stimulus
        if not stimuli.size and np.count_nonzero(np.diff(codes)) > 5 * count:
            continue  # it changes from trial to trial, so it may name a stimulus
        raise InputError(
            f"The column {name!r} has {count:,} values, which may be different people. If they "
            f"are, pass --column 'subject={name}'. If all rows are from one person, pass --column "
            f"subject= (in Python, rename the column, or set subject to {ONLY_SUBJECT!r})."
        )


def trial_counter(trials: pd.DataFrame) -> str | None:
    """The column, such as `trial_index`, that numbers the trials in the order of the rows."""
    for name in named_like(names.TRIAL_COUNTER, trials.columns.tolist()):
        if not pd.api.types.is_numeric_dtype(trials[name]) or trials[name].isna().any():
            continue
        if _repeats(trials, name).any():
            # A counter that restarts with each block is harmless. With each person, it is not.
            if _may_be_people(trials, _telling_apart(trials, name)):
                refuse_repeats(trials, name)
            continue
        labels = [trials[label].to_numpy() for label in present(trials, LABELS)]
        counter = trials[name].astype(float)
        steps = (counter.groupby(labels) if labels else counter).diff()
        problem = (
            f"is lower than the number before it. If it gives the order of the trials, pass "
            f"--column 'trial={name}'. If the rows are in order, pass --column trial= (in Python, "
            "rename the column or drop it)"
        )
        refuse(trials, (steps < 0).to_numpy(), name, problem)
        return name
    return None


def _may_be_people(trials: pd.DataFrame, parts: list[str]) -> bool:
    """Whether a counter may restart with each person, given the columns with which it does."""
    if parts and named_like(names.SESSION_PART, parts) == parts:
        return False
    # Experiment programs write 0 when nobody types a subject's number.
    return "subject" not in trials or {*map(text, trials["subject"].unique())} == {"0"}


def _repeats(trials: pd.DataFrame, counter: str, by: Iterable[str] | None = None) -> np.ndarray:
    """The rows that repeat a trial. It may have frames, and one answer of each kind of report."""
    columns = [*present(trials, [*(LABELS if by is None else by), "report"]), counter]
    answer = present(trials, ["response", "stimulus", "auditory"])[:1]
    repeated = ~np.logical_or.reduce([pd.isna(trials[name].array) for name in (counter, *answer)])
    counted = np.flatnonzero(repeated)
    keys = (pd.factorize(trials[name].array)[0][counted] for name in reversed(columns))
    repeated[counted[distinct_rows(keys, len(counted))[1]]] = False
    return repeated


def refuse_repeats(trials: pd.DataFrame, counter: str) -> None:
    """Refuse a trial number that comes twice, and name the columns that would settle it."""
    repeated = _repeats(trials, counter)
    if not repeated.any():
        return
    parts = _telling_apart(trials, counter)
    theirs = ",".join(map(str, parts)) or "THEIRS"
    flag = f"--column 'session={theirs}'" if parts else "--restarts"
    named = f"--column 'trial={counter}' " * (counter != "trial")
    advice = f"If the numbers restart with each block or day, pass {named}{flag}. "
    if _may_be_people(trials, parts):
        advice += f"If they restart with each person, pass --column 'subject={theirs}'. "
    problem = (
        f"comes a second time for this subject, so the order is in doubt. {advice}If the rows are "
        "one person's and in order, pass --column trial= (in Python, add or drop that column)"
    )
    refuse(trials, repeated, counter, problem)


def _telling_apart(trials: pd.DataFrame, counter: str) -> list[str]:
    """The fewest columns that, as the session, would leave no trial number repeated."""
    others = [name for name in trials.columns if name not in ("subject", counter, *MEASURES)]
    changes = {name: np.count_nonzero(np.diff(_codes(trials[name]))) for name in others}
    likely = named_like(names.SESSION_PART, others)
    steady = [name for name in others if name in likely or changes[name] <= len(trials) / 5]
    ranked = sorted(filter(changes.get, steady), key=lambda n: (n not in likely, changes[n]))[:6]
    coded = trials.copy(deep=False)
    for name in ranked:
        coded[name] = _codes(trials[name])
    for parts in (each for size in (1, 2, 3) for each in combinations(ranked, size)):
        if not _repeats(coded, counter, ["subject", *parts]).any():
            return list(parts)
    return []


def refuse_counts(trials: pd.DataFrame) -> None:
    """Refuse a table with a row for each stimulus and response, and the count of such trials."""
    for name in named_like("ntrials?|counts?|n", trials.columns) * ("trial" not in trials):
        if not pd.api.types.is_numeric_dtype(trials[name]) or trials[name].nunique() < 2:
            continue
        rows = trials[present(trials, (*LABELS, *MEASURES))]
        conditions = rows.drop(columns="response")
        if conditions.size and conditions.duplicated().mean() > 0.1 and not rows.duplicated().any():
            raise InputError(
                f"Each row seems to stand for as many trials as the column {name!r} says. Pass "
                f"--counts '{name}' (in Python, weights=), or remove that column."
            )


def merge_spellings(trials: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """The table with one spelling for each level of these columns.

    "High" and "high " become whichever is commoner in the whole table. Case still tells short
    codes apart, such as the conditions "Av" and "aV" or the genotypes "AaBb" and "aabb". The names
    of subjects and sessions are left as they are.
    """
    for column in () if isinstance(trials, Accepted) else columns:
        if column in LABELS or (cells := trials[column]).dtype.kind != "O":
            continue
        spellings: dict[str, list[str]] = defaultdict(list)
        for value in _distinct_cells(cells):
            if isinstance(value, str):
                spellings[_level(value)].append(value)
        if rivals := [each for each in spellings.values() if len(each) > 1]:
            trials = trials.copy(deep=False)
            trials[column] = _respelt(cells, rivals)
    return trials


def _distinct_cells(cells: pd.Series) -> Iterable[object]:
    if cells.dtype == object:  # it may hold lists, which have no hash
        return {cell for cell in cells.to_numpy() if isinstance(cell, str)}
    return cells.cat.categories if cells.dtype.name == "category" else cells.array.unique()


def _respelt(cells: pd.Series, rivals: list[list[str]]) -> pd.Series:
    """The cells, with each list of spellings replaced by the commonest in it."""
    counts = cells.value_counts()
    changes = {
        value: min(spellings, key=lambda each: (-counts[each], len(each), each))
        for spellings in rivals
        for value in spellings
    }
    merged = cells.astype(object).replace(changes).astype(cells.dtype)
    return merged.cat.remove_unused_categories() if cells.dtype == "category" else merged


@lru_cache(maxsize=1024)
def _level(spelling: str) -> str:
    spaced = " ".join(spelling.split())
    letters = "".join(filter(str.isalpha, spaced.casefold()))
    is_code = len(letters) < 3 or re.fullmatch(r"((.)\2)+", letters)
    return spaced if is_code and letters not in _SHORT_WORDS else spaced.casefold()

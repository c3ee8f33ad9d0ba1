"""Whose each row is, which session it is in, and the order of the rows."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynobs.errors import InputError
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.trials import ONLY_SUBJECT, numbers, require, subject_rows
from dynobs.trials.checking import refuse_repeats
from dynobs.trials.columns import present
from dynobs.trials.names import FILE_PART, LABELS, MEASURES, TRIAL_COUNTER, named_like
from dynobs.trials.order import natural, session_orders
from dynobs.wording import some

_SESSION = re.compile(r"(?<![a-z])(?:session|sess?|run|day|block|part|visit)[-_ ]?\d+", re.I)
_SUBJECT = re.compile(r"(?<![a-z])(?:subject|subj?|participant|pp?|s|vp)[-_ ]?\d+", re.I)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name without its ending, and with its folders if the names alone repeat."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems) and not any(map(_SESSION.fullmatch, stems)):
        return stems
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(root).with_suffix("").as_posix() for path in whole]


def label(tables: Sequence[Table], options: ReadOptions) -> None:
    """Add `subject` and `session` where the files give them and the columns do not."""
    paths = [table.path for table in tables]
    _refuse_twins(paths)
    found: list[dict[str, str]] = [{}] * len(tables)
    unnamed = not any("subject" in table.columns for table in tables)
    if options.name:
        found, unnamed = [_by_pattern(path, options.name) for path in paths], False
    elif all(_entities(path).get("sub") for path in paths):
        found, unnamed = _by_bids(paths), False
    elif len(tables) > 1 and unnamed:
        found = _by_habit(paths)
    for table, labels in zip(tables, found, strict=True):
        for column, value in labels.items():
            if options.name or (column not in table.columns and column not in options.columns):
                if column == "session" and options.columns.get(column):  # a file's blocks
                    own = table.columns[column].cast(pa.string())
                    table.columns[column] = pc.binary_join_element_wise(value, own, "_")
                    continue
                table.set_constant(column, value)
                table.columns, table.theirs[column] = {column: None} | table.columns, ""
                table.notes.append(f"Took the {column} from the file's name.")
        if FILE_PART in table.columns:
            _label_parts(table, unnamed and (len(tables) == 1 or table.path.suffix != ".mat"))


def _label_parts(table: Table, unnamed: bool) -> None:
    """Make a file's parts its subjects. Parts that are in doubt stay, for a fit to ask about."""
    parts, subject = table.columns.pop(FILE_PART).cast(pa.string()), table.columns.get("subject")
    if not 1 < len(parts.unique()) <= len(table) / 2:
        return
    for name in named_like(f"trial|{TRIAL_COUNTER}", table.columns):
        numbers = pd.to_numeric(table.columns[name].to_pandas(), errors="coerce").dropna()
        if len(numbers) and (np.diff(numbers) >= 0).all():
            return  # one person's trials, whose numbers run on
    if unnamed and table.holds_people and "session" not in table.columns:
        names = parts if subject is None else pc.binary_join_element_wise(subject, parts, "/")
        table.columns = {"subject": None} | table.columns | {"subject": names}
        table.notes.append(
            "Took each part of the file as a subject. If they are one person's blocks, pass "
            "--column subject=."
        )
    elif subject is None or subject.cast(pa.string()).unique().to_pylist() == ["0"]:
        table.columns[FILE_PART] = parts


def _refuse_shared(paths: Sequence[Path], subject: str) -> None:
    """Refuse files that hold the same subject, but whose names suggest different people."""
    names = {_SESSION.sub("", name) for name in _short_names(paths)}
    marks = {int(re.sub(r"\D", "", found[0])) for name in names if (found := _SUBJECT.search(name))}
    if len(marks) > 1 or (subject == "0" and len(names) > 1):
        raise InputError(
            f"{some(paths, 2)} all hold the subject {subject!r}, but may be different people. If "
            "each file is one person, pass --name '{subject}'; if one session, --name '{session}'."
        )


def _refuse_twins(paths: Sequence[Path]) -> None:
    seen: dict[Path, Path] = {}
    for path in paths:
        if (twin := seen.setdefault(path.with_suffix(""), path)) != path:
            raise InputError(
                f"{twin} and {path} look like the same trials in two formats. "
                f"Choose one with a glob, such as '{path.parent / ('*' + twin.suffix)}'."
            )


def _by_pattern(path: Path, pattern: str) -> dict[str, str]:
    """Match `{subject}`, `{session}` and `*` against the end of the path."""
    parts = re.split(r"(\{\w*\}|\*)", pattern)
    fields = [part[1:-1] for part in parts[1::2] if part != "*"]
    if not fields or len(set(fields)) < len(fields) or set(fields) - set(LABELS) or len(parts) > 13:
        raise InputError(
            f"--name takes {{subject}}, {{session}} or both, and a few *, not {pattern!r}."
        )
    pieces = {"*": "[^/]*?"} | {f"{{{name}}}": f"(?P<{name}>[^/]+?)" for name in LABELS}
    expression = "".join(pieces.get(part, re.escape(part)) for part in parts)
    tail = "/".join(path.absolute().parts[-pattern.count("/") - 1 :])
    for name in (tail.removesuffix(path.suffix), tail):
        if match := re.fullmatch(expression, name):
            return match.groupdict()
    raise InputError(f"The name of {path} does not fit --name {pattern!r}.")


def _entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([^_]+)", path.stem))


def _by_bids(paths: Sequence[Path]) -> list[dict[str, str]]:
    entities = [_entities(path) for path in paths]
    if len(tasks := sorted({each["task"] for each in entities if "task" in each})) > 1:
        raise InputError(
            f"The files are of several tasks ({some(tasks)}). Choose one with a glob such as "
            f"'**/*task-{tasks[0]}_*.tsv', or pool them with --name 'sub-{{subject}}_{{session}}'."
        )
    found = [{"subject": each["sub"]} for each in entities]
    if used := [name for name in ("ses", "run") if any(name in each for each in entities)]:
        for labels, each in zip(found, entities, strict=True):
            parts = [f"{name}-" * (len(used) > 1) + each.get(name, "1") for name in used]
            labels["session"] = "_".join(parts)
    return found


def _by_habit(paths: Sequence[Path]) -> list[dict[str, str]]:
    """A part such as `day2` is the session, and the rest of the name is the subject."""
    names = _short_names(paths)
    sessions = ["_".join(_SESSION.findall(name)) for name in names]
    if not all(sessions):
        _refuse_doubt(names)
        return [{"subject": name} for name in names]
    subjects = [re.sub(r"([-_ /])[-_ /]+", r"\1", _SESSION.sub("", name)) for name in names]
    subjects = [name.strip("-_ /") or ONLY_SUBJECT for name in subjects]
    _refuse_doubt(list(dict.fromkeys(subjects)))
    return [{"session": b, "subject": a} for a, b in zip(subjects, sessions, strict=True)]


def _refuse_doubt(names: Sequence[str]) -> None:
    """Refuse names such as s1_pre and s1_post, which may be one person or two."""
    words = [re.split(r"[-_ /.]+", name) for name in names]
    varying = (each for each in zip(*words, strict=False) if len(set(each)) > 1)
    first = next(varying, [""] * len(names))
    marked = [match[0] if (match := _SUBJECT.search(name)) else name for name in names]
    for parts in (first, marked):
        seen: dict[str, str] = {}
        for part, name in zip(parts, names, strict=True):
            if seen.setdefault(part, name) != name:
                raise InputError(
                    f"The files have no subject column, and {seen[part]!r} and {name!r} may be "
                    "one person or two. Say how the names are built, as in --name "
                    "'{subject}_{session}', or pass --name '{subject}' if each is one person."
                )


def part_files(
    trials: pd.DataFrame, file: np.ndarray, paths: Sequence[Path], listed: bool
) -> list[str]:
    """Make each of a subject's files a session, unless trial numbers already join them."""
    labels = present(trials, LABELS)
    pieces = trials[labels].assign(file=file).drop_duplicates()
    shared = pieces[pieces.duplicated(labels, keep=False)] if labels else pieces
    if len(shared) < 2:
        return []
    if "trial" in trials:
        numbered = present(trials, [*LABELS, "trial", "report"])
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
    for subject, own in shared.groupby("subject") if labels and not listed else ():
        if subject != ONLY_SUBJECT:
            _refuse_shared([paths[each] for each in own["file"]], str(subject))
    names = pd.Series(_short_names(paths)).take(file).set_axis(trials.index)
    trials.insert(len(labels), "session", names)
    return ["A subject has several files, so each file is a session."]


def part_at_restarts(trials: pd.DataFrame) -> None:
    """Start a session wherever a subject's trial number falls."""
    require(trials, ["trial"], "--restarts")
    by = [trials.get(name, np.zeros(len(trials))) for name in LABELS]
    trial = pd.Series(numbers(trials, "trial", missing=True)).groupby(by).ffill()
    count = ((trial.groupby(by).diff() < 0).groupby(by, dropna=False).cumsum() + 1).astype(str)
    trials["session"] = trials["session"] + "_" + count if "session" in trials else count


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
    labels = trials[present(trials, LABELS)]
    if labels.columns.empty or labels.isna().any(axis=None):
        return None
    new = file[1:] != file[:-1]
    for _, names in labels.items():
        new |= np.asarray(names.array[1:] != names.array[:-1])
    rising = "trial" not in trials or np.diff(numbers(trials, "trial", missing=True)) > 0
    if not (new | rising).all():
        return None
    starts = np.append(0, np.flatnonzero(new) + 1)
    return None if labels.iloc[starts].duplicated().any() else starts


def _sorted(trials: pd.DataFrame, file: np.ndarray, listed: Sequence[str]) -> np.ndarray:
    if "trial" in trials:
        refuse_repeats(trials, "trial")
    # Two reports on one trial share its number, and a shuffle parts them.
    paired = "report" in trials and "trial" in trials and bool(trials["trial"].notna().all())
    subjects = subject_rows(trials, strict="trial" in trials and not paired)
    names = list(subjects)
    if any(np.ptp(rows) >= len(rows) for rows in subjects.values()):
        names.sort(key=lambda name: (natural(name), str(name)))  # mixed rows give no order
    parts = [subjects[name] for name in names]
    if "session" in trials:
        codes, sessions = pd.factorize(trials["session"])
        known = sessions.tolist()
        parts = [part for rows in parts for part in _sessions(rows, codes, known, file, listed)]
    return np.concatenate(parts)


def _sessions(
    rows: np.ndarray, codes: np.ndarray, known: list[str], file: np.ndarray, listed: Sequence[str]
) -> list[np.ndarray]:
    """One subject's rows, by session: as listed, by date or number, or as one file has them."""
    own = codes[rows]
    edges = [0, *((own[1:] != own[:-1]).nonzero()[0] + 1), len(rows)]
    parts = [rows[start:end] for start, end in pairwise(edges)]
    named = {known[codes[part[0]]]: part for part in parts}
    if len(named) == 1:
        return parts
    if listed:
        return [named[n] for n in sorted(named, key=lambda n: (_rank(n, listed), natural(n)))]
    orders = session_orders(tuple(named))
    if len(orders) == 1:
        return [named[name] for name in orders[0]]
    in_turn = all(a.max() < b.min() for a, b in pairwise(parts)) and np.ptp(file[rows]) == 0
    if not in_turn or (orders and tuple(named) not in orders):
        raise InputError(
            f"Neither the names nor the rows give the order of the sessions {some(named)}. "
            "List them, or a word from each, from first to last: --sessions FIRST,SECOND. "
            "If each file is another person, pass --name '{subject}'."
        )
    return parts


def _rank(name: str, listed: Sequence[str]) -> int:
    if name in listed:
        return listed.index(name)
    for rank, word in enumerate(listed):
        if re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name):
            return rank
    raise InputError(f"--sessions {','.join(listed)} does not place the session {name!r}.")


def _refuse_copies(trials: pd.DataFrame, file: np.ndarray, paths: Sequence[Path]) -> None:
    compared = present(trials, ["subject", *MEASURES])
    hashes = pd.util.hash_pandas_object(trials[compared], index=False)
    seen: dict[bytes, int] = {}
    for (index, *_), rows in hashes.groupby([file, *trials.filter(["subject"]).T.to_numpy()]):
        if (first := seen.setdefault(rows.to_numpy().tobytes(), index)) != index:
            raise InputError(f"{paths[index]} repeats the trials of {paths[first]}. Leave one out.")

"""Subjects and sessions from the names of files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from dynobs.errors import InputError
from dynobs.reading.headers import LABELS, set_aside
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.wording import some

_SESSION = re.compile(r"(?<![a-z])(?:session|sess?|run|day|block|part|visit)[-_ ]?\d+", re.I)
_SUBJECT = re.compile(r"(?<![a-z])(?:subject|subj?|participant|pp?|s|vp)[-_ ]?\d+", re.I)
_ADVICE = (
    "Say how the names are built, as in --name '{subject}_{session}', "
    "or pass --name '{subject}' if each file is one person."
)


def short_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name without its ending, and with its folders if the names alone repeat."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems) and not any(map(_SESSION.fullmatch, stems)):
        return stems
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(root).with_suffix("").as_posix() for path in whole]


def label(tables: Sequence[Table], options: ReadOptions) -> None:
    """Add `subject` and `session` where the files' names give them and the columns do not."""
    paths = [table.path for table in tables]
    _refuse_twins(paths)
    if options.name:
        found = [_by_pattern(path, options.name) for path in paths]
    elif all(_entities(path).get("sub") for path in paths):
        found = _by_bids(paths)
    elif len(tables) > 1 and not any("subject" in table.columns for table in tables):
        found = _by_habit(paths)
    else:
        return
    for table, labels in zip(tables, found, strict=True):
        for column, value in labels.items():
            if options.name or (column not in table.columns and column not in options.columns):
                _add(table, column, value)


def _add(table: Table, column: str, value: str) -> None:
    if column in table.columns:
        table.columns[set_aside(column, table.columns)] = table.columns.pop(column)
    table.columns = {column: pa.repeat(value, len(table))} | table.columns
    table.notes.append(f"Took the {column} from the file's name.")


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
    match = re.fullmatch(expression, tail.removesuffix(path.suffix)) or re.fullmatch(
        expression, tail
    )
    if not match:
        raise InputError(f"The name of {path} does not fit --name {pattern!r}.")
    return match.groupdict()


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
    names = short_names(paths)
    sessions = ["_".join(_SESSION.findall(name)) for name in names]
    if not all(sessions):
        _refuse_doubt(names)
        return [{"subject": name} for name in names]
    subjects = [re.sub(r"([-_ /])[-_ /]+", r"\1", _SESSION.sub("", name)) for name in names]
    subjects = [name.strip("-_ /") or "all" for name in subjects]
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
                    f"one person or two. {_ADVICE}"
                )

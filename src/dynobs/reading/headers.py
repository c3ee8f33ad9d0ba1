"""Which row holds the column names, and which of the file's columns are ours."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from dynobs.errors import InputError
from dynobs.reading.options import ReadOptions
from dynobs.reading.table import Table
from dynobs.trials.names import TRIAL_COUNTER, named_like
from dynobs.wording import some

LABELS = ("subject", "session")
MEASURES = (
    *("response", "auditory", "visual", "visual_sd", "n_dots", "visual_level", "report"),
    *("stimulus", "context", "contrast", "cue", "category", "category_mean", "category_sd"),
)
OURS = (*LABELS, "trial", "time", *MEASURES)
DOTS = ("visual", "visual_sd", "n_dots")
# Were these passed over, several people would be fitted as one.
SUBJECT_ALIASES = frozenset(
    stem + ending
    for stem in ("subject", "subj", "sub", "participant", "observer")
    for ending in ("", "id", "nr", "no", "num", "number", "name", "code", "idx")
)
HEAD = 200  # rows that are searched for the column names

_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?|", re.IGNORECASE)


def key(name: str) -> str:
    """A name without its case and spacing: `Visual SD` is `visual_sd`."""
    return re.sub(r"[\s_-]+|#\d+$", "", name.casefold())


def expected(options: ReadOptions) -> frozenset[str]:
    """The keys of the names that a table of trials is likely to have."""
    names = [*OURS, *options.columns.values(), *options.where, *options.where_not, *options.map]
    return SUBJECT_ALIASES | {key(name) for name in names if name}


def likeliest_header(rows: Sequence[Sequence[str]], known: frozenset[str]) -> tuple[int, int]:
    """The score and index of the first row with the most distinct words and known names."""
    best = (0, 0)
    widest = max(map(len, rows), default=0)
    for index, row in enumerate(rows):
        cells = [cell.strip(' "') for cell in row if cell.strip()]
        words = {key(cell) for cell in cells if not _NUMBER.fullmatch(cell)}
        hits = len(words & known)
        if (hits or 2 * len(words) > len(cells)) and len(words) + 2 * hits > best[0]:
            best = (len(words) + 2 * hits, index)
            if hits > 1 and len(words) == widest:
                break
    return best


def no_header(path: Path) -> InputError:
    return InputError(
        f"{path} has no row of column names. Name its line with --header N, or pass "
        "--header 0 to call the columns column_1, column_2 and so on."
    )


def find(table: Table, name: str, flag: str) -> str:
    """The column that an option names, by our name or by the file's."""
    if name in table.columns:
        return name
    spelt = [ours for ours, theirs in table.theirs.items() if theirs == name]
    fits = spelt[:1] or [
        each for each in table.columns if key(name) in (key(each), key(table.theirs.get(each, "")))
    ]
    if len(fits) > 1:
        raise InputError(f"{table.path}: {flag} fits the columns {some(fits)}. Spell one exactly.")
    if not fits:
        close = get_close_matches(name, table.columns, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(
            f"{table.path} has no column {name!r} for {flag}.{hint} "
            f"It has: {some(table.columns, 40)}."
        )
    return fits[0]


def holds_trials(table: Table, options: ReadOptions) -> bool:
    """Whether any column is a stimulus or a response, which a list of participants lacks."""
    names = {key(options.columns.get(name, name)) for name in MEASURES}
    return bool(len(table)) and any(key(name) in names for name in table.columns)


def rename(table: Table, options: ReadOptions) -> None:
    """Give columns our names. One that is mapped or derived wins over one that has the name."""
    sources = {
        ours: find(table, theirs, f"--column {ours}={theirs}")
        for ours, theirs in options.columns.items()
        if theirs
    }
    claimed = {*options.columns, *options.average, *(DOTS if options.dots else ())}
    free = {name: key(name) for name in table.columns if name not in sources.values()}
    for ours in (name for name in OURS if name not in claimed):
        if fits := _fitting(table, ours, free):
            sources[ours] = fits
    targets: dict[str, list[str]] = {}
    for ours, theirs in sources.items():
        targets.setdefault(theirs, []).append(ours)
    # A column that the user does without must not be found later under a like name.
    unwanted = {key(name) for name in claimed}
    counters = named_like(TRIAL_COUNTER, free) if options.columns.get("trial") == "" else []
    for name in (name for name in free if free[name] in unwanted or name in counters):
        targets[name] = [set_aside(name, [*table.columns, name])]
        table.notes.append(f"The file's own column {name!r} is kept as {targets[name][0]!r}.")
    table.theirs = {new: old for old, names in targets.items() for new in names}
    table.columns = {
        new: cells for old, cells in table.columns.items() for new in targets.get(old, [old])
    }
    if options.columns.get("subject") == "":
        table.fill({"subject": ["all"] * len(table)})


def set_aside(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_original"
    return name


def _fitting(table: Table, ours: str, free: dict[str, str]) -> str | None:
    wanted = key(ours)
    fits = [name for name, its_key in free.items() if its_key == wanted]
    if not fits and ours == "subject":
        fits = [name for name, its_key in free.items() if its_key in SUBJECT_ALIASES]
        table.notes += [f"Took the subject from the column {name!r}." for name in fits]
    if len(fits) > 1:
        raise InputError(
            f"{table.path}: the columns {fits[0]!r} and {fits[1]!r} both fit {ours!r}. "
            f"Choose one, as in --column '{ours}={fits[1]}'."
        )
    return fits[0] if fits else None

"""The options that say how to read files, and the TOML file that can hold any command's options."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.values import as_list, pair, pairs, split
from dynobs.errors import InputError, unknown
from dynobs.wording import some

if TYPE_CHECKING:
    from dynobs.models import Model
    from dynobs.reading import Reading, ReadOptions

_NAMED = {"column": "columns", "average": "average", "constant": "constants", "report": "reports"}


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class Input:
    config: Path | None = None
    "A TOML file of options, such as an earlier run's run.toml. Flags override it."
    column: list[str] | None = None
    "OURS=THEIRS: your name for one of our columns, or several, as in session=day,block."
    where: list[str] | None = None
    "COLUMN=VALUE[,VALUE] keeps rows; COLUMN!=VALUE drops them."
    map: list[str] | None = None
    "[COLUMN:]THEIRS=OURS,...: translate responses (f=0,j=1) or another column."
    miss: list[str] | None = None
    "Responses that mean no response."
    zero: float | None = None
    "The stimulus value that counts as zero. Reported places and --buttons move with it."
    dots: str | None = None
    "The column or columns (dot_*) of the dots' raw positions."
    average: list[str] | None = None
    "OURS=THEIRS: one of our columns as the mean of yours."
    constant: list[str] | None = None
    "COLUMN=VALUE: a column with one value. COLUMN[OTHER=VALUE], here or in --map, picks rows."
    absent: list[str] | None = None
    "COLUMN=CODE: the code that means that this cue was absent."
    report: list[str] | None = None
    "KIND=THEIRS: the column of each response in a row (auditory, visual or unity)."
    side: str | None = None
    "The column that gives an unsigned stimulus its side."
    correct: str | None = None
    "The column that says whether the response was correct, in place of the response."
    counts: str | None = None
    "POSITIVE,ALL: the columns of counts for each level; or ALL alone, beside a response."
    proportions: str | None = None
    "SHARE,ALL: the columns of the share of positive responses, and of the count of trials."
    name: str | None = None
    "A pattern for file names, such as {subject}_day{session}."
    sessions: str | None = None
    "The order of sessions that are named in words."
    restarts: bool = False
    "Start a new session wherever the trial number falls."
    table: list[str] | None = None
    "NAME[:COLUMN=VALUE,...]: a sheet, or a path inside a file. Repeat it to stack tables."
    header: int | None = None
    "The line that holds the column names."
    delimiter: str | None = None
    "The character between cells, or tab or space."
    decimal: str | None = None
    "The decimal mark."
    encoding: str | None = None
    "The text encoding."
    pad: bool = False
    "Short lines end in empty cells."

    def options(self) -> "ReadOptions":
        from dynobs.reading import ReadOptions

        values = {key: value for key, value in asdict(self).items() if key != "config"}
        for flag, option in _NAMED.items():
            values[option] = pairs(f"--{flag}", values.pop(flag), "OURS=THEIRS", empty=True)
        for key in ("sessions", "counts", "proportions"):
            values[key] = split(values[key], ",") if values[key] else ()
        values["miss"] = [value for each in self.miss or () for value in split(each, ",")]
        values |= {key: {} for key in ("where", "where_not", "absent", "table")}
        for flag, items in (("where", self.where), ("absent", self.absent)):
            for column, listed in (
                pair(f"--{flag}", each, "COLUMN=VALUE", True) for each in items or ()
            ):
                key = "where_not" if flag == "where" and column.endswith("!") else flag
                values[key].setdefault(column.removesuffix("!").strip(), []).extend(
                    split(listed, ",")
                )
        for name, listed in (_headed(each, "") for each in self.table or ()):
            constants = (
                pairs("--table", split(listed, ","), "NAME:COLUMN=VALUE,...") if name else {}
            )
            values["table"][name or listed] = constants
        entries: dict[str, list[str]] = {}
        for column, listed in (_headed(each, "response") for each in self.map or ()):
            entries.setdefault(column, []).extend(split(listed, ","))
        form = "[COLUMN:]THEIRS=OURS,..."
        values["map"] = {name: pairs("--map", each, form, True) for name, each in entries.items()}
        return ReadOptions(**values)


def _headed(item: str, default: str) -> tuple[str, str]:
    """The name before a colon, if there is one, and the items of the form A=B after it."""
    found = re.fullmatch(r"((?:[^=,:\[{(]|[\[{(][^\]})]*+[\]})])++):([^=].*=.*)", item)
    return (found[1].strip(), found[2]) if found else (default, item)


class Request:
    """The flags on top of the TOML file, and a record of both from which a run can be repeated."""

    def __init__(self, files: Sequence[str], given: Input) -> None:
        from dynobs.reading import ReadOptions

        self._stored = _load(given.config) if given.config else {}
        home = given.config.parent if given.config else Path()
        listed = _words(self._stored.pop("files", []))
        self.files = list(files) or [str(home / Path(each).expanduser()) for each in listed]
        values = ReadOptions.from_dict(self._stored.pop("read", {})).as_dict()
        for key, value in given.options().as_dict().items():
            by_column = isinstance(value, dict) and key != "table"
            values[key] = values.get(key, {}) | value if by_column else value
        self.options = ReadOptions(**values)
        self.record: dict[str, Any] = {}

    def fill(self, *groups: Any, strict: bool = True) -> list[Any]:
        """The groups of flags, with the file's values where no flag was given.

        A key that is in no group is refused, or only reported if `strict` is false.
        """
        known = {each.name: str(each.type) for group in groups for each in fields(group)}
        if unused := [key for key in self._stored if key not in known]:
            if strict:
                raise unknown("option in the TOML file", unused[0], ["files", "read", *known])
            console.say(f"This command does not take these from the TOML file: {some(unused)}.")
        stored = {k: _suited(k, value, known[k]) for k, value in self._stored.items() if k in known}
        filled = []
        for group in groups:
            taken = {key: value for key, value in stored.items() if getattr(group, key, 0) is None}
            if any(".py" in each for each in taken.get("model", ())):
                raise InputError("A TOML file never runs code: name your own model with --model.")
            filled.append(replace(group, **taken))
            self.record |= {
                k: value for k, value in asdict(filled[-1]).items() if value is not None
            }
        return filled

    def read(self) -> "Reading":
        from dynobs.reading import read

        if not self.files:
            raise InputError("Name the files or the folder of trials.")
        reading = read(self.files, self.options)
        for note in reading.notes:
            console.say(note)
        return reading

    def toml(self) -> bytes:
        import tomli_w

        files = [str(Path(each).expanduser().absolute()) for each in self.files]
        return tomli_w.dumps(
            {"files": files, **self.record, "read": self.options.as_dict()}
        ).encode()


def trials_and_models(
    source: Sequence[str], given: Input, models: Models
) -> tuple["Reading | None", list["Model"]]:
    """The user's files, or None if `source` names designs; and the models to simulate on them."""
    from dynobs.designs import DESIGNS

    if not source:
        raise InputError(f"Name a design ({', '.join(DESIGNS)}) or your files of trials.")
    if all(each in DESIGNS for each in source):
        if given != Input():
            raise InputError("The options for reading go with files, not with a named design.")
        return None, models.build()
    for each in source:
        if each.replace("-", "").isalnum() and each not in DESIGNS and not Path(each).exists():
            raise unknown("design or file", each, DESIGNS)
    request = Request(source, given)
    [models] = request.fill(models, strict=False)
    chosen = models.build(request.options.zero)
    return request.read(), chosen


def _load(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the options in {path}: {error}.") from None
    return {key.replace("-", "_"): value for key, value in stored.items()}


def _words(value: Any) -> list[str]:
    return [str(each) for each in as_list(value)]


def _suited(key: str, value: Any, kind: str) -> Any:
    """A TOML value as its flag would have given it. A table stands for NAME=VALUE items."""
    if "list[float]" in kind:
        return [_suited(key, each, "float") for each in as_list(value)]
    if "list" in kind and isinstance(value, dict):
        return [f"{name}={','.join(_words(each))}" for name, each in value.items()]
    if "list" in kind or "str" in kind:
        return _words(value) if "list" in kind else ",".join(_words(value))
    if not isinstance(value, int | float) or isinstance(value, bool) != ("bool" in kind):
        wanted = "true or false" if "bool" in kind else "a number"
        raise InputError(f"{key} in the TOML file must be {wanted}, not {value!r}.")
    return value

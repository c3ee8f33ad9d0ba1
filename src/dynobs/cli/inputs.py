"""The options that say how to read files, and the TOML file that can hold any command's options."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.errors import InputError, unknown

if TYPE_CHECKING:
    from dynobs.reading import Reading


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class Input:
    config: Path | None = None
    "A TOML file of options, such as an earlier run's run.toml. Flags override it."
    column: list[str] | None = None
    "OURS=THEIRS: your name for one of our columns."
    where: list[str] | None = None
    "COLUMN=VALUE[,VALUE] keeps rows; COLUMN!=VALUE drops them."
    map: list[str] | None = None
    "[COLUMN:]THEIRS=OURS,...: translate responses (f=0,j=1) or another column."
    miss: list[str] | None = None
    "Responses that mean no response."
    zero: float | None = None
    "The stimulus value that counts as zero."
    dots: str | None = None
    "The column or columns (dot_*) of the dots' raw positions."
    average: list[str] | None = None
    "OURS=THEIRS: one of our columns as the mean of yours."
    name: str | None = None
    "A pattern for file names, such as {subject}_day{session}."
    sessions: str | None = None
    "The order of sessions that are named in words."
    table: str | None = None
    "An Excel sheet, or a path inside a .mat or JSON file."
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


class Request:
    """The flags on top of the TOML file, and a record of both from which a run can be repeated."""

    def __init__(self, files: Sequence[str], given: Input) -> None:
        from dynobs.reading import ReadOptions
        from dynobs.reading.flags import options_from_flags

        self._stored = _load(given.config) if given.config else {}
        home = given.config.parent if given.config else Path()
        listed = _listed(self._stored.pop("files", []))
        self.files = list(files) or [str(home / Path(each).expanduser()) for each in listed]
        flags = {key: value for key, value in asdict(given).items() if key != "config"}
        stored = ReadOptions.from_dict(self._stored.pop("read", {}))
        self.options = stored.merged(options_from_flags(**flags))
        self.record: dict[str, Any] = {}

    def fill(self, *groups: Any) -> list[Any]:
        """The groups of flags, with the file's values where no flag was given."""
        known = {each.name: each for group in groups for each in fields(group)}
        for key, value in self._stored.items():
            if key not in known:
                raise unknown("option in the TOML file", key, ["files", "read", *known])
            self._stored[key] = _suited(key, value, str(known[key].type))
        filled = [
            replace(
                group, **{k: v for k, v in self._stored.items() if getattr(group, k, 0) is None}
            )
            for group in groups
        ]
        for group in filled:
            self.record |= {key: value for key, value in asdict(group).items() if value is not None}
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


def _load(path: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the options in {path}: {error}.") from None
    return {key.replace("-", "_"): value for key, value in stored.items()}


def _listed(value: Any) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def _suited(key: str, value: Any, kind: str) -> Any:
    """A TOML value as its flag would have given it. A table stands for NAME=VALUE items."""
    if "list" in kind and isinstance(value, dict):
        return [f"{name}={','.join(_listed(each))}" for name, each in value.items()]
    if "list" in kind or "str" in kind:
        return _listed(value) if "list" in kind else ",".join(_listed(value))
    if not isinstance(value, int | float) or isinstance(value, bool) != ("bool" in kind):
        wanted = "true or false" if "bool" in kind else "a number"
        raise InputError(f"{key} in the TOML file must be {wanted}, not {value!r}.")
    return value

"""Which files a path, folder or glob means."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dynobs.errors import InputError
from dynobs.reading.formats import FORMATS
from dynobs.reading.table import within
from dynobs.trials.order import natural
from dynobs.wording import some

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_BIDS = {"code", "derivatives", "phenotype", "sourcedata", "stimuli"}  # folders with no trials
_RESULTS = ("report.html", "parameters.csv", "scores.csv")
_DESCRIPTION = re.compile(
    r"(participants|dataset_description|readme|changes|licen[cs]e)\.\w+"
    r"|sub-.*_(scans|sessions|channels|electrodes)\.\w+"
    r"|(sub|task)-.*_(events|bold|eeg|meg|physio|t1w)\.json",
    re.IGNORECASE,
)


def find_files(paths: Paths) -> tuple[list[Path], list[str]]:
    """The files, each once, and notes on those that were passed over."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise InputError(f"Expected a path, a folder or a glob, not {type(paths).__name__}.")
    passed: list[Path] = []
    files: dict[object, Path] = {}
    notes = []
    for path in (path for each in given for path in _expand(each, passed)):
        status = path.stat()
        identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        if identity in files:
            notes.append(f"{path} was matched twice and is read once.")
        files.setdefault(identity, path)
        within("files", len(files), "The input")
    found = list(files.values())
    if len(found) > 1:
        passed += filter(_describes, found)
        found = [path for path in found if not _describes(path)]
    if not found:
        raise InputError(f"Found no file of trials ({', '.join(FORMATS)}) in {paths}.")
    if passed:
        notes.append(f"Passed over, as descriptions or results: {some(passed)}.")
    return found, notes


def _expand(given: object, passed: list[Path]) -> Iterator[Path]:
    if not isinstance(given, str | os.PathLike) or not str(given):
        raise InputError(f"Expected a path, a folder or a glob, not {given!r}.")
    path = Path(given).expanduser()
    if path.is_dir():
        yield from _entries(path.iterdir(), passed)
    elif path.is_file():
        yield path
    else:
        # Path.glob takes no absolute pattern.
        names = glob.glob(str(path), recursive=True)  # noqa: PTH207
        if not names:
            raise InputError(f"No file matches {str(given)!r}.")
        for match in map(Path, sorted(names, key=natural)):
            if match.is_dir() and "**" not in str(path):
                yield from _entries([match], passed)
            elif match.is_file() and (_readable(match) or match.suffix == path.suffix != ""):
                if "*" in str(path.parent) and _holds_results(match.parent):
                    passed.append(match)
                else:
                    yield match


def _entries(paths: Iterable[Path], passed: list[Path]) -> Iterator[Path]:
    shown = (path for path in paths if not path.name.startswith((".", "__MACOSX")))
    for path in sorted(shown, key=natural):
        if not path.is_dir():
            yield from filter(_readable, [path])
        elif _holds_results(path) or (path.name in _BIDS and any(path.parent.glob("sub-*"))):
            passed.append(path)
        elif not any(map(path.samefile, path.absolute().parents)):  # a link that leads back up
            yield from _entries(path.iterdir(), passed)


def _readable(path: Path) -> bool:
    return path.suffix.lower() in FORMATS and not path.name.startswith("~$")  # Excel's lock file


def _holds_results(folder: Path) -> bool:
    return sum((folder / name).exists() for name in _RESULTS) > 1


def _describes(path: Path) -> bool:
    """Whether a file is about the trials, as BIDS sidecars are, and holds none."""
    sidecar = path.suffix == ".json" and path.with_suffix(".tsv").exists()
    return sidecar or bool(_DESCRIPTION.fullmatch(path.name))

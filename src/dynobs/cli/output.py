"""Where a command's work runs, and how its results reach the folder."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from dynobs.cli import console
from dynobs.errors import InputError
from dynobs.files import write_whole

if TYPE_CHECKING:
    import pandas as pd

    from dynobs.inference.workers import Progress
    from dynobs.studies.folder import Folder
    from dynobs.studies.results import Results

SEED = 1  # by default a command repeats exactly, so that it can also resume


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running:
    out: Path | None = None
    "The folder for the results. By default, dynobs-COMMAND."
    overwrite: bool = False
    "Replace another run's results in that folder."
    jobs: int | None = None
    "Threads; by default one a core. The numbers do not depend on it."
    scheduler: str | None = None
    "The address of a Dask scheduler, to fit on a cluster."
    figures: str | None = None
    "Also save each figure, as png, svg or pdf."


@dataclass(frozen=True)
class Run:
    """A command at work. `folder.parts` is the store in which it can resume."""

    folder: "Folder"
    progress: "Progress"
    client: Any
    figures: str | None

    def publish(self, results: "Results", more: Mapping[str, bytes] | None = None) -> None:
        """Write every table, the report and any `more` files."""
        files = {f"{slug(name)}.csv": csv_bytes(table) for name, table in results.tables.items()}
        files["report.html"] = results.page.html().encode()
        if self.figures:
            for name, figure in results.figures.items():
                files[f"figures/{slug(name)}.{self.figures}"] = _image(figure, self.figures)
        self.folder.publish(files | dict(more or {}))

    def conclude(self, results: "Results") -> None:
        console.say(f"\n{results.verdict}\nThe report is {self.folder.path / 'report.html'}")


@contextmanager
def running(
    command: str,
    how: Running,
    options: Any,
    trials: "pd.DataFrame | None" = None,
    names: tuple[str, ...] = (),
) -> Iterator[Run]:
    """Claim the folder for a run whose numbers depend on `options` (JSON values) and `trials`."""
    from dynobs.inference import FitWarning
    from dynobs.inference.workers import thread_count
    from dynobs.studies.folder import claim
    from dynobs.version import identify

    thread_count(how.jobs)
    if how.figures not in (None, "png", "svg", "pdf"):
        raise InputError(f"--figures takes png, svg or pdf, not {how.figures!r}.")
    path, identity = how.out or Path(f"dynobs-{command}"), identify(command, options, trials)
    with ExitStack() as stack:
        folder = claim(path, identity, overwrite=how.overwrite, names=("report.html", *names))
        claimed = stack.enter_context(folder)
        client = stack.enter_context(_connect(how.scheduler)) if how.scheduler else None
        stack.enter_context(warnings.catch_warnings(action="ignore", category=FitWarning))
        yield Run(claimed, stack.enter_context(console.progress()), client, how.figures)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install dynobs with its dask extra.") from None
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def _image(figure: Any, kind: str) -> bytes:
    import io

    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=200)
    return buffer.getvalue()


def slug(name: str) -> str:
    """A name that is safe as a file's."""
    return re.sub(r"[^A-Za-z0-9_=]+", "-", name).strip("-=")[:80] or "unnamed"


def _as_text(cell: Any) -> Any:
    """A spreadsheet takes a cell that begins like a formula for one, unless a quote leads it."""
    risky = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def csv_bytes(table: "pd.DataFrame") -> bytes:
    safe = table.apply(lambda cells: cells if cells.dtype.kind in "biuf" else cells.map(_as_text))
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n").encode()


def check_new_csv(out: Path, overwrite: bool) -> None:
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists. Name a new file, or pass --overwrite to replace one.")
    if out.suffix.lower() != ".csv":
        raise InputError(f"This command writes CSV, so --out must end in .csv, not {out.name!r}.")


def write_csv(out: Path, table: "pd.DataFrame") -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, csv_bytes(table))
    console.say(f"Wrote {len(table):,} rows to {out}")

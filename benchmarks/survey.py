"""Time and peak memory of every model, method and analysis, by library and by command line.

Each job runs in a process of its own, on all cores. A command's time is that of the whole process,
with reading, the report and saving.
"""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.inputs import simulated
from benchmarks.jobs import HEADING_FLAGS, HEADINGS, JOBS
from benchmarks.processes import FailedError, Usage, command, python
from benchmarks.timing import print_header, print_row
from dynobs.models import BUILT_IN

PARTS = ("small", "methods", "large", "real", "papers")
SIZES = {"small": [(1, 200), (1, 2_000)], "large": [(1, 200_000), (200, 200)]}  # subjects, trials
# To keep the run short, the other methods are timed on one model of each task. Others may differ.
STANDING = ("exponential-learner", "sdt")
METHOD_SIZES = {
    "bootstrap": [(1, 200), (1, 2_000)],
    "pooled": [(10, 400), (25, 2_000), (200, 400)],
    "loo": [(1, 200), (1, 20_000)],
    "10 folds": [(1, 200), (1, 200_000)],
    "simulate": [(1, 200), (1, 200_000), (200, 2_000)],
    "analyze": [(1, 2_000), (25, 2_000), (1, 200_000), (200, 1_000)],
    "recover": [(1, 2_000)],
    "power": [(1, 2_000)],
}
REAL = [
    (HEADINGS, "causal-inference", ("ml", "mcmc")),
    ("norton2019.csv", "exponential-prior", ("ml", "mcmc")),
    ("bang2017.csv", "sdt", ("ml", "mcmc", "analyze")),
    ("ibl2021.csv", "dynamic-glm", ("ml", "mcmc", "bootstrap")),
    ("ibl2021.csv", "ideal-observer", ("ml", "mcmc")),
]
LONG = re.compile(r"(over )?\d{3} s")  # such a job is not run a second time, as a command
Case = tuple[str, str, tuple[int, int] | Path]  # a model, a job, and a size or a file


def cases(part: str, real: Path | None) -> Iterator[Case]:
    for size in SIZES.get(part, ()):
        yield from ((name, job, size) for name in BUILT_IN for job in ("ml", "mcmc"))
    if part == "methods":
        for job, sizes in METHOD_SIZES.items():
            yield from ((name, job, size) for name in STANDING for size in sizes)
    if part == "real" and real:
        yield from ((name, job, real / file) for file, name, jobs in REAL for job in jobs)


def run(parts: list[str], models: list[str] | None, real: Path | None) -> None:
    print_header("Model", "Job", "Subjects × trials", "Library", "Memory", "Command", "Memory")
    for name, job, source in (case for part in parts for case in cases(part, real)):
        if name in (models or BUILT_IN):
            with tempfile.TemporaryDirectory() as folder:
                print_row(name, job, *_measured(name, job, source, Path(folder)))
    for paper in ("beierholm2020", "charlton2023") if "papers" in parts else ():
        with tempfile.TemporaryDirectory() as folder:
            whole = _cells(command, "reproduce", paper, "--out", folder)
            print_row("", "reproduce", paper, "", "", *whole)


def _measured(name: str, job: str, source: tuple[int, int] | Path, home: Path) -> list[str]:
    if isinstance(source, Path):
        path, described = source, source.name
    else:
        path, described = home / "trials.csv", f"{source[0]} × {source[1]:,}"
        simulated(name, *source).to_csv(path, index=False)
    library = _cells(_call_alone, job, name, path)
    words = [{"FILE": path, "MODEL": name}.get(word, word) for word in JOBS[job].command.split()]
    flags = HEADING_FLAGS if path.name == HEADINGS else []
    if not words or LONG.fullmatch(library[0]):
        return [described, *library, "", ""]
    return [described, *library, *_cells(command, *words, *flags, "--out", home / "out.csv")]


def _call_alone(*arguments: object) -> Usage:
    usage = python("-m", "benchmarks.jobs", *arguments)
    return usage._replace(seconds=float(usage.printed.split()[-1]))


def _cells(process: Callable[..., Usage], *arguments: object) -> list[str]:
    try:
        seconds, megabytes, _ = process(*arguments)
    except FailedError as error:
        return [str(error), ""]
    return [f"{seconds:.{2 if seconds < 99 else 3}g} s", f"{megabytes:.0f} MB"]

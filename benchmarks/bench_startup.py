"""Start-up and first runs, against their time budgets."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import design_for
from benchmarks.processes import command, python
from benchmarks.timing import Result
from dynobs.models import BUILT_IN


def within(job, usage, budget, remark=""):
    return Result(job, usage.seconds, "its budget", budget, 1, f"{remark}{usage.megabytes:.0f} MB")


def run(quick: bool) -> Iterator[Result]:
    yield within("import dynobs", min(python("-c", "import dynobs") for _ in range(5)), 0.3)
    yield within("dynobs --help", min(command("--help") for _ in range(5)), 0.3)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)

        def fit(name, out, *flags, **environment):
            trials = home / f"{name}.csv"
            if not trials.exists():
                settings = "--model", name, "--trials=400", "--seed=1"
                command("simulate", design_for(name), *settings, "--out", trials)
            where = "--out", home / out
            return command("fit", trials, "--model", name, *where, *flags, **environment)

        warm = min(fit("exponential-learner", f"warm{n}") for n in range(4))
        yield within("A small warm fit by MCMC, with its report", warm, 3)
        names = ["bayesian-learner"] if quick else BUILT_IN
        cold = {n: fit(n, n, "--method=ml", NUMBA_CACHE_DIR=str(home / f"{n}-code")) for n in names}
        slowest = max(cold, key=cold.get)
        yield within(
            "A model's first fit, compiling included",
            cold[slowest],
            20,
            f"the slowest, {slowest}; ",
        )
        first = command("demo", "--out", home / "demo", NUMBA_CACHE_DIR=str(home / "demo-code"))
        yield within("dynobs demo, first run", first, 60)

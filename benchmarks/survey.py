"""Time and peak memory of every model, method and analysis, by library and by command line.

`python -m benchmarks.survey [--large] [--real FOLDER] [MODEL ...]`. Each job runs in a process of
its own, on two cores. The library's time is a second call; the command's is the whole process, with
reading, the report and saving.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import dynobs
from benchmarks.processes import command, python
from dynobs.models import BUILT_IN

SIZES = [(1, 200), (1, 2_000)]  # subjects, trials
LARGE = [(1, 200_000), (200, 200)]
REAL = {
    "acerbi2018.csv": [
        "--model=causal-inference",
        "--column=auditory=vestibular",
        "--buttons=-1,1",
    ],
    "norton2019.csv": ["--model=exponential-prior"],
    "bang2017.csv": ["--model=sdt"],
    "ibl2021.csv": ["--model=dynamic-glm"],
}


def design_for(name):
    return "jumps" if "auditory" in dynobs.model(name).columns else "context-training"


def simulated(name, subjects, trials, seed=2027):
    model, table = dynobs.model(name), dynobs.design(design_for(name), subjects, trials, seed)
    if name == "causal-inference":
        level = np.digitize(table["visual_sd_nominal"], [5, 12])
        table = table.assign(visual=table["visual_nominal"], visual_level=level)
    return model.simulate(table, model.settled(table).completed(table, {}), seed)


def time_library(path, name, method):
    """Print the seconds of one job, once its code is loaded."""
    trials = dynobs.read_trials(path)
    small = simulated(name, 2 if method == "analyze" else 1, 400)
    for table in (small, trials):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            if method == "analyze":
                from dynobs.studies.analyze import analyze

                analyze(table, seed=1)
            else:
                dynobs.fit(name, table, method, seed=1)
    print(time.perf_counter() - start)


def row(home, name, method, subjects, trials):
    path, out = home / "trials.csv", ["--out", home / "out", "--overwrite"]
    job = name, method, f"{subjects} × {trials:,}"
    simulated(name, subjects, trials).to_csv(path, index=False)
    call = f"from benchmarks.survey import *; time_library({str(path)!r}, {name!r}, {method!r})"
    try:
        library = python("-c", call)
        flags = (
            ["analyze", path]
            if method == "analyze"
            else ["fit", path, "--model", name, "--method", method]
        )
        whole = command(*flags, *out)
    except RuntimeError as error:
        return [*job, str(error).splitlines()[-1][:120], "", "", ""]
    seconds = float(library.printed.split()[-1])
    return [*job, f"{seconds:.2g} s", f"{library.megabytes:.0f} MB", *spent(whole)]


def spent(usage):
    return f"{usage.seconds:.1f} s", f"{usage.megabytes:.0f} MB"


def show(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(BUILT_IN), metavar="MODEL")
    parser.add_argument("--large", action="store_true", help="200,000 trials, and 200 subjects")
    parser.add_argument("--real", type=Path, help="a folder of the real data sets, to fit instead")
    arguments = parser.parse_args()
    print("| Model | Job | Size | Library | Memory | Command | Memory |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for file, flags in REAL.items() if arguments.real else ():
            for method in ("ml", "mcmc"):
                whole = command(
                    "fit",
                    arguments.real / file,
                    *flags,
                    "--method",
                    method,
                    "--out",
                    home / method / file,
                )
                show([flags[0].removeprefix("--model="), method, file, "", "", *spent(whole)])
        for name in () if arguments.real else arguments.models:
            for size in LARGE if arguments.large else SIZES:
                for method in ["ml", "mcmc"] + ["analyze"] * (
                    name in ("exponential-learner", "sdt")
                ):
                    show(row(home, name, method, *size))


if __name__ == "__main__":
    main()

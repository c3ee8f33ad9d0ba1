"""The survey's jobs, each as a call of the library and as the command that does the same.

`python -m benchmarks.jobs JOB MODEL FILE` prints the seconds of the call, once its code is loaded.
"""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

import dynobs
from benchmarks.inputs import simulated
from dynobs.models import Model

# Of the real data sets, Acerbi's alone is not in our columns and buttons.
HEADINGS = "acerbi2018.csv"
HEADING_COLUMNS = {"auditory": "vestibular"}
HEADING_FLAGS = ["--column=auditory=vestibular", "--buttons=-1,1"]


class Job(NamedTuple):
    call: Callable[[Model, pd.DataFrame], object]
    command: str  # MODEL and FILE are filled in; empty if there is no such command


def _fitting(flags: str, **settings: object) -> Job:
    def call(model: Model, trials: pd.DataFrame) -> object:
        return dynobs.fit(model, trials, seed=1, **settings)

    return Job(call, f"fit FILE --model MODEL {flags}")


def _simulate(model: Model, trials: pd.DataFrame) -> object:
    return model.simulate(trials, model.with_data_defaults(trials).completed(trials, {}), seed=1)


def _loo(model: Model, trials: pd.DataFrame) -> object:
    return dynobs.fit(model, trials, seed=1).loo()


JOBS = {
    "ml": _fitting("--method ml", method="ml"),
    "mcmc": _fitting(""),
    "bootstrap": _fitting("--method ml --bootstrap 1000", method="ml", bootstrap=1000),
    "pooled": _fitting("--hierarchical", hierarchical=True),
    "loo": Job(_loo, "fit FILE --model MODEL --criterion loo"),
    "10 folds": Job(dynobs.cross_validate, ""),
    "simulate": Job(_simulate, "simulate FILE --model MODEL --seed 1"),
    "analyze": Job(
        lambda _, trials: dynobs.studies.analyze.analyze(trials, seed=1), "analyze FILE"
    ),
    "recover": Job(
        lambda model, trials: dynobs.studies.recover(model, trials, seed=1),
        "recover FILE --model MODEL",
    ),
    "power": Job(
        lambda model, trials: dynobs.studies.power(model, trials, seed=1),
        "power FILE --model MODEL",
    ),
}


def main(job: str, name: str, path: str) -> None:
    headings = path.endswith(HEADINGS)
    trials = dynobs.read_trials(path, columns=HEADING_COLUMNS if headings else {})
    model = dynobs.model(name, **{"buttons": [-1, 1]} if headings else {})
    with warnings.catch_warnings(action="ignore"):
        with suppress(dynobs.InputError):  # a small table, to load the code
            JOBS[job].call(dynobs.model(name), simulated(name, 2, 150))
        start = time.perf_counter()
        JOBS[job].call(model, trials)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])

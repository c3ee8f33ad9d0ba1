"""The model-free analyses of 25 subjects, against a statsmodels regression for each bin."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm

import dynobs
from benchmarks.timing import Result, best_time
from dynobs.analysis import auditory_weights
from dynobs.studies.beierholm.experiment import Experiment


def weights_by_statsmodels(trials: pd.DataFrame) -> np.ndarray:
    bins = np.rint(trials["time"] / 1.5) % 20
    betas = np.array(
        [
            sm.OLS(rows["response"], sm.add_constant(rows[["auditory", "visual_nominal"]]))
            .fit()
            .params.iloc[1:]
            for _, rows in trials.groupby(["subject", bins])
        ]
    )
    return betas[:, 0] / betas.sum(axis=1)


def simulated(name: str, subjects: int) -> pd.DataFrame:
    model, trials = dynobs.model("exponential-learner"), dynobs.design(name, subjects, seed=1)
    return model.simulate(trials, model.example(trials), seed=1)


def run(quick: bool) -> Iterator[Result]:
    subjects = 5 if quick else 25
    trials = simulated("sinusoid", subjects)
    np.testing.assert_allclose(auditory_weights(trials)["weight"], weights_by_statsmodels(trials))
    yield Result(
        f"Auditory weights, {subjects} subjects",
        best_time(lambda: auditory_weights(trials)),
        "statsmodels OLS for each bin",
        best_time(lambda: weights_by_statsmodels(trials)),
        5,
    )
    for name in ("sinusoid", "jumps"):
        table = simulated(name, subjects)
        seconds = best_time(lambda table=table: Experiment(table).complete())
        yield Result(
            f"All model-free analyses, {name}, {subjects} subjects",
            seconds,
            "a budget of 2 s",
            2.0,
            1,
        )

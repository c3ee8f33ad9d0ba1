"""How often the checks give a note: `python -m benchmarks.calibrate_checks [SUBJECTS [CASE...]]`.

Each simulated subject has 1,000 trials. Where the fitted model is the true one, any note of misfit
or any advice is a false alarm. Where it lacks something, the first advice should name that.
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import dynobs
from dynobs.inference.criticism.subject import POOLED

N_TRIALS = 1000


def choices(subjects: int) -> pd.DataFrame:
    trials = dynobs.design("context-training", subjects, N_TRIALS, seed=1)
    return trials[["subject", "trial", "stimulus", "category"]]


def contexts(subjects: int) -> pd.DataFrame:
    return dynobs.design("context-training", subjects, N_TRIALS, seed=1).drop(columns="contrast")


def clouds(subjects: int) -> pd.DataFrame:
    return dynobs.design("sinusoid", subjects, N_TRIALS, seed=1)


def pairs(subjects: int) -> pd.DataFrame:
    """A sound and a light at five places each. Half of the trials ask for each."""
    trials, rng = choices(subjects)[["subject", "trial"]], np.random.default_rng(1)
    auditory, visual = rng.choice([-12.0, -6, 0, 6, 12], (2, len(trials)))
    report = rng.choice(["auditory", "visual"], len(trials))
    return trials.assign(auditory=auditory, visual=visual, report=report)


class Case(NamedTuple):
    design: Callable[[int], pd.DataFrame]
    fitted: dict  # the keywords of `dynobs.model`
    values: dict[str, float]
    truth: dict | None = None  # the keywords that differ for the simulated observer
    right_advice: str = ""  # the end of the flag

    def simulate(self, subjects: int) -> pd.DataFrame:
        trials, truth = self.design(subjects), dynobs.model(**self.fitted | (self.truth or {}))
        values = truth.with_data_defaults(trials).completed(trials, self.values)
        return truth.simulate(trials, values, seed=1)


SDT, GLM, LEARNER = {"name": "sdt"}, {"name": "glm"}, {"name": "exponential-learner"}
STATIC = {"name": "causal-inference", "buttons": "continuous"}
REPEATER = GLM | {"formula": "stimulus + lag(response)"}
REPEATS = {"intercept": 0.2, "w_stimulus": 0.35, "w_lag(response)": 0.5, "lapse": 0.02}
SENSES = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 12, "lapse": 0.02}
POINTS, LEARNS = SENSES | {"sigma_visual": 2, "sigma_motor": 2}, SENSES | {"gamma": 0.3}
GAIN, FREE_GAIN = {"auditory_gain": 1.4}, {"free": ["auditory_gain"]}
# A wide spatial prior and much noise can mimic a gain, so its cases come at two noise levels.
KEEN = {"sigma_auditory": 3}
CASES = {
    "sdt": Case(choices, SDT, {"sigma": 4, "bias": 0.5, "lapse": 0.02}),
    "sdt, with steep curves": Case(choices, SDT, {"sigma": 1.5, "lapse": 0.002}),
    "glm with repetition": Case(choices, REPEATER, REPEATS),
    "dynamic-glm": Case(contexts, {"name": "dynamic-glm"}, {}),
    "exponential-prior": Case(contexts, {"name": "exponential-prior"}, {}),
    "exponential-learner": Case(clouds, LEARNER, LEARNS),
    "causal-inference": Case(pairs, STATIC, POINTS),
    "repetition, fitted by glm": Case(choices, GLM, REPEATS, REPEATER, "lag(response)'"),
    "repetition, fitted by sdt": Case(choices, SDT, REPEATS, REPEATER, "lag(response)'"),
    "gain, with pointing": Case(pairs, STATIC, POINTS | GAIN, FREE_GAIN, "auditory_gain"),
    "gain, with five buttons": Case(clouds, LEARNER, LEARNS | GAIN, FREE_GAIN, "auditory_gain"),
    "gain, with pointing and less noise": Case(
        pairs, STATIC, POINTS | GAIN | KEEN, FREE_GAIN, "auditory_gain"
    ),
    "gain, with five buttons and less noise": Case(
        clouds, LEARNER, LEARNS | GAIN | KEEN, FREE_GAIN, "auditory_gain"
    ),
}


def rates(case: Case, subjects: int) -> dict[str, float]:
    """The shares of subjects with a note of misfit or advice, and with the right advice first.

    The checks start from the likelihood's maximum, so MCMC gives the same.
    """
    with warnings.catch_warnings(action="ignore", category=dynobs.FitWarning):
        fit = dynobs.fit(dynobs.model(**case.fitted), case.simulate(subjects), "ml", seed=1, jobs=1)
    failed, advice = set(fit.checks().query("misfit")["subject"]), fit.advice()
    first = advice.drop_duplicates("subject")["advice"].astype(str)
    right = first.str.endswith(case.right_advice).sum() if case.right_advice else np.nan
    n, noted = len(fit.subjects), (failed | set(advice["subject"])) & set(fit.subjects)
    return {"n": n, "noted": len(noted) / n, "right": float(right / n), "pooled": POOLED in failed}


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        print(name, rates(CASES[name], int(sys.argv[1]) if sys.argv[1:] else 200), flush=True)

"""How often the checks give a note: `python -m benchmarks.calibrate_checks [SUBJECTS]`.

Each simulated subject has 1,000 trials. Where the fitted model is the true one, any note of misfit
or any advice is a false alarm. Where it lacks something, the first advice should name that.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import dynobs
from dynobs.models import Model

N_TRIALS = 1000


def choices(subjects: int) -> pd.DataFrame:
    trials = dynobs.design("context-training", subjects, N_TRIALS, seed=1)
    return trials[["subject", "trial", "stimulus", "category"]]


def contexts(subjects: int) -> pd.DataFrame:
    return dynobs.design("context-training", subjects, N_TRIALS, seed=1).drop(columns="contrast")


def strengths(subjects: int) -> pd.DataFrame:
    trials = choices(subjects).drop(columns="category")
    return trials.assign(stimulus=np.random.default_rng(1).integers(1, 11, len(trials)))


def clouds(subjects: int) -> pd.DataFrame:
    return dynobs.design("sinusoid", subjects, N_TRIALS, seed=1)


def pairs(subjects: int) -> pd.DataFrame:
    """A sound and a light at five places each. Half of the trials ask for each."""
    trials, rng = choices(subjects)[["subject", "trial"]], np.random.default_rng(1)
    auditory, visual = rng.choice([-12.0, -6, 0, 6, 12], (2, len(trials)))
    report = rng.choice(["auditory", "visual"], len(trials))
    return trials.assign(auditory=auditory, visual=visual, report=report)


class Case(NamedTuple):
    design: object
    fitted: Model
    values: dict[str, float]
    truth: Model | None = None  # if it is not the fitted model
    right_advice: str = ""


_SDT, _STATIC = dynobs.model("sdt"), dynobs.model("causal-inference", buttons="continuous")
_LEARNER = dynobs.model("exponential-learner")
_GLM, _REPEATER = (dynobs.model("glm", formula=f) for f in ("stimulus", "stimulus + lag(response)"))
_REPEATS = {"intercept": 0.2, "w_stimulus": 0.35, "w_lag(response)": 0.5, "lapse": 0.02}
_SENSES = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 12, "lapse": 0.02}
_POINTS = _SENSES | {"sigma_visual": 2, "sigma_motor": 2}
_LEARNS, _GAIN = _SENSES | {"gamma": 0.3}, {"auditory_gain": 1.4}
CASES = {
    "sdt": Case(choices, _SDT, {"sigma": 4, "bias": 0.5, "lapse": 0.02}),
    "sdt, with steep curves": Case(choices, _SDT, {"sigma": 1.5, "lapse": 0.002}),
    "glm with repetition": Case(choices, _REPEATER, _REPEATS),
    "dynamic-glm": Case(contexts, dynobs.model("dynamic-glm"), {}),
    "exponential-prior": Case(contexts, dynobs.model("exponential-prior"), {}),
    "exponential-learner": Case(clouds, _LEARNER, _LEARNS),
    "causal-inference": Case(pairs, _STATIC, _POINTS),
    "repetition, fitted by sdt": Case(choices, _SDT, _REPEATS, _REPEATER, "lag(response)'"),
    "repetition, fitted by glm": Case(choices, _GLM, _REPEATS, _REPEATER, "lag(response)'"),
    "gain, with continuous reports": Case(
        pairs,
        _STATIC,
        _POINTS | _GAIN,
        _STATIC.with_options(free=["auditory_gain"]),
        "--free auditory_gain",
    ),
    "gain, with five buttons": Case(
        clouds,
        _LEARNER,
        _LEARNS | _GAIN,
        _LEARNER.with_options(free=["auditory_gain"]),
        "--free auditory_gain",
    ),
    "correct or incorrect": Case(
        strengths,
        _SDT,
        {"sigma": 1, "bias": -6, "guess": 0.5, "lapse": 0.02},
        _SDT.with_options(free=["guess"]),
        "--free guess",
    ),
}


def rates(case: Case, subjects: int, method: str = "ml") -> dict[str, float]:
    """The shares of subjects with a note of misfit or advice, and with the right advice first."""
    trials, truth = case.design(subjects), case.truth or case.fitted
    trials = truth.simulate(trials, truth.with_data_defaults(trials).completed(trials, case.values), 1)
    with warnings.catch_warnings(action="ignore", category=dynobs.FitWarning):
        fit = dynobs.fit(case.fitted, trials, method, seed=1, jobs=1)
    failed, advice = set(fit.checks().query("misfit")["subject"]), fit.advice()
    first = advice.drop_duplicates("subject")["add"].astype(str)
    right = first.str.endswith(case.right_advice).sum() if case.right_advice else np.nan
    noted = (failed | set(advice["subject"])) & set(fit.subjects)
    n = len(fit.subjects)
    return {"n": n, "noted": len(noted) / n, "right": right / n, "pooled": "(all subjects)" in failed}


if __name__ == "__main__":
    for name, case in CASES.items():
        print(name, rates(case, int(sys.argv[1]) if sys.argv[1:] else 200), flush=True)

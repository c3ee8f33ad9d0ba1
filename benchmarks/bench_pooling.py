"""A pooled fit against the same subjects' separate fits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import dynobs
from benchmarks.timing import Result, best_time


def simulate(
    model, design: pd.DataFrame, subjects: dict[str, np.ndarray], seed: int
) -> pd.DataFrame:
    """`subjects` has a value for each subject by parameter."""
    wide = pd.DataFrame(subjects).assign(subject=design["subject"].unique())
    return model.simulate(design, wide.melt("subject", None, "parameter", "estimate"), seed)


def learners(
    model, subjects: int, trials: int, spread: float, seed: int
) -> tuple[pd.DataFrame, dict]:
    """Subjects round the model's example, with this SD of each logarithm and probit."""
    design, rng = dynobs.design("sinusoid", subjects, trials, seed), np.random.default_rng(seed)
    usual, truth = model.completed(design, {"lapse": 0.02}), {}
    for record in model.space(design).free:
        value, apart = usual[record.name], rng.normal(0, spread, subjects)
        truth[record.name] = (
            value * np.exp(apart) if record.is_scale else ndtr(ndtri(value) + apart)
        )
    return simulate(model, design, truth, seed), truth


def run(quick: bool) -> Iterator[Result]:
    model, (subjects, length) = dynobs.model("bayesian-learner"), (6, 400) if quick else (25, 1676)
    trials, _ = learners(model, subjects, length, 0.3, seed=1)
    lenient = {"draws": 40, "min_ess": 0, "max_r_hat": 100}
    dynobs.fit(model, trials.query("subject < 3 and trial < 100"), hierarchical=True, **lenient)
    pooled, separate = (
        best_time(lambda each=each: dynobs.fit(model, trials, hierarchical=each, seed=1), 1)
        for each in (True, False)
    )
    job = f"Pooled fit of {subjects} Bayesian learners, {length:,} trials each"
    yield Result(job, pooled, "their separate fits", separate, 1 / 5)

"""The example's learner against the built-in exponential learner."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dynobs
from benchmarks.timing import Result, best_time

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_learner.py"


def run(quick: bool) -> Iterator[Result]:
    own, built_in = dynobs.model(f"{EXAMPLE}:asymmetric"), dynobs.model("exponential-learner")
    design = dynobs.design("sinusoid", subjects=2 if quick else 8, seed=1)
    trials = built_in.simulate(design, built_in.completed(design, {"lapse": 0.02}), seed=1)
    compiling = best_time(partial(own.beliefs, design, own.example(design)), 1)
    ours, theirs = (
        best_time(partial(dynobs.fit, model, trials, seed=1, jobs=1), 2)
        for model in (own, built_in)
    )
    job = f"MCMC for a user's learner, {trials['subject'].nunique()} subjects"
    remark = f"and {compiling:.1f} s to compile, once a process"
    yield Result(job, ours, "exponential-learner", theirs, 1 / 3, remark)

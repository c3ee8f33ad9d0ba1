"""A posterior of 60 parameters, by NUTS, against one of 5."""

from collections.abc import Iterator
from functools import partial

import dynobs
from benchmarks.inputs import simulated
from benchmarks.timing import Result, best_time


def run(quick: bool) -> Iterator[Result]:
    small = dynobs.model("exponential-learner")
    large = small.with_options(vary={"sigma_auditory": "block"})
    trials = simulated(small.name, 1, 2000).assign(block=lambda table: table["trial"] % 56)
    ours, theirs = (
        best_time(partial(dynobs.fit, model, trials, seed=1, jobs=1), 2 if quick else 3)
        for model in (large, small)
    )
    yield Result("A posterior of 60 parameters, 2,000 trials", ours, "5 parameters", theirs, 1 / 25)

"""More cores, trials and subjects, against the usual size."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial

import dynobs
from benchmarks.inputs import simulated
from benchmarks.timing import Result, best_time

TRIALS = 1676
MANY = [
    ("bayesian-learner", "mcmc", 20),
    ("exponential-learner", "mcmc", 40),
    ("exponential-learner", "ml", 100),
    ("causal-inference", "mcmc", 20),
    ("ideal-observer", "mcmc", 20),
    ("dynamic-glm", "mcmc", 40),
    ("sdt", "mcmc", 100),
]


def cost(job):
    """Seconds, and the peak of the memory that the job itself allocates."""
    seconds = best_time(job, 2)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def fitting(name, method, subjects, trials, jobs):
    return partial(dynobs.fit, name, simulated(name, subjects, trials), method, seed=1, jobs=jobs)


def run(quick: bool) -> Iterator[Result]:
    with warnings.catch_warnings(action="ignore"):
        for name, method, count in MANY[1:2] if quick else MANY:
            one, two = (best_time(fitting(name, method, count, TRIALS, n), 2) for n in (1, 2))
            yield Result(
                f"{count} subjects, {name}, {method}, two cores", two, "one core", one, 1.8
            )
        for method in ("ml", "mcmc"):
            yield from tenfold("exponential-learner", method, 2 if quick else 10)


def tenfold(name, method, subjects) -> Iterator[Result]:
    """Some subjects' chains must run longer than others', so it takes several to show a rate."""
    usual = cost(fitting(name, method, subjects, TRIALS, 2))
    sizes = {"trials": (subjects, 10 * TRIALS), "subjects": (10 * subjects, TRIALS)}
    for what, size in sizes.items():
        seconds, peak = cost(fitting(name, method, *size, 2))
        remark = f"{seconds / usual[0]:.1f}× the time and {peak / usual[1]:.1f}× the memory"
        job = f"Ten times the {what}, {name}, {method}"
        yield Result(job, seconds, "11 × the usual size", 11 * usual[0], 1, remark)

"""More cores, trials and subjects, against the usual size."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial

import dynobs
from benchmarks.inputs import simulated
from benchmarks.timing import Result, best_time


def cost(job):
    """Seconds, and the peak of the memory that the job itself allocates."""
    seconds = best_time(job, 2)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def run(quick: bool) -> Iterator[Result]:
    def fitting(name, subjects, trials, jobs):
        return partial(dynobs.fit, name, simulated(name, subjects, trials), seed=1, jobs=jobs)

    with warnings.catch_warnings(action="ignore"):
        for name in (
            ["exponential-learner"] if quick else ["bayesian-learner", "exponential-learner", "sdt"]
        ):
            count = {"bayesian-learner": 6, "sdt": 60}.get(name, 12)
            one, two = (best_time(fitting(name, count, 1676, jobs), 2) for jobs in (1, 2))
            yield Result(f"{count} posteriors of {name}, two cores", two, "one core", one, 1.8)
        usual = cost(fitting("exponential-learner", 2, 1676, 2))
        for what, size in {"trials": (2, 16_760), "subjects": (20, 1676)}.items():
            seconds, peak = cost(fitting("exponential-learner", *size, 2))
            remark = f"{seconds / usual[0]:.1f}× the time and {peak / usual[1]:.1f}× the memory"
            yield Result(
                f"Ten times the {what}", seconds, "11 × the usual size", 11 * usual[0], 1, remark
            )

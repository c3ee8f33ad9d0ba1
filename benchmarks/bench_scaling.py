"""More cores, trials and subjects, against the usual size."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial

import dask
from distributed import Client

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
QUICK_FITS = ("exponential-learner", "dynamic-glm", "sdt")
NO_TRIMMING = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def cost(job):
    """Seconds, and the peak of the memory that the job itself allocates."""
    seconds = best_time(job, 2)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def fitting(name, subjects, trials, **settings):
    return partial(dynobs.fit, name, simulated(name, subjects, trials), seed=1, **settings)


def run(quick: bool) -> Iterator[Result]:
    with warnings.catch_warnings(action="ignore"):
        for name, method, count in MANY[1:2] if quick else MANY:
            job = partial(fitting, name, count, TRIALS, method=method)
            one, two = (best_time(job(jobs=n), 2) for n in (1, 2))
            yield Result(
                f"{count} subjects, {name}, {method}, two cores", two, "one core", one, 1.8
            )
        for method in ("ml", "mcmc"):
            yield from tenfold(method, (2 if quick else 10, TRIALS), method=method)
        if not quick:
            yield from tenfold("pooled", (10, 400), hierarchical=True)
            yield from on_processes()


def on_processes() -> Iterator[Result]:
    """The quick fits again, on two Dask workers that have already started."""
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set(NO_TRIMMING), Client(n_workers=2, threads_per_worker=1, **quiet) as client:
        for name, method, count in MANY:
            if name in QUICK_FITS:
                job = partial(fitting, name, count, TRIALS, method=method)
                one, two = best_time(job(jobs=1), 2), best_time(job(client=client), 3)
                what = f"{count} subjects, {name}, {method}, two processes"
                yield Result(what, two, "one core", one, 1.8)


def tenfold(how, size, **settings) -> Iterator[Result]:
    """Some subjects' chains must run longer than others', so it takes several to show a rate."""
    name, (subjects, trials) = "exponential-learner", size
    usual = cost(fitting(name, *size, jobs=2, **settings))
    sizes = {"trials": (subjects, 10 * trials), "subjects": (10 * subjects, trials)}
    for what, larger in sizes.items():
        seconds, peak = cost(fitting(name, *larger, jobs=2, **settings))
        remark = f"{seconds / usual[0]:.1f}× the time and {peak / usual[1]:.1f}× the memory"
        job = f"Ten times the {what}, {name}, {how}"
        yield Result(job, seconds, "11 × the usual size", 11 * usual[0], 1, remark)

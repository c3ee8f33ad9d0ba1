"""The learners against the paper's own method: 1,000 samples a trial, in vectorised NumPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import dynobs
from benchmarks.timing import Result, best_time
from reference.beierholm import sampled_log_likelihood

SHARED = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9}
LEARNERS = {
    "instantaneous-learner": (SHARED, 3_000),
    "exponential-learner": (SHARED | {"gamma": 0.25}, 3_000),
    "bayesian-learner": (SHARED | {"kappa": 7}, 10_000),
}
BATCH = 512
PAPER = "the paper's method in NumPy"


def posterior_like_batch(names, params):
    """Different parameter sets, about as spread out as one subject's posterior."""
    spread = [0.4 if name in ("kappa", "gamma") else 0.05 for name in names]
    noise = np.random.default_rng(0).normal(0, spread, (BATCH, len(names)))
    return np.array([params[name] for name in names]) * np.exp(noise)


def against_buttons(name: str) -> Iterator[Result]:
    """The read-outs that need an integral on each trial."""

    def seconds(**options):
        model = dynobs.model(name, fixed={"lapse": 0}, **options)
        params = LEARNERS[name][0] | ({"sigma_motor": 2} if "buttons" in options else {})
        trials = model.simulate(dynobs.design("sinusoid", seed=11), params, seed=11)
        density = dynobs.log_density(model, trials, prior=False)
        return best_time(partial(density, posterior_like_batch(density.names, params)), 5) / BATCH

    buttons = seconds()
    for job, options in (
        ("matching", {"strategy": "matching"}),
        ("continuous", {"buttons": "continuous"}),
    ):
        yield Result(
            f"One likelihood, {name}, {job}", seconds(**options), "buttons", buttons, 1 / 3
        )


def run(quick: bool) -> Iterator[Result]:
    for name in ("exponential-learner", "bayesian-learner"):
        yield from against_buttons(name)
    for name, (params, target) in LEARNERS.items():
        model = dynobs.model(name, fixed={"lapse": 0})
        trials = model.simulate(dynobs.design("sinusoid", seed=11), params, seed=11)
        rng = np.random.default_rng(0)
        baseline = best_time(
            partial(sampled_log_likelihood, trials, params, rng), 1 if quick else 3
        )
        density = dynobs.log_density(model, trials, prior=False)
        batch = posterior_like_batch(density.names, params)
        ours = best_time(partial(density, batch), 7) / BATCH
        alone = best_time(partial(density, batch[0]), 7)
        remark = f"in batches, one core; one set alone takes {1e3 * alone:.2g} ms"
        yield Result(f"One likelihood, {name}", ours, PAPER, baseline, target, remark)
    dynobs.fit(model, trials[:200], seed=0)
    seeds = range(2 if quick else 7)
    times = [best_time(partial(dynobs.fit, model, trials, seed=s, jobs=2), 1) for s in seeds]
    remark = f"two cores, with WAIC; median of {len(times)} seeds, at most {max(times):.2g} s"
    job = f"A converged posterior, {name}"
    yield Result(job, float(np.median(times)), "one such likelihood", baseline, 2, remark)

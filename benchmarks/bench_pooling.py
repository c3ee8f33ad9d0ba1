"""Pooled fits against the same subjects' separate fits, and against PyMC with nutpie."""

import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import dynobs
from benchmarks import peers
from benchmarks.timing import Result
from dynobs.inference.pooled.population import Population

SEEDS = (1, 2, 3)  # a chain's length depends on its seed, so each time is the mean of these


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


def curves(subjects: int, trials: int, seed: int) -> pd.DataFrame:
    """Psychometric curves at seven stimuli, with lapses round 4%."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(subjects), trials)
    stimulus = rng.choice(np.linspace(-7.5, 7.5, 7), len(owner))
    bias, noise, lapse = rng.standard_normal((3, subjects))
    truth = {
        "bias": 0.5 + bias,
        "sigma": 3 * np.exp(0.3 * noise),
        "lapse": ndtr(-1.75 + 0.3 * lapse),
    }
    design = pd.DataFrame({"subject": owner, "stimulus": stimulus})
    return simulate(dynobs.model("sdt"), design, truth, seed)


def by_pymc(trials: pd.DataFrame, draws: int) -> tuple[dict, pd.DataFrame] | None:
    """Its results, and its draws of the population in the form of `population_draws`."""
    records = dynobs.model("sdt").space(trials).free
    ends = [each.to_real(each.prior.quantile(ndtr([-1, 1]))) for each in records]
    scales = {k.name: (own.mean(), np.ptp(own) / 2) for k, own in zip(records, ends, strict=True)}
    counts = trials.groupby(["subject", "stimulus"])["response"].agg(["sum", "count"]).reset_index()
    given = {"counts": list(counts.to_dict("list").values()), "scales": scales, "draws": draws}
    if not (theirs := peers.results("nutpie", given)):
        return None
    population, found = Population(records, []), {}
    for index, name in enumerate(population.names):
        centre, sd = (np.array(theirs["draws"][f"{part}_{name}"]) for part in ("centre", "sd"))
        found[f"mean[{name}]"], found[f"spread[{name}]"] = population.moments(index, centre, sd)
    return theirs, pd.DataFrame(found)


def timed_fits(model, trials: pd.DataFrame, **settings) -> tuple[float, list]:
    """The mean seconds on all cores, after a first fit that compiles."""
    dynobs.fit(model, trials.query("subject < 6"), seed=0, **settings)
    start = time.perf_counter()
    fits = [dynobs.fit(model, trials, seed=seed, **settings) for seed in SEEDS]
    return (time.perf_counter() - start) / len(SEEDS), fits


def against_pymc(subjects: int) -> Iterator[Result]:
    """Each PyMC chain takes 4,000 draws, which gives about the effective sample size of ours."""
    trials = curves(subjects, 400, seed=1)
    if not (found := by_pymc(trials, 4000)):
        return
    (theirs, draws), (seconds, fits) = found, timed_fits("sdt", trials, hierarchical=True)
    ess = np.mean([min(fit.population.parameters["ess"]) for fit in fits])
    ours, levels = fits[0].population_draws()[draws.columns], [0.16, 0.5, 0.84]
    apart = ((ours.quantile(levels) - draws.quantile(levels)) / ours.std()).abs().max(axis=None)
    remark = (
        f"whole fits: {seconds:.2g} s for an ESS of {ess:,.0f}, and {theirs['seconds']:.3g} s for "
        f"{theirs['ess']:,.0f}; quantiles differ by up to {apart:.2f} posterior SDs"
    )
    job = f"Pooled sdt, {subjects} × 400, for each 1,000 effective draws of the worst quantity"
    peer = "PyMC with nutpie", 1000 * theirs["seconds"] / theirs["ess"]
    yield Result(job, 1000 * seconds / ess, *peer, 5, remark)


def run(quick: bool) -> Iterator[Result]:
    sizes = [("exponential", 50, 400), ("exponential", 200, 400), ("bayesian", 25, 1676)]
    with warnings.catch_warnings(action="ignore"):
        yield from against_pymc(20 if quick else 200)
        for name, subjects, length in [("exponential", 6, 400)] if quick else sizes:
            model = dynobs.model(f"{name}-learner")
            trials, _ = learners(model, subjects, length, 0.3, seed=1)
            pooled, separate = (timed_fits(model, trials, hierarchical=k)[0] for k in (True, False))
            job = f"Pooled {model.name}, {subjects} × {length:,}"
            yield Result(job, pooled, "their separate fits", separate, 1 / 3)

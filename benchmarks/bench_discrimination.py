"""The discrimination models beside statsmodels, psignifit and vectorised NumPy, on one core."""

import sys
import tracemalloc
import warnings
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pandas as pd

import dynobs
from benchmarks.timing import Result, best_time
from dynobs.inference import FitWarning
from dynobs.models import Model
from dynobs.studies.charlton import aligned_bias, simulate_ideal
from dynobs.studies.charlton.ideal import PAPER_TRIALS
from dynobs.trials.contexts import context_ages
from reference.charlton import simulated_accuracy

REPLICATES = 1000


def run(quick: bool) -> Iterator[Result]:
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        yield from glm_bootstrap(timed_sets=5 if quick else 100)
        if find_spec("psignifit"):
            yield psychometric_posterior()
        else:
            print("psignifit is not installed, so its comparison is left out.", file=sys.stderr)
    for cue_noise in (None, 1.5):
        yield ideal_simulation(PAPER_TRIALS // (30 if quick else 1), cue_noise)


def glm_bootstrap(timed_sets: int) -> Iterator[Result]:
    """Ours includes simulating the data sets and the bias curves; the peer's only the fits.

    The peer has no lapse. Ours is timed without one, and then with one that is truly 0.04.
    """
    free, design = dynobs.model("dynamic-glm"), dynobs.design("context-test", trials=4000, seed=1)
    model = free.with_options(fixed={"lapse": 0})
    data = [model.simulate(design, model.example(design), seed) for seed in range(timed_sets)]

    def ours(model: Model, trials: pd.DataFrame) -> None:
        aligned_bias(dynobs.fit(model, trials, "ml", bootstrap=REPLICATES, seed=1, jobs=1))

    gammas = np.geomspace(*model.space(design).records["gamma"].limits, 25)
    prepared, heights = [_regressors(table) for table in data], []

    def theirs() -> None:
        heights[:] = [_statsmodels_search(*each, gammas) for each in prepared]

    peer = "statsmodels, 25 γ, warm-started", best_time(theirs, 2) * (REPLICATES + 1) / timed_sets
    fits = (dynobs.fit(model, each, "ml", intervals=False) for each in data)
    gains = np.subtract([fit.scores()["log_likelihood"].item() for fit in fits], heights)
    remark = (
        f"peer timed on {timed_sets} data sets and scaled; our maxima are higher by "
        f"{gains.min():.1g} to {gains.max():.1g}"
    )
    job = "Dynamic GLM, 4,000 trials, 1,000 bootstraps"
    yield Result(job, best_time(lambda: ours(model, data[0])), *peer, 60, remark)
    lapsing = free.simulate(design, free.example(design) | {"lapse": 0.04}, seed=0)
    yield Result(f"{job}, with a lapse", best_time(lambda: ours(free, lapsing)), *peer, 60)


def _regressors(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    stimulus, context, response = table[["stimulus", "context", "response"]].to_numpy().T
    high = (table["contrast"] == "high").to_numpy()
    history = [np.r_[0, values[:-1]] for values in (2 * response - 1, stimulus)]
    columns = [context, np.ones(len(table)), stimulus * high, stimulus * ~high, *history, context]
    return response, np.column_stack(columns), context_ages(table) - 1


def _statsmodels_search(
    response: np.ndarray, design: np.ndarray, lags: np.ndarray, gammas: np.ndarray
) -> float:
    from statsmodels.discrete.discrete_model import Logit

    start, best = None, -np.inf
    for gamma in gammas:
        design[:, -1] = design[:, 0] * (1 - np.exp(-gamma * lags))
        found = Logit(response, design, check_rank=False).fit(start, disp=0, skip_hessian=True)
        start, best = found.params, max(best, found.llf)
    return best


def psychometric_posterior() -> Result:
    """psignifit integrates a grid over threshold, width, lapse and overdispersion. We sample the
    first three from the raw trials, until R-hat and ESS pass; it is handed the counts."""
    import psignifit

    model, design = (
        dynobs.model("sdt"),
        pd.DataFrame({"stimulus": np.tile(np.arange(-4.5, 5), 400)}),
    )
    trials = model.simulate(design, {"bias": -0.5, "sigma": 2, "lapse": 0.04}, seed=1)
    counts = trials.groupby("stimulus")["response"].agg(["sum", "size"]).reset_index().to_numpy()

    def ours() -> float:
        return -dynobs.fit(model, trials, seed=1, jobs=1).params()["bias"]

    def theirs(**fixed: float) -> float:
        options = {"experiment_type": "equal asymptote", "fixed_parameters": fixed or None}
        return psignifit.psignifit(counts, **options).parameter_estimate["threshold"]

    remark = (
        f"thresholds {ours():.3f} and {theirs():.3f}; psignifit also fits overdispersion, and "
        f"takes {best_time(lambda: theirs(eta=0.0)):.2g} s without it"
    )
    job, peer = "Psychometric posterior, 4,000 trials", "psignifit, equal asymptotes"
    return Result(job, best_time(ours, 7), peer, best_time(theirs, 7), 10, remark)


def ideal_simulation(trials: int, cue_noise: float | None) -> Result:
    """Both tally every choice by previous run, S, context, contrast and stimulus."""
    found = {}

    def ours(n: int = trials) -> None:
        found["ours"] = simulate_ideal(n, cue_noise=cue_noise, thresholds=False, seed=1).accuracy()

    def theirs() -> None:
        found["theirs"] = simulated_accuracy(trials, cue_noise)

    ours(1)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    own, peer = best_time(ours, 2), best_time(theirs, 1)
    job = f"Ideal observer, {trials:,} trials, {'noisy' if cue_noise else 'true'} cues"
    remark = f"accuracy {found['ours']:.4f} and {found['theirs']:.4f}; arrays peak at {peak:.0f} MB"
    return Result(job, own, "vectorised NumPy", peer, 5, remark)

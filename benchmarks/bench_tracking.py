"""Drifting weights against psytrack, and the hierarchical Gaussian filter against pyhgf with PyMC.

The peers run in the Python that the variable PEERS_PYTHON names, or else in this one. All times
are CPU times, and the data are the peers' own samples.
"""

import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import dynobs
from benchmarks import peers
from benchmarks.timing import Result
from dynobs.inference import FitWarning

FORMULA = "s1 + s2 + lag(response) + lag(category)"


def run(quick: bool) -> Iterator[Result]:
    for peer, comparison in {"pyhgf": hgf_posterior, "psytrack": drifting_weights}.items():
        if theirs := peers.results(peer):
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                yield comparison(theirs)


def _median_time(job: Callable[[int], object]) -> float:
    """Over seven seeds, of which the first may compile."""
    times = []
    for seed in range(7):
        start = time.process_time()
        job(seed)
        times.append(time.process_time() - start)
    return float(np.median(times))


def drifting_weights(theirs: dict) -> Result:
    """Both find the drifts and give the paths with their SDs. Ours adds the drifts' intervals."""
    trials = pd.DataFrame(theirs["table"])
    options = {"formula": FORMULA, "initial_sd": peers.INITIAL_SD, "fixed": {"lapse": 0}}
    model = dynobs.model("drifting-glm", **options)

    def apart(beliefs: pd.DataFrame) -> float:
        parts = (("paths", ""), ("sds", "_sd"))
        pairs = ((f"w_{k}{end}", own) for part, end in parts for k, own in theirs[part].items())
        return max((beliefs[name] - own).abs().max() for name, own in pairs)

    fit = dynobs.fit(model, trials, "ml", jobs=1)
    drifts = {f"drift_{name}": value for name, value in theirs["drifts"].items()}
    at_theirs = dynobs.fit(model.with_options(fixed=drifts | {"lapse": 0}), trials, "ml", jobs=1)
    remark = f"its evidence is {theirs['log_evidence']:.3f}" + "".join(
        f"; at {whose} drifts ours is {own.scores()['log_evidence'].item():.3f}, and the weights "
        f"and their SDs differ by up to {apart(own.beliefs()):.1g}"
        for whose, own in (("its", at_theirs), ("our", fit))
    )
    ours = _median_time(lambda _: dynobs.fit(model, trials, "ml", jobs=1).beliefs())
    job = f"Five drifting weights, {len(trials):,} trials"
    return Result(job, ours, "psytrack", theirs["seconds"], 100, remark)


def hgf_posterior(theirs: dict) -> Result:
    """The same three parameters and priors. Ours includes the maximum, WAIC and the evidence."""
    trials, apart = pd.DataFrame(theirs["table"]), []
    for n_levels, update in ((2, "standard"), (3, "standard"), (3, "eHGF")):
        expected = pd.DataFrame(theirs[f"beliefs {n_levels} {update}"])
        model = dynobs.model("hgf", n_levels=n_levels, update=update.replace("eHGF", "enhanced"))
        params = {"tonic_volatility_2": -2.5, "inverse_temperature": 1.0}
        params |= {"tonic_volatility_3": -3.0} if n_levels == 3 else {}
        apart.append((model.beliefs(trials, params)[expected.columns] - expected).abs().max().max())
    model = model.with_options(fixed={"lapse": 0, "bias": 0})
    fit, summary = dynobs.fit(model, trials, seed=1, jobs=1), pd.DataFrame(theirs["summary"])
    shifts = (fit.draws()[summary.index].mean() - summary["mean"]) / summary["sd"]
    remark = (
        f"beliefs differ by up to {max(apart):.1g}, and posterior means by "
        f"{shifts.abs().max():.2f} SDs; the least ESS is {fit.summary()['ess'].min():.0f} "
        f"against its {summary['ess_bulk'].min():.0f}"
    )
    ours = _median_time(lambda seed: dynobs.fit(model, trials, seed=seed, jobs=1))
    job = f"A posterior of the three-level HGF, {len(trials)} trials"
    return Result(job, ours, "pyhgf with PyMC, sampling alone", theirs["seconds"], 30, remark)

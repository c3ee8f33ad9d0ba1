"""Static causal inference against bcitoolbox (`pip install --no-deps bcitoolbox==0.3.0`).

Both fit the same five parameters, with no lapse, on one core. bcitoolbox scores a report by a
kernel density of simulated ones, so its model is ours blurred by that kernel; it is given the
motor noise as a free parameter too, and its error in it is not held against it.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

import dynobs
from benchmarks.timing import Result, best_time

TRUTH = {"p_common": 0.5, "sigma_prior": 15, "sigma_visual": 2.5, "sigma_auditory": 7}
MODEL = dynobs.model("causal-inference", buttons="continuous", fixed={"lapse": 0})
PEER = "bcitoolbox, n_sim=2000"
CUES = ["visual", "auditory"]
TRIALS = 850  # with a report of each cue


def reported(seed, distinct=False):
    """A row for each trial's visual report, and then one for each auditory report."""
    rng, shape = np.random.default_rng(seed), (TRIALS, 2)
    places = rng.uniform(-20, 20, shape) if distinct else rng.choice([-20, -10, 0, 10, 20], shape)
    table = pd.DataFrame(places, columns=CUES)
    both = pd.concat([table.assign(report=cue) for cue in CUES], ignore_index=True)
    return MODEL.simulate(both, TRUTH | {"sigma_motor": 2}, seed=seed)


def simulated(seed, distinct=False):
    """The trials as we take them, and as the peer does."""
    import bcitoolbox

    ours = reported(seed, distinct)
    places, reports = ours[CUES].to_numpy()[:TRIALS], ours["response"].to_numpy().reshape(2, -1).T
    return ours, bcitoolbox.Data(places[..., None], reports[..., None], CUES, ["space"])


def peer_model(data):
    import bcitoolbox

    model = bcitoolbox.Model.from_data(data).add_motor_noise(modality="visual")
    model.fix("mu_prior", 0.0)
    model.set_param("sigma_motor_auditory", tie="sigma_motor_visual")
    return model


def error(found):
    return np.mean([abs(found[name] / value - 1) for name, value in TRUTH.items()])


def sharp_vision() -> Iterator[Result]:
    """One likelihood of 600 pointed reports, against the same design with blunt vision."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(-20, 20, (600, 2)), columns=CUES)

    def seconds(params):
        density = dynobs.log_density(MODEL, MODEL.simulate(table, params, seed=1), prior=False)
        return best_time(partial(density, [[params[name] for name in density.names]] * 16), 5)

    blunt = seconds(TRUTH | {"sigma_motor": 2})
    cases = [
        TRUTH | {"sigma_visual": visual, "sigma_motor": motor}
        for visual in (0.007, 0.1, 0.5)
        for motor in (0.01, 0.3, 2, 10)
    ]
    job, remark = (
        "Causal inference with sharp vision, 16 likelihoods",
        f"the slowest of {len(cases)} cases",
    )
    yield Result(job, max(map(seconds, cases)), "Blunt vision", blunt, 0.5, remark)


def run(quick: bool) -> Iterator[Result]:
    yield from sharp_vision()
    if not find_spec("bcitoolbox"):
        print("bcitoolbox is not installed, so its comparisons are left out.", file=sys.stderr)
        return
    dynobs.fit(MODEL, simulated(0)[0], "ml", jobs=1)
    rows = []
    for seed in range(1, 2 if quick else 7):
        (trials, data), fits = simulated(seed), []
        ours = best_time(lambda t=trials, f=fits: f.append(dynobs.fit(MODEL, t, "ml", jobs=1)), 1)
        with warnings.catch_warnings(action="ignore"):
            theirs = best_time(lambda d=data, f=fits: f.append(peer_model(d).fit(d, n_sim=2000)), 1)
        rows.append([ours, theirs, error(fits[0].params()), error(fits[1].values)])
    ours, theirs, our_error, their_error = np.mean(rows, axis=0)
    remark = (
        f"mean of {len(rows)} subjects; parameters off by {our_error:.1%} against {their_error:.1%}"
    )
    yield Result("Causal inference, 1,700 continuous reports, ML", ours, PEER, theirs, 20, remark)

    trials, data = simulated(1, distinct=True)
    ours = best_time(partial(MODEL.log_likelihood, trials, TRUTH | {"sigma_motor": 2}), 5)
    density = dynobs.log_density(MODEL, trials, prior=False)
    values = [(TRUTH | {"sigma_motor": 2})[name] for name in density.names]
    remark = f"with the table checked beforehand, {best_time(partial(density, values), 5):.2g} s"
    job = "The same with a new stimulus on each trial, one likelihood"
    for n_sim in (2000, 10_000):  # the second is the peer's default
        theirs = best_time(partial(peer_model(data).predict, data, TRUTH, n_sim=n_sim), 3)
        yield Result(job, ours, f"bcitoolbox, n_sim={n_sim}", theirs, 200, remark)

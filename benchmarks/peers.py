"""Fit a peer, and print its results and its time as JSON.

    python benchmarks/peers.py psytrack|pyhgf|nutpie

The first two fit their own sample data. The last reads its data, as JSON, from standard input.
This file does not import dynobs, so that the peers can have an environment of their own.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from importlib.resources import files

import numpy as np

RAT_TRIALS = 10_000
INITIAL_SD = 16.0
HGF_PRIORS = {"tonic_volatility_2": (-3.0, 2.0), "tonic_volatility_3": (-4.0, 2.0)}


def fit_psytrack() -> dict:
    """Five weights, and the SDs of their steps, from psytrack's recommended start."""
    import psytrack

    rat = np.load(files("psytrack") / "examples/sampleRatData.npz", allow_pickle=True)["D"].item()
    session = np.repeat(np.arange(len(rat["dayLength"])), rat["dayLength"].astype(int))
    table = {"session": session, "response": rat["y"] - 1, "category": rat["answer"] - 1}
    table |= {name: rat["inputs"][name][:, 0] for name in ("s1", "s2")}
    table = {name: column[:RAT_TRIALS] for name, column in table.items()}
    follows = np.diff(table["session"], prepend=-1) == 0
    inputs = {name: table[name] for name in ("s1", "s2")}
    inputs |= {
        f"lag({k})": np.roll(2 * table[k] - 1, 1) * follows for k in ("response", "category")
    }
    data = {"y": table["response"] + 1, "inputs": {k: v[:, None] for k, v in inputs.items()}}
    weights = dict.fromkeys(sorted(["bias", *inputs]), 1)
    hyper = {"sigInit": INITIAL_SD, "sigma": [2.0**-4] * len(weights), "sigDay": None}
    start = time.process_time()
    hyper, evidence, paths, errors = psytrack.hyperOpt(data, hyper, weights, ["sigma"])
    names = ["intercept", *list(weights)[1:]]
    return {
        "seconds": time.process_time() - start,
        "table": table,
        "log_evidence": evidence,
        "drifts": dict(zip(names, hyper["sigma"], strict=True)),
        "paths": dict(zip(names, paths, strict=True)),
        "sds": dict(zip(names, errors["W_std"], strict=True)),
    }


def fit_pyhgf() -> dict:
    """The three-level filter's two volatilities and an inverse temperature, by PyMC's defaults.

    The time is that of sampling alone, without importing or compiling.
    """
    import arviz
    import jax
    import pymc
    from pyhgf import load_data
    from pyhgf.distribution import HGFDistribution
    from pyhgf.model import HGF
    from pyhgf.response import binary_softmax_inverse_temperature

    category, response = load_data("binary")
    log_likelihood = HGFDistribution(
        n_levels=3,
        model_type="binary",
        input_data=category[None],
        response_function=binary_softmax_inverse_temperature,
        response_function_inputs=response[None],
    )
    with pymc.Model():
        given = {name: pymc.Normal(name, *prior) for name, prior in HGF_PRIORS.items()}
        temperature = pymc.LogNormal("inverse_temperature", np.log(1.5), 1.0)
        pymc.Potential("hgf", log_likelihood(**given, response_function_parameters=temperature))
        options = {"chains": 4, "cores": 1, "progressbar": False, "random_seed": 1}
        pymc.sample(5, tune=5, compute_convergence_checks=False, **options)  # JAX compiles here
        start, clock = time.process_time(), time.perf_counter()
        fit = pymc.sample(compute_convergence_checks=False, **options)
    busy = (time.process_time() - start) / (time.perf_counter() - clock)
    found = {
        "seconds": fit.sample_stats.attrs["sampling_time"] * busy,
        "table": {"category": category, "response": response},
        "summary": arviz.summary(fit, round_to="none").to_dict(),
    }
    jax.config.update("jax_enable_x64", True)
    for n_levels, update in ((2, "standard"), (3, "standard"), (3, "eHGF")):
        volatilities = {"2": -2.5, "3": -3.0}
        hgf = HGF(n_levels, "binary", update, tonic_volatility=volatilities).input_data(category)
        nodes = hgf.node_trajectories
        beliefs = {"p_positive": nodes[0]["expected_mean"]}
        for level in range(2, n_levels + 1):
            beliefs |= {f"{k}_{level}": nodes[level - 1][k] for k in ("mean", "precision")}
        found[f"beliefs {n_levels} {update}"] = beliefs
    return found


def fit_nutpie() -> dict:
    """Pooled psychometric curves, on binomial counts, by PyMC with nutpie's defaults.

    `scales` has the centre and the unit of each parameter's prior, on the real line. The lapse
    alone is non-centred, which suits these data best. The time leaves out compiling.
    """
    import arviz
    import nutpie
    import pymc

    given, real = json.load(sys.stdin), {}
    subject, stimulus, ones, trials = (np.array(each) for each in given["counts"])
    links = {"bias": lambda x: x, "sigma": pymc.math.exp, "lapse": pymc.math.invprobit}
    with pymc.Model() as model:
        for name, (middle, unit) in given["scales"].items():
            centre, sd = pymc.Normal(f"centre_{name}"), pymc.HalfNormal(f"sd_{name}")
            if name == "lapse":
                points = centre + sd * pymc.Normal(name, shape=len(set(subject)))
            else:
                points = pymc.Normal(name, centre, sd, shape=len(set(subject)))
            real[name] = links[name](middle + unit * points)[subject]
        curve = pymc.math.invprobit((stimulus + real["bias"]) / real["sigma"])
        pymc.Binomial(
            "ones", trials, real["lapse"] / 2 + (1 - real["lapse"]) * curve, observed=ones
        )
    compiled, start = nutpie.compile_pymc_model(model), time.perf_counter()
    fit = nutpie.sample(compiled, draws=given["draws"], chains=4, seed=1, progress_bar=False)
    seconds, names = time.perf_counter() - start, ["^centre_[a-z]+$", "^sd_[a-z]+$"]
    summary = arviz.summary(fit, names, filter_vars="regex", round_to="none")
    draws = {name: fit.posterior[name].to_numpy().ravel() for name in summary.index}
    return {"seconds": seconds, "ess": summary["ess_bulk"].min(), "draws": draws}


def results(peer: str, given: object = None) -> dict | None:
    """Run this file in the Python that PEERS_PYTHON names, or else in this one."""
    python = os.environ.get("PEERS_PYTHON", sys.executable)
    if subprocess.run(
        [python, "-c", f"import {peer}"], capture_output=True, check=False
    ).returncode:
        print(f"{peer} is not installed, so its comparison is left out.", file=sys.stderr)
        return None
    return json.loads(
        subprocess.check_output([python, __file__, peer], input=json.dumps(given), text=True)
    )


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = {"psytrack": fit_psytrack, "pyhgf": fit_pyhgf, "nutpie": fit_nutpie}[sys.argv[1]]()
    print(json.dumps(result, default=lambda array: array.tolist()))

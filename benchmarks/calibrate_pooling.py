"""Pooled fits of simulated studies: `python -m benchmarks.calibrate_pooling STUDY [COUNT]`.

`prior` draws each population from the pooled model's own prior, so an exact sampler must cover
the truth at the nominal rates, and put it at uniform ranks. `alike` has spreads of 2% of that
prior's scale. `gamma` compares pooled and separate estimates of the exponential learner's γ.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import dynobs
from benchmarks.bench_pooling import learners, simulate
from dynobs.inference import FitWarning

PRIORS = {"bias": "normal(0, 1)", "aligned_bias": "normal(1, 0.5)", "sigma": "lognormal(4, 0.3)"}
SDT = dynobs.model("sdt", shared=["lapse"], priors=PRIORS)
LIGHTER = {"draws": 400, "min_ess": 400, "max_r_hat": 1.03}

_LAPSE = ndtri(stats.beta(1, 9).ppf(ndtr([-1, 1])))
FROM_NORMAL = {
    "bias": lambda z: z,
    "aligned_bias": lambda z: 1 + 0.5 * z,
    "sigma[high]": lambda z: 4 * np.exp(0.3 * z),
    "sigma[low]": lambda z: 4 * np.exp(0.3 * z),
    "lapse": lambda z: ndtr(_LAPSE.mean() + np.ptp(_LAPSE) / 2 * z),
}
MANY = ndtri((np.arange(20_000) + 0.5) / 20_000)


def ranks(seed: int, alike: bool) -> list[dict]:
    """Where each true value falls among its posterior draws, in one study of 10 subjects."""
    rng = np.random.default_rng([seed, alike])
    centre, correlation = rng.standard_normal(5), rng.uniform(-1, 1)
    sd = np.full(5, 0.02) if alike else np.abs(rng.standard_normal(5))
    z = rng.standard_normal((5, 10))
    z[3] = correlation * z[2] + np.sqrt(1 - correlation**2) * z[3]
    truth, subjects = {"correlation[sigma]": correlation}, {}
    for index, (name, value) in enumerate(FROM_NORMAL.items()):
        subjects[name] = value(centre[index] + sd[index] * z[index])
        everybody = value(centre[index] + sd[index] * MANY)
        truth |= {f"mean[{name}]": everybody.mean(), f"spread[{name}]": everybody.std()}
    difference = truth["mean[sigma[low]]"] - truth["mean[sigma[high]]"]
    truth["difference[sigma[low] - sigma[high]]"] = difference
    trials = simulate(SDT, dynobs.design("context-test", 10, 300, seed), subjects, seed)
    try:
        fit = dynobs.fit(SDT, trials, hierarchical=True, seed=seed, jobs=1, **LIGHTER)
    except dynobs.InputError:  # chosen by the data alone, which leaves the ranks uniform
        return []
    draws = fit.population_draws().join(fit.draws(1).rename(columns="subject[{}]".format))
    truth |= {f"subject[{name}]": values[0] for name, values in subjects.items()}
    study = {"seed": seed, "converged": fit.population.scores["converged"]}
    table = fit.population_summary().query("quantity == 'spread'")
    study["spreads_from_0"] = (table["lower"] == 0).mean()
    held = {name: _covered(fit, truth, level) for name, level in (("in_50", 0.5), ("in_95", 0.95))}
    return [
        study
        | {"name": name, "rank": (draws[name] < value).mean()}
        | {column: covered[name] for column, covered in held.items()}
        for name, value in truth.items()
    ]


def _covered(fit, truth: dict[str, float], level: float) -> dict[str, bool]:
    """Whether each reported interval holds the truth."""
    own = fit.summary(level).query("subject == 1").assign(quantity="subject")
    rows = pd.concat([fit.population_summary(level), own]).itertuples()
    ends = {f"{row.quantity}[{row.parameter}]": (row.lower, row.upper) for row in rows}
    return {name: ends[name][0] <= value <= ends[name][1] for name, value in truth.items()}


def calibration(count: int, alike: bool) -> None:
    table = pd.DataFrame([row for seed in range(count) for row in ranks(seed, alike)])
    studies = table.groupby("seed")["converged"].first()
    print(f"{len(studies)} of {count} studies were fitted, and {studies.sum()} converged.")
    table["quantity"] = table["name"].str.partition("[")[0]
    print(f"{table['spreads_from_0'].mean():.0%} of the spreads' 95% intervals reached 0.")
    columns = {"n": ("rank", "size"), "in_50": ("in_50", "mean"), "in_95": ("in_95", "mean")}
    uniform = ("rank", lambda rank: stats.kstest(rank, "uniform").pvalue)
    print(table.groupby("name").agg(**columns, p_uniform=uniform).round(3).to_string())
    print(table.groupby("quantity").agg(**columns).round(3).to_string())


def gamma_errors(count: int) -> None:
    model = dynobs.model("exponential-learner")
    for spread, studies in ((0.15, count), (0.6, count // 4)):
        squares, covered = {False: [], True: []}, []
        for seed in range(studies):
            trials, truth = learners(model, 20, 800, spread, seed)
            for pooled, found in squares.items():
                summary = dynobs.fit(model, trials, hierarchical=pooled, seed=seed).summary()
                gamma = summary[summary["parameter"] == "gamma"]
                found.append(np.mean((gamma["estimate"] - truth["gamma"]) ** 2))
            covered.extend((gamma["lower"] < truth["gamma"]) & (truth["gamma"] < gamma["upper"]))
        alone, together = (np.array(each) for each in squares.values())
        ratio = (together.sum() / alone.sum()) ** 0.5
        print(
            f"Probit SD {spread}: RMS error {alone.mean() ** 0.5:.3f} alone and "
            f"{together.mean() ** 0.5:.3f} pooled; ratio {ratio:.2f}"
            f" (by study {np.sqrt(together / alone).round(2)}); covered {np.mean(covered):.0%}.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["prior", "alike", "gamma"])
    parser.add_argument("count", type=int, nargs="?", default=100)
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        if arguments.study == "gamma":
            gamma_errors(arguments.count)
        else:
            calibration(arguments.count, arguments.study == "alike")

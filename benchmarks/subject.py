"""One subject with about 3,000 mixed reports and 12 free parameters, on all cores."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dynobs
from benchmarks.jobs import HEADING_COLUMNS, HEADINGS
from benchmarks.timing import best_time, print_header, print_row

FREE = ["prior_mean", "auditory_bias", "auditory_gain", "visual_bias"]
POINTING = dynobs.model("causal-inference", buttons="continuous", free=FREE)
PRESSING = POINTING.with_options(buttons=[-1, 1], formulas={"sigma_auditory": "abs(auditory)"})
TRUTH = {"sigma_auditory": 7, "p_common": 0.5, "sigma_prior": 15, "sigma_motor": 2, "lapse": 0.02}
TRUTH |= {f"sigma_visual[{level}]": sd for level, sd in enumerate((1, 2.5, 6))}
TRUTH |= dict(zip(FREE, (1, 1, 1.1, -0.5), strict=True))


def pointed(seed: int, n: int = 3000) -> pd.DataFrame:
    """A new disparity on each trial. A third of the reports are of unity, and the rest places."""
    rng = np.random.default_rng(seed)
    sound = rng.uniform(-20, 20, n)
    table = pd.DataFrame({"auditory": sound, "visual": sound + rng.normal(0, 12, n)})
    table["visual_level"] = rng.integers(3, size=n)
    table["report"] = rng.choice(["auditory", "visual", "unity"], n)
    return POINTING.simulate(table, TRUTH, seed=seed)


def run(real: Path | None) -> None:
    cases = {"Simulated, continuous": (POINTING, [pointed(seed) for seed in (1, 2, 3)])}
    if real:
        people = dynobs.read_trials(real / HEADINGS, columns=HEADING_COLUMNS)
        cases[f"{HEADINGS}, left or right"] = PRESSING, [k for _, k in people.groupby("subject")]
    print_header("Data", "Subjects", "Method", "Median", "Slowest")
    with warnings.catch_warnings(action="ignore", category=dynobs.FitWarning):
        for label, (model, tables) in cases.items():
            dynobs.fit(model, tables[0], seed=0, draws=10, min_ess=0, max_steps=10)  # to compile
            for method in ("ml", "mcmc"):
                times = [
                    best_time(partial(dynobs.fit, model, k, method, seed=1), 1) for k in tables
                ]
                cells = (f"{each:.2g} s" for each in (np.median(times), max(times)))
                print_row(label, len(tables), method, *cells)

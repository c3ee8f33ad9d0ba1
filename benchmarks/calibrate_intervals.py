"""How often maximum likelihood's 95% intervals hold the truth, for every built-in model.

`python -m benchmarks.calibrate_intervals [MODEL ...]` prints a row of docs/fitting.md's table for
each. Every fitted subject counts, whether or not its fit has a note.
"""

import argparse
import warnings

import numpy as np

import dynobs
from benchmarks.inputs import design_and_truth
from dynobs.models import BUILT_IN

SEED = 2027
SHORTER = {"grid-learner": 3}  # it is so slow that it gets a third of the trials


def coverage(name: str, subjects: int, trials: int, jobs: int | None) -> str:
    model, trials = dynobs.model(name), trials // SHORTER.get(name, 1)
    design, params = design_and_truth(name, subjects, trials, SEED)
    with warnings.catch_warnings(action="ignore", category=dynobs.FitWarning):
        fit = dynobs.fit(model, model.simulate(design, params, SEED), "ml", jobs=jobs)
    table = fit.summary()
    true = np.array([params[each] for each in table["parameter"]])
    covered = (table["lower"] <= true) & (true <= table["upper"])
    shares = covered.groupby(table["parameter"]).mean()
    lowest, highest = (
        f"`{each}` {shares[each]:.1%}" for each in (shares.idxmin(), shares.idxmax())
    )
    return f"| `{name}` | {len(fit.subjects)} | {covered.mean():.1%} | {lowest} | {highest} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(BUILT_IN))
    parser.add_argument("--subjects", type=int, default=200)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    print("| Model | Subjects fitted | All parameters | Lowest | Highest |\n|---|---|---|---|---|")
    for name in given.models:
        print(coverage(name, given.subjects, given.trials, given.jobs), flush=True)


if __name__ == "__main__":
    main()

"""The paper's simulations, and the observers that stand in for its twelve people."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from dynobs.designs import design
from dynobs.designs.contexts import STEPS, TRAINING_HAZARD, stimulus_distributions
from dynobs.models import model
from dynobs.studies.charlton import paper
from dynobs.studies.charlton.experiment import Experiment
from dynobs.studies.charlton.fits import glm
from dynobs.studies.charlton.ideal import (
    PAPER_TRIALS,
    bias_grid,
    simulate_ideal,
    variant_accuracies,
)
from dynobs.studies.findings import Findings, Numbers, select, step
from dynobs.studies.reproducing import COHORTS, Cohort
from dynobs.trials import require

GROUP_SIZE = 6
# The GLM's bias in degrees is proportional to σ, so the two growths give the ratio of the σs.
_SCALE = paper.SIGMA_RISE / (paper.GROWTH["low"] - paper.GROWTH["high"])
SIGMA = {contrast: _SCALE * growth for contrast, growth in paper.GROWTH.items()}
STEP = SIGMA["low"] / 2

# Three observers like those of Figure 6B, whose values the paper does not print.
_GLM_COMMON = {"intercept": 0.0, "w_stimulus[high]": 0.85, "w_stimulus[low]": 0.34}
_GLM_NAMES = ("w_context", "w_dynamic", "gamma", "w_previous_response", "w_previous_stimulus")
GLM_OBSERVERS = {
    "rising": (0.2, 0.8, 1.0, 0.5, 0.0),
    "flat": (0.5, 0.0, 0.5, 0.0, 0.05),
    "falling": (0.9, -0.7, 0.2, -0.3, -0.05),
}


def subjects(cohort: Cohort, data: pd.DataFrame | None) -> dict[str, Experiment]:
    if data is not None:
        require(data, ["stimulus", "context", "response"], "This reproduction")
    # No claim rests on the bootstrap, so only the cohort that the report shows has one.
    bootstrap = 0 if cohort.number > 1 else 100 if cohort.quick else 1000
    return {"subjects": _experiment(cohort, _trials(cohort) if data is None else data, bootstrap)}


def simulations(cohort: Cohort) -> dict[str, Findings]:
    static = _experiment(cohort, _trials(cohort, variant=3), 0)
    return {"ideal observer": Ideal(cohort), "recovery": Recovery(cohort), "static": static}


@cache
def stand_in(validity: float) -> dict[str, float]:
    """The assumptions that best give the people's two effect sizes under this cue.

    These are the test phase's bias at low contrast, and its growth from S = 1 to S = 10 averaged
    over the contrasts, both in units of σ. They come from thresholds, and so need no responses.
    """
    from scipy.optimize import least_squares

    def growth(by_contrast: Any) -> float:
        return float(np.mean([by_contrast[name] / sigma for name, sigma in SIGMA.items()]))

    def sizes(assumed: np.ndarray) -> np.ndarray:
        task: dict[str, Any] = {"sigma": SIGMA, "step": STEP, "cue_validity": validity, "seed": 0}
        run = simulate_ideal(10**6, hazard=assumed[0], cue_concentration=assumed[1], **task)
        table = run.aligned_bias().set_index(["trials_since_switch", "contrast"])
        bias, low = table["aligned_bias"], table.xs("low", level="contrast")
        mean = np.average(low["aligned_bias"], weights=low["n_trials"])
        return np.array([mean / SIGMA["low"], growth(bias[10] - bias[1])])

    wanted = paper.NORMALISED_BIAS_BY_CUE[validity], growth(paper.GROWTH_BY_CUE[validity])
    bounds = [TRAINING_HAZARD, 0], [2 / 3, 10]  # at a hazard of 2/3 the past says nothing
    best = least_squares(lambda x: sizes(x) - wanted, [0.2, 0.4], bounds=bounds, diff_step=1e-3)
    names = "hazard", "cue_concentration", "bias", "growth", "paper_bias", "paper_growth"
    return dict(zip(names, [*best.x, *(best.fun + wanted), *wanted], strict=True))


def _trials(cohort: Cohort, variant: int = 4) -> pd.DataFrame:
    """Six ideal observers in each cue condition. Variant 3 knows nothing of the hazard."""
    task = {"levels": STEP * STEPS, "stimulus_probabilities": stimulus_distributions(STEPS[2:5])}
    observer, parts = model("ideal-observer", variant=variant, **task), []
    for group, validity in enumerate(paper.GROWTH_BY_CUE):
        assumed = stand_in(validity)
        params = {f"sigma[{name}]": sigma for name, sigma in SIGMA.items()}
        params["cue_concentration"] = assumed["cue_concentration"]
        for phase, hazard in {"training": TRAINING_HAZARD, "test": assumed["hazard"]}.items():
            seed = cohort.seed_for("subjects", variant, group, phase)
            trials = design(
                f"context-{phase}", GROUP_SIZE, None, seed, cue_validity=validity, step=STEP
            )
            trials["subject"] += group * GROUP_SIZE
            parts.append(observer.simulate(trials, params | {"hazard": hazard}, seed))
    return pd.concat(parts, ignore_index=True)


def _experiment(cohort: Cohort, trials: pd.DataFrame, bootstrap: int) -> Experiment:
    folds = 5 if cohort.quick else None
    return Experiment(trials, bootstrap, cohort.seed_for("fits"), cohort.jobs, False, folds)


@dataclass(eq=False)
class Ideal(Findings):
    """Long simulations of the ideal observer: Figures 2C, 3B, 3C and A."""

    cohort: Cohort

    @property
    def size(self) -> dict[str, Any]:
        cohort = self.cohort
        trials = 400_000 if cohort.quick else PAPER_TRIALS // (1 if cohort.full else COHORTS)
        return {"trials": trials, "seed": cohort.seed_for("ideal observer"), "jobs": cohort.jobs}

    ideal_accuracy = step(lambda own: variant_accuracies(**own.size))
    ideal_bias = step(lambda own: bias_grid(**own.size))
    static_bias = step(lambda own: bias_grid([0.1], variant=3, **own.size).drop(columns="hazard"))
    certain_bias = step(lambda own: bias_grid([0.1, 0.5], [20.0], **own.size))

    @step
    def ideal_curves(self) -> pd.DataFrame:
        size = self.size
        return simulate_ideal(size["trials"], thresholds=False, seed=size["seed"]).psychometric()

    @step
    def ideal_bias_by_run(self) -> pd.DataFrame:
        return bias_grid(
            paper.HAZARDS, paper.FIGURE_A_CONCENTRATIONS, by_previous_run=True, **self.size
        )

    def curves(self, contrast: str = "low") -> pd.DataFrame:
        """Figure 3C, with a row for each hazard and concentration, and a column for each S."""
        table, assumed = select(self.ideal_bias, contrast=contrast), ["hazard", "cue_concentration"]
        return table.pivot(index=assumed, columns="trials_since_switch", values="aligned_bias")

    def rise_to_come(self) -> pd.Series:
        """The share of the rise from S = 1 to S = 10 that is still to come at S = 3."""
        bias = self.curves()
        return (bias[10] - bias[3]) / (bias[10] - bias[1])

    @step
    def numbers(self) -> Numbers:
        """With the other readings of the printed noise and of the printed κ."""
        size = self.size | {"trials": 400_000}
        variances = variant_accuracies(**size, sigma={"low": 20**0.5, "high": 10**0.5})
        inverses = [1 / each for each in paper.FIGURE_A_CONCENTRATIONS]
        inverse = bias_grid(paper.HAZARDS[:1], inverses, by_previous_run=True, **size)
        return {
            "model 1's accuracy (%)": (61.5, 100 * self.ideal_accuracy["accuracy"][0]),
            "the same, with σ² as a variance": (61.5, 100 * variances["accuracy"][0]),
            "lowest bias in Figure A (°)": (np.nan, _lowest(self.ideal_bias_by_run)),
            "the same at a hazard of 0.1, with 1/κ": (np.nan, _lowest(inverse)),
        } | {
            f"rise to come at S = 3, for a hazard of {hazard} and κ = {kappa}": (np.nan, share)
            for (hazard, kappa), share in self.rise_to_come()[[0.1, 0.2]].items()
        }


def _lowest(by_run: pd.DataFrame) -> float:
    return by_run.query("contrast == 'low' and previous_run <= 5")["aligned_bias"].min()


@dataclass(eq=False)
class Recovery(Findings):
    """Figure 6B: three GLM observers on one sequence of trials, each refitted many times."""

    cohort: Cohort
    trials: int = 4120

    @step
    def estimates(self) -> dict[str, pd.DataFrame]:
        """By observer, the true parameters and then a row for each refit."""
        trials = design("context-test", 1, self.trials, self.cohort.seed_for("recovery"))
        observer, found = glm("dynamic", lapses=False), {}
        for name, values in GLM_OBSERVERS.items():
            params = _GLM_COMMON | dict(zip(_GLM_NAMES, values, strict=True))
            seed, count = self.cohort.seed_for("recovery", name), 100 if self.cohort.quick else 1000
            likelihood = observer.likelihood(observer.simulate(trials, params, seed))
            truth = likelihood.space.vector(params)
            refits = likelihood.refit_simulated(truth, count, np.random.default_rng(seed))
            assert refits is not None
            found[name] = pd.DataFrame([truth, *refits.values], columns=likelihood.space.names)
        return found

    @step
    def recovered_weights(self) -> pd.DataFrame:
        return self._summary("parameter", {name: name for name in _GLM_NAMES[3:]})

    @step
    def recovered_bias(self) -> pd.DataFrame:
        bias = "(w_context + w_dynamic * (1 - exp(-gamma * {}))) / `w_stimulus[high]`"
        return self._summary("trials_since_switch", {s: bias.format(s - 1) for s in range(1, 11)})

    @step
    def numbers(self) -> Numbers:
        """A bias that comes from too few trials shrinks when there are more."""
        return {
            f"largest error of the bias curve's median {unit}, in {each.trials:,} trials": (
                np.nan,
                each.recovered_bias.eval(f"abs(median - true) / {scale}").max(),
            )
            for each in (self, Recovery(self.cohort, 4 * self.trials))
            for unit, scale in {"(°)": 1, "(SD)": "sd"}.items()
        }

    def _summary(self, column: str, formulas: dict[Any, str]) -> pd.DataFrame:
        rows = []
        for (observer, table), (name, formula) in product(self.estimates.items(), formulas.items()):
            true, *found = table.eval(formula)
            shares = 0.5 + paper.LEVEL / 2 * np.array([0, -1, 1])
            rows.append([observer, name, true, np.std(found), *np.quantile(found, shares)])
        return pd.DataFrame(
            rows, columns=["observer", column, "true", "sd", "median", "lower", "upper"]
        )

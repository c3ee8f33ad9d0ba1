"""The paper's simulations, and the observers that stand in for its twelve people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynobs.designs import design
from dynobs.designs.contexts import STEPS, TEST_HAZARD, TRAINING_HAZARD, stimulus_distributions
from dynobs.models import model
from dynobs.models.discrimination.glm import DynamicGlm
from dynobs.streams import stream
from dynobs.studies.charlton.findings import LEVEL, Findings
from dynobs.studies.charlton.ideal import bias_grid, simulate_ideal, variant_accuracies

LEVELS, CONTEXTS = 2.5 * STEPS, np.array([-1, 0, 1])
SIGMA = {"sigma[low]": 5.0, "sigma[high]": 2.0}
# By the cue's validity: the two larger concentrations of Figure 3C. Both underrate the cue, as
# the paper concludes that its subjects did.
ASSUMED_CONCENTRATION = {1.0: 0.4, 0.8: 0.2}
GROUP_SIZE = 6

# Three observers like those of Figure 6B, whose values the paper does not print.
_GLM_COMMON = {"intercept": 0.0, "w_stimulus[high]": 0.85, "w_stimulus[low]": 0.34}
_GLM_NAMES = ("w_context", "w_dynamic", "gamma", "w_previous_response", "w_previous_stimulus")
GLM_OBSERVERS = {
    "rising": (0.2, 0.8, 1.0, 0.5, 0.0),
    "flat": (0.5, 0.0, 0.5, 0.0, 0.05),
    "falling": (0.9, -0.7, 0.2, -0.3, -0.05),
}


@dataclass(frozen=True)
class Sizes:
    trials: int  # of each simulation of the ideal observer
    replicates: int
    seed: int
    jobs: int

    def seed_for(self, *purpose: object) -> int:
        return int(stream(self.seed, *purpose).integers(2**31))


def cohort(sizes: Sizes, variant: int = 4) -> pd.DataFrame:
    """Six ideal observers in each cue condition, who know each phase's true hazard."""
    task = {"levels": LEVELS, "stimulus_probabilities": stimulus_distributions(CONTEXTS)}
    observer, parts = model("ideal-observer", variant=variant, **task), []
    for group, (validity, concentration) in enumerate(ASSUMED_CONCENTRATION.items()):
        for phase, hazard in {"training": TRAINING_HAZARD, "test": TEST_HAZARD}.items():
            seed = sizes.seed_for("cohort", variant, group, phase)
            trials = design(f"context-{phase}", GROUP_SIZE, seed=seed, cue_validity=validity)
            trials["subject"] += group * GROUP_SIZE
            params = SIGMA | {"hazard": hazard, "cue_concentration": concentration}
            parts.append(observer.simulate(trials, params, seed))
    return pd.concat(parts, ignore_index=True)


def static_control(sizes: Sizes) -> dict[str, pd.DataFrame]:
    """The GLM's tests on twelve observers who know nothing of the hazard."""
    found = Findings(cohort(sizes, variant=3), 0, sizes.seed, sizes.jobs)
    found.describe_task()
    found.fit_glm()
    return {"static_tests": found.tables["glm_tests"]}


def accuracies(sizes: Sizes) -> dict[str, pd.DataFrame]:
    """Figure 2C, with the printed noise read as SDs and as variances."""
    readings = {"SD": {"low": 20.0, "high": 10.0}, "variance": {"low": 20**0.5, "high": 10**0.5}}
    parts = [
        variant_accuracies(sizes.trials, sizes.seed, sizes.jobs, sigma=sigma).assign(noise_as=name)
        for name, sigma in readings.items()
    ]
    return {"ideal_accuracy": pd.concat(parts, ignore_index=True)}


def bias_curves(sizes: Sizes) -> dict[str, pd.DataFrame]:
    """Figures 3B and 3C, with the static observer and one who trusts the cue as controls."""
    common: dict[str, Any] = {"trials": sizes.trials, "seed": sizes.seed, "jobs": sizes.jobs}
    return {
        "ideal_curves": simulate_ideal(
            sizes.trials, thresholds=False, seed=sizes.seed
        ).psychometric(),
        "ideal_bias": bias_grid(**common),
        "static_bias": bias_grid([0.1], variant=3, **common).drop(columns="hazard"),
        "certain_bias": bias_grid([0.1, 0.5], [20.0], **common),
    }


def bias_by_previous_run(sizes: Sizes) -> dict[str, pd.DataFrame]:
    """Figure A of S1."""
    grid = bias_grid((0.1, 0.2, 0.5), (0.45, 0.4, 0.35), sizes.trials, True, sizes.seed, sizes.jobs)
    return {"ideal_bias_by_run": grid}


def glm_recovery(sizes: Sizes) -> dict[str, pd.DataFrame]:
    """Figure 6B: three GLM observers on one sequence of trials, each refitted many times."""
    trials, glm = design("context-test", seed=sizes.seed_for("recovery")), DynamicGlm()
    ages, weights, curves = np.arange(1, 11), [], []
    likelihood = glm.likelihood(trials.assign(response=0.0))
    space, high = likelihood.space, likelihood.space.cells[trials["contrast"] == "high"][0]
    for name, values in GLM_OBSERVERS.items():
        truth = space.vector(_GLM_COMMON | dict(zip(_GLM_NAMES, values, strict=True)))
        rng = stream(sizes.seed, "recovery", name)
        found = likelihood.observer.refit_simulated(
            space, truth, likelihood.weights, sizes.replicates, rng
        )
        assert found is not None
        theta, history = space.expand(np.vstack([truth, found])), _GLM_NAMES[3:]
        table = _recovered(np.array([theta[each][high] for each in history]))
        weights.append(pd.DataFrame({"observer": name, "parameter": history} | table))
        table = _recovered(glm.aligned_bias(theta, high, ages))
        curves.append(pd.DataFrame({"observer": name, "trials_since_switch": ages} | table))
    return {
        "recovered_weights": pd.concat(weights, ignore_index=True),
        "recovered_bias": pd.concat(curves, ignore_index=True),
    }


def _recovered(values: np.ndarray) -> dict[str, np.ndarray]:
    """Columns for values (quantities, the truth and then the estimates)."""
    found = values[:, 1:]
    lower, upper = np.quantile(found, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    spread = {"sd": found.std(axis=1, ddof=1), "lower": lower, "upper": upper}
    return {"true": values[:, 0], "mean": found.mean(axis=1)} | spread

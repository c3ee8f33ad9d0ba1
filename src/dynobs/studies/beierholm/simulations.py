"""Simulated observers: the paper's experiments, the controls, and its own simulation studies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynobs import analysis
from dynobs.designs import design, design_settings
from dynobs.models import Model, model
from dynobs.models.localisation.reports import PAPER_BUTTONS
from dynobs.streams import stream
from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.findings import by_model, fit_quietly
from dynobs.studies.beierholm.learners import (
    median_parameters,
    median_values,
    predicted_trials,
    tracking_error,
)
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, LEARNERS
from dynobs.studies.stacking import stacked

GAMMAS = np.arange(20) / 20
ADAPTATION_FRAMES = 3


@dataclass(frozen=True)
class Plan:
    """The seed and the size of a run."""

    seed: int
    quick: bool
    jobs: int | None

    @property
    def method(self) -> str:
        return "ml" if self.quick else "mcmc"

    def seed_for(self, *purpose: object) -> int:
        return int(stream(self.seed, "beierholm", *purpose).integers(2**31))

    def design(self, name: str, subjects: int, purpose: str, **settings: object) -> pd.DataFrame:
        trials = design_settings(name)["trials"]
        if self.quick:
            subjects, trials = min(subjects, 3), trials // (6 if "frames" in settings else 2)
        return design(name, subjects, trials, self.seed_for(purpose, name), **settings)


def learner(name: str) -> Model:
    """A model as the paper has it: five buttons, and no lapses."""
    return model(name, buttons=PAPER_BUTTONS, fixed={"lapse": 0})


def experiment(name: str, plan: Plan) -> pd.DataFrame:
    """One of the four experiments, answered by Bayesian learners at Table 2's medians."""
    printed = paper.EXPERIMENTS[name]
    trials = plan.design(name, printed.subjects, "experiment")
    return learner(BAYESIAN).simulate(trials, printed.bayesian, plan.seed_for("responses", name))


def control(observer: str, name: str, plan: Plan) -> pd.DataFrame:
    """The same trials, answered by the instantaneous learner or by the static observer."""
    printed = paper.EXPERIMENTS[name]
    trials, values = plan.design(name, printed.subjects, "experiment"), printed.instantaneous
    if observer == paper.STATIC:
        # Its hidden visual noise is the cloud's nominal SD, to the nearest degree.
        level = trials["visual_sd_nominal"].round().astype(int)
        trials = trials.assign(visual=trials["visual_nominal"], visual_level=level)
        values = values | {f"sigma_visual[{each}]": each for each in level.unique()}
    return learner(observer).simulate(trials, values, plan.seed_for(observer, name))


@dataclass(frozen=True, eq=False)
class FiveDots:
    """Figure 6 for one sequence. `beliefs` are about `clouds`, at the fits' median values."""

    tables: dict[str, pd.DataFrame]
    clouds: pd.DataFrame
    beliefs: dict[str, pd.DataFrame]


def five_dots(name: str, plan: Plan) -> FiveDots:
    """Fit both learners to Bayesian observers who see five matched dots on every frame."""
    frames = plan.design(
        name, paper.FIVE_DOT_SUBJECTS, "five dots", n_dots=5, dots="matched", frames=True
    )
    seed = plan.seed_for("five dots' responses", name)
    trials = learner(BAYESIAN).simulate(frames, paper.FIVE_DOT_OBSERVER, seed)
    fits = {
        each: fit_quietly(learner(each), trials, "ml", seed, plan.jobs)
        for each in (BAYESIAN, EXPONENTIAL)
    }
    summaries = {each: found.summary() for each, found in fits.items()}
    scores = {
        each: found.scores().set_index("subject")["log_likelihood"] for each, found in fits.items()
    }
    predicted = {each: predicted_trials(learner(each), trials, summaries[each]) for each in fits}
    beliefs = {each: found.beliefs() for each, found in fits.items()}
    tables = {
        "medians": median_parameters(summaries.values(), seed=seed),
        "advantage": (scores[BAYESIAN] - scores[EXPONENTIAL]).rename("advantage").reset_index(),
        "notes": pd.concat([found.notes(checks=False) for found in fits.values()]),
        "weights": by_model(analysis.mirrored_weights, predicted, bins=15),
    }
    if name == paper.JUMPS:
        tables["adaptation"] = stacked(
            {each: _adaptation(trials, beliefs[each]) for each in fits}, "model"
        )
    clouds = trials[trials["subject"] == 1]
    courses = {each: learner(each).beliefs(clouds, median_values(summaries[each])) for each in fits}
    return FiveDots(tables, clouds, courses)


def _adaptation(frames: pd.DataFrame, beliefs: pd.DataFrame) -> pd.DataFrame:
    """The share of the way to the new SD that an estimate has gone, three frames into a jump."""
    sd, estimate = frames["visual_sd_nominal"], beliefs["visual_variance"] ** 0.5
    step = sd.groupby(frames["subject"]).diff()
    before = estimate.shift()
    reached, target = (
        each.groupby(frames["subject"]).shift(1 - ADAPTATION_FRAMES) for each in (estimate, sd)
    )
    share = (reached - before) / (target - before)
    return pd.DataFrame(
        {"direction": ["up", "down"], "share": [share[step > 4].mean(), share[step < -4].mean()]}
    )


def tracking(plan: Plan) -> pd.DataFrame:
    """Each learner's error in the variance of sampled clouds, learning from every frame."""
    parts = []
    for dots, gamma in paper.TRACKING_GAMMA.items():
        frames = plan.design(paper.SINUSOID, 1, f"tracking {dots}", n_dots=dots, frames=True)

        def error(name: str, gamma: float, frames: pd.DataFrame = frames) -> pd.DataFrame:
            return tracking_error(
                learner(name), frames, own_values(name, paper.FIVE_DOT_OBSERVER | {"gamma": gamma})
            )

        best = min(GAMMAS, key=lambda value: error(EXPONENTIAL, value)["median"].item())
        table = pd.concat([error(name, gamma) for name in LEARNERS])
        table.insert(0, "n_dots", dots)
        parts.append(table.assign(best_gamma=np.where(table["model"] == EXPONENTIAL, best, np.nan)))
    return pd.concat(parts, ignore_index=True)


def own_values(name: str, values: dict[str, float]) -> dict[str, float]:
    """Those of the values that this learner has a parameter for."""
    known = {record.name for record in learner(name).declare(None)}
    return {key: value for key, value in values.items() if key in known}

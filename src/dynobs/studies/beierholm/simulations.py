"""Simulated observers: the paper's experiments, the controls, and its own simulation studies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynobs import analysis
from dynobs.analysis.weights import has_jumps
from dynobs.designs import design, design_settings
from dynobs.inference import Fit
from dynobs.models import Model, model
from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.experiment import Experiment, by_model
from dynobs.studies.beierholm.grid import grid_comparison
from dynobs.studies.beierholm.learners import median_values, percent_errors, predicted_trials
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, INSTANTANEOUS, LOG, SEQUENCES
from dynobs.studies.findings import Findings, Numbers, fit_quietly, select, serious_notes, step
from dynobs.studies.reproducing import Cohort
from dynobs.studies.simulation.recovery import recover
from dynobs.trials import refuse, require

AS_PRINTED: dict[str, Any] = {"buttons": paper.BUTTONS, "fixed": {"lapse": 0}}
NO_FACTOR = "log-learner without n/(n + 1)"
CONTROLS = {INSTANTANEOUS: "the instantaneous learner", paper.STATIC: "the static observer"}


def learner(name: str) -> Model:
    return model(name, **AS_PRINTED)


def subjects(cohort: Cohort, data: pd.DataFrame | None) -> dict[str, "Reproduced"]:
    """An experiment for each sequence: Bayesian learners at Table 2's medians, or a user's."""
    tables = (
        {n: _simulated_trials(cohort, n, BAYESIAN) for n in SEQUENCES}
        if data is None
        else _split(data)
    )
    found = {
        name: Reproduced(trials, {}, _settings(cohort, name), AS_PRINTED, False, sequence=name)
        for name, trials in tables.items()
    }
    for each in () if data is None else found.values():
        each.apply_inclusion()
    return found


def simulations(cohort: Cohort) -> dict[str, Findings]:
    return {
        **{
            f"{o}, {n}": Experiment(_simulated_trials(cohort, n, o))
            for o in CONTROLS
            for n in SEQUENCES
        },
        **{f"five dots, {name}": FiveDots(cohort, name) for name in paper.FIVE_DOT_ADVANTAGE},
        **{f"tracking {dots} dots": Tracking(cohort, dots) for dots in paper.TRACKING_ERRORS},
        **{f"recovery, {name}": Recovery(cohort, name) for name in paper.LEARNERS},
    }


@dataclass(eq=False)
class Reproduced(Experiment):
    """One of the paper's four experiments."""

    sequence: str = ""

    @step
    def numbers(self) -> Numbers:
        name, ours = self.sequence, median_values(select(self.parameters, model=BAYESIAN))
        gamma = median_values(select(self.parameters, model=EXPONENTIAL))["gamma"]
        found = {key: (value, ours[key]) for key, value in paper.MEDIANS[name, BAYESIAN].items()}
        gain = self.score(INSTANTANEOUS) - self.score(BAYESIAN)
        found |= {
            "gamma": (paper.GAMMA[name], gamma),
            "advantage over instantaneous-learner": (paper.WAIC_GAIN[name], gain),
        }
        if name in paper.CONTINUOUS:
            score = self.score(BAYESIAN) / select(self.scores, model=BAYESIAN)["n_trials"].sum()
            found["score a trial"] = paper.WAIC[name] / paper.SUBJECTS[name] / 1676, score
            found["horizon"] = paper.HORIZON[name], self.horizon["seconds"].median()
        return found


@dataclass(eq=False)
class FiveDots(Findings):
    """Figure 6: learners fitted to twelve Bayesian observers who see five dots on each trial."""

    cohort: Cohort
    sequence: str

    @step
    def fits(self) -> dict[str, Fit]:
        clouds = _design(self.cohort, self.sequence, 12, "five dots", n_dots=5, dots="matched")
        settings = _settings(self.cohort, "five dots", self.sequence)
        settings["method"] = "ml"  # in the first cohort too, as in the paper
        trials = learner(BAYESIAN).simulate(clouds, paper.FIVE_DOT_OBSERVER, settings["seed"])
        fits = {
            n: fit_quietly(learner(n), trials, **settings) for n in (BAYESIAN, LOG, EXPONENTIAL)
        }
        # The number of dots enters this learner only through that factor.
        return fits | {
            NO_FACTOR: fit_quietly(learner(LOG), trials.assign(n_dots=10**6), **settings)
        }

    @step
    def fit_notes(self) -> pd.DataFrame:
        return serious_notes(*self.fits.values())

    @step
    def weights(self) -> pd.DataFrame:
        fits = [self.fits[name] for name in (BAYESIAN, LOG, EXPONENTIAL)]
        predicted = {f.label: predicted_trials(f.model, f.trials, f.summary()) for f in fits}
        return by_model(analysis.mirrored_weights, predicted, bins=15)

    def adaptation(self, name: str) -> list[float]:
        """The share of an up-jump, and of a down-jump, that a learner covers on the next trial."""
        trials, estimate = self.fits[name].trials, self.fits[name].beliefs()["visual_variance"]
        before = (estimate**0.5).groupby(trials["subject"]).shift()
        share = (estimate**0.5 - before) / (trials["visual_sd"] - before)
        change = trials.groupby("subject")["visual_sd"].diff()
        return [share[change > 4].mean(), share[change < -4].mean()]

    @step
    def numbers(self) -> Numbers:
        found: Numbers = {}
        best = self.fits[BAYESIAN].scores()["log_likelihood"].mean()
        for name, fit in self.fits.items():
            ours = median_values(fit.summary())
            printed = paper.FIVE_DOT_FITS[self.sequence, name if name == BAYESIAN else EXPONENTIAL]
            found |= {f"{name}: {key}": (value, ours[key]) for key, value in printed.items()}
            if name != BAYESIAN:
                lead = best - fit.scores()["log_likelihood"].mean()
                found[f"advantage over {name}"] = paper.FIVE_DOT_ADVANTAGE[self.sequence], lead
        return found


@dataclass(eq=False)
class Tracking(Findings):
    """How well the learners follow the variance of sampled clouds on the sinusoid."""

    cohort: Cohort
    dots: int

    @step
    def clouds(self) -> pd.DataFrame:
        return _design(self.cohort, paper.SINUSOID, 1, "grid", n_dots=self.dots)

    @step
    def grid_filter(self) -> pd.DataFrame:
        return grid_comparison(self.clouds, paper.MEDIANS[paper.SINUSOID, BAYESIAN])

    @step
    def numbers(self) -> Numbers:
        frames = _design(self.cohort, paper.SINUSOID, 1, self.dots, n_dots=self.dots, frames=True)
        printed, gamma = paper.TRACKING_ERRORS[self.dots], paper.TRACKING_GAMMA[self.dots]

        sd, unanswered = frames["visual_sd_nominal"].to_numpy(), frames.assign(response=np.nan)
        # The frames are many, so each learner prepares them once for all values of γ.
        learners = {
            name: learner(name).with_data_defaults(frames).likelihood(unanswered)
            for name in (INSTANTANEOUS, BAYESIAN, LOG, EXPONENTIAL)
        }

        def error(name: str, gamma: float = gamma, statistic: Callable = np.median) -> float:
            values = _values_for(name, paper.FIVE_DOT_OBSERVER | {"gamma": gamma})
            beliefs = learners[name].beliefs(learners[name].space.vector(values))
            return float(statistic(percent_errors(beliefs["visual_variance"], sd)))

        found = {}
        for name in learners:
            found[f"{name}: median error"] = printed.get(name, printed[EXPONENTIAL]), error(name)
        for name in (LOG, EXPONENTIAL):
            errors = pd.Series({each: error(name, each) for each in np.arange(20) / 20})
            found[f"{name}: best gamma"] = gamma, errors.idxmin()
        mean = error(INSTANTANEOUS, statistic=np.mean)
        return found | {f"{INSTANTANEOUS}: mean error": (printed[INSTANTANEOUS], mean)}


@dataclass(eq=False)
class Recovery(Findings):
    """Appendix 1: a learner fitted to its own responses on the fast walk, six times at each set."""

    cohort: Cohort
    name: str

    @step
    def study(self) -> dict[str, pd.DataFrame]:
        trials = _design(self.cohort, paper.WALK_2, 6, "recovery")
        sets = [_values_for(self.name, values) for values in paper.RECOVERY_SETS]
        replicates, settings = 1 if self.cohort.quick else 6, _settings(self.cohort, self.name)
        return recover(
            learner(self.name), trials, sets, replicates, figures=False, **settings
        ).tables

    @step
    def numbers(self) -> Numbers:
        bias = self.study["recovery"].set_index("parameter")["percent_error_median"]
        return {f"{name}: median bias (%)": (np.nan, value) for name, value in bias.items()}


def _settings(cohort: Cohort, *purpose: str) -> dict[str, Any]:
    """No claim rests on a subject's own intervals, so maximum likelihood makes none."""
    effort = {"method": "mcmc"} if cohort.full else {"method": "ml", "starts": 2}
    return {
        "seed": cohort.seed_for("fits", *purpose),
        "jobs": cohort.jobs,
        "intervals": False,
        **effort,
    }


def _design(cohort: Cohort, name: str, count: int, purpose: object, **options: Any) -> pd.DataFrame:
    trials = design_settings(name)["trials"]
    if cohort.quick:
        count, trials = min(count, 3), trials // (6 if "frames" in options else 2)
    return design(name, count, trials, cohort.seed_for(purpose, name), **options)


def _simulated_trials(cohort: Cohort, sequence: str, observer: str) -> pd.DataFrame:
    """One of the four experiments, answered by observers at Table 2's medians."""
    trials = _design(cohort, sequence, paper.SUBJECTS[sequence], "experiment")
    values = paper.MEDIANS[sequence, BAYESIAN if observer == BAYESIAN else INSTANTANEOUS]
    if observer == paper.STATIC:
        # Its hidden visual noise is the cloud's nominal SD, to the nearest degree.
        level = trials["visual_sd_nominal"].round().astype(int)
        trials = trials.assign(visual=trials["visual_nominal"], visual_level=level)
        values = values | {f"sigma_visual[{each}]": each for each in level.unique()}
    return learner(observer).simulate(trials, values, cohort.seed_for(observer, sequence))


def _values_for(name: str, values: dict[str, float]) -> dict[str, float]:
    """Those of the values that this learner has a parameter for."""
    known = {record.name for record in learner(name).declare(None)}
    return {key: value for key, value in values.items() if key in known}


def _split(data: pd.DataFrame) -> dict[str, pd.DataFrame]:
    require(data, ["time", "response", *learner(BAYESIAN).columns], "This reproduction")
    if "sequence" not in data:
        return {_likeliest_sequence(data): data}
    known = data["sequence"].isin(SEQUENCES).to_numpy()
    refuse(data, ~known, "sequence", f"is not one of {', '.join(SEQUENCES)}")
    return {name: rows for name in SEQUENCES if len(rows := data[data["sequence"] == name])}


def _likeliest_sequence(data: pd.DataFrame) -> str:
    if has_jumps(data):
        return paper.JUMPS
    power = analysis.noise_spectrum(data)["amplitude"] ** 2
    if power[0] > 0.98 * power.sum():
        return paper.SINUSOID
    return paper.WALK_1 if analysis.find_period(data) > 60 else paper.WALK_2

"""Fitting one subject."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.inference import criteria
from dynobs.inference.bootstrap import resample_model, resample_trials
from dynobs.inference.diagnostics import Diagnostics
from dynobs.inference.evidence import Evidence
from dynobs.inference.mcmc import Sample, sample
from dynobs.inference.ml import Maximum, Search, maximise, without_effect
from dynobs.inference.plan import Task
from dynobs.inference.posterior import Posterior, WaicWitness
from dynobs.inference.result import Note, SubjectFit
from dynobs.inference.settings import CHAINS
from dynobs.inference.waic import waic
from dynobs.models import Likelihood
from dynobs.parameters import Space

_ROUGH_EVIDENCE = 0.5  # a standard error
_VAGUE = 3.0  # a standard error, in prior SDs


def fit_subject(task: Task) -> SubjectFit:
    with ThreadPoolExecutor(task.threads) as threads, task.naming_errors():
        likelihood = replace(task.fittable(), threads=threads if task.threads > 1 else None)
        return (_by_ml if task.settings.method == "ml" else _by_mcmc)(task, likelihood)


def _by_ml(task: Task, likelihood: Likelihood) -> SubjectFit:
    space = likelihood.space
    doubts = likelihood.check_data()
    maximum = finite_maximum(task, likelihood)
    values, search = maximum.values, Search(likelihood)
    doubts += likelihood.check_maximum(values)
    if not maximum.settled:
        doubts.append("The search for the maximum did not settle.")
    idle = without_effect(likelihood, values)
    on_bound = ((values <= space.lower) | (values >= space.upper)) & ~idle
    angle_sd = np.where(idle, np.inf, search.angle_sd(values) if space.names else 0)
    draws = _replicates(task, likelihood, values)
    if draws is None:
        sd = np.where(
            on_bound | idle,
            np.nan,
            search.angles.slope(search.points(values), values) * search.angles.stretch * angle_sd,
        )
    else:
        sd = np.where(idle, np.nan, draws[0].std(axis=0, ddof=min(1, draws.shape[1] - 1)))
    columns = {"estimate": values, "sd": sd, "on_bound": on_bound, "angle_sd": angle_sd}
    vague = (angle_sd * search.angles.stretch > _VAGUE) & ~idle & ~on_bound
    if vague.any():
        doubts.append(
            f"The data barely limit {', '.join(np.array(space.names)[vague])}: very different "
            "values fit about as well. Read the intervals, fix a parameter, or use MCMC."
        )
    notes = [Note(doubt) for doubt in doubts] + _limit_notes(space, values, on_bound, idle)
    return _result(task, likelihood, maximum, columns, draws, {}, notes)


def _replicates(task: Task, likelihood: Likelihood, values: np.ndarray) -> np.ndarray | None:
    n, rng = task.settings.bootstrap, task.stream("bootstrap")
    if not n:
        return None
    if (task.settings.resample or task.model.resample) == "trials" or not values.size:
        return resample_trials(likelihood, values, n, rng)[None]
    return resample_model(likelihood, values, n, rng)[None]


def _limit_notes(
    space: Space, values: np.ndarray, on_bound: np.ndarray, idle: np.ndarray
) -> list[Note]:
    notes = []
    for record, value, bound, useless in zip(space.free, values, on_bound, idle, strict=True):
        if useless:
            problem = "changes nothing at the maximum, so its estimate is arbitrary"
            notes.append(Note(f"{record.name} {problem}."))
        elif bound and value in record.support:
            message = f"The maximum lies on a bound: {record.name} = {value:g}."
            notes.append(Note(message, serious=bool(value != record.neutral)))
        elif bound:
            notes.append(
                Note(
                    f"The maximum lies on a bound of the search: {record.name} = {value:.3g}. "
                    "The data do not limit it on that side, so this is no estimate."
                )
            )
    return notes


def _by_mcmc(task: Task, likelihood: Likelihood) -> SubjectFit:
    space, settings = likelihood.space, task.settings
    notes = [Note(doubt) for doubt in likelihood.check_data()]
    maximum = finite_maximum(task, likelihood)
    if not space.names:
        nothing = np.empty((CHAINS, settings.kept, 0)), Diagnostics(*np.empty((3, 0)))
        found = Sample(*nothing, 0, Evidence(maximum.log_likelihood, 0.0))
        return from_sample(task, likelihood, found, maximum, notes)
    posterior = Posterior(likelihood)
    witness = WaicWitness(posterior)
    found = sample(posterior, posterior.modes(maximum), settings, task.stream("mcmc"), witness)
    found = found._replace(draws=posterior.values(found.draws))
    witnessed = witness.tally.scores() if found.steps == settings.kept else None
    return from_sample(task, likelihood, found, maximum, notes, witnessed)


def finite_maximum(task: Task, likelihood: Likelihood) -> Maximum:
    """The one search for the maximum, with which every method of fitting begins."""
    maximum = maximise(likelihood, task.settings.starts)
    if not np.isfinite(maximum.log_likelihood):
        raise InputError("The likelihood is not finite at any parameters that were tried.")
    return maximum


def from_sample(
    task: Task,
    likelihood: Likelihood,
    found: Sample,
    maximum: Maximum,
    notes: list[Note],
    known_waic: dict[str, float] | None = None,
) -> SubjectFit:
    """The result for draws of the parameters' values. AIC and BIC come from `maximum`."""
    flat = np.concatenate(found.draws)
    columns = {"estimate": np.median(flat, axis=0), "sd": flat.std(axis=0, ddof=1)}
    columns |= found.diagnostics._asdict()
    failed = found.diagnostics.shortfalls(task.settings) > 1
    if failed.any():
        notes = [*notes, unconverged(np.array(likelihood.space.names)[failed].tolist(), found)]
    scores = (known_waic or waic(likelihood, found.draws)) | {"converged": not failed.any()}
    if found.evidence:
        scores |= found.evidence._asdict()
        if (error := found.evidence.log_evidence_se) > _ROUGH_EVIDENCE:
            notes = [*notes, Note(f"The log evidence is rough: its standard error is {error:.1f}.")]
    return _result(task, likelihood, maximum, columns, found.draws, scores, notes)


def unconverged(names: list[str], found: Sample) -> Note:
    r_hat, ess, tail = found.diagnostics
    return Note(
        f"The chains did not converge in {found.steps:,} steps for {', '.join(names)} (R-hat up "
        f"to {r_hat.max():.3f}, ESS down to {ess.min():.0f}, and {tail.min():.0f} in the tails). "
        "Raise max_steps, or fix a parameter that the data do not inform."
    )


def _result(
    task: Task,
    likelihood: Likelihood,
    maximum: Maximum,
    columns: dict[str, np.ndarray],
    draws: np.ndarray | None,
    more_scores: dict[str, Any],
    notes: list[Note],
) -> SubjectFit:
    space, n_free = likelihood.space, len(likelihood.space.names)
    described = {
        "parameter": space.names,
        "maximum": maximum.values.tolist(),
        "prior": [str(record.prior) for record in space.free],
        "lower_limit": space.lower.tolist(),
        "upper_limit": space.upper.tolist(),
        "logarithmic": [record.is_scale for record in space.free],
    }
    scores = {
        "n_trials": len(likelihood.scored),
        "n_parameters": n_free,
        "log_likelihood": maximum.log_likelihood,
        **criteria.penalised(maximum.log_likelihood, n_free, likelihood.counts.sum()),
        "converged": maximum.settled,
    }
    parameters = described | {name: values.tolist() for name, values in columns.items()}
    return SubjectFit(parameters, scores | more_scores, tuple(notes), draws)

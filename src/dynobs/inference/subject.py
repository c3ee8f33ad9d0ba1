"""Fitting one subject."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from dynobs.inference import criteria, nuts
from dynobs.inference.diagnostics import Diagnostics
from dynobs.inference.estimates import best_maximum, estimate
from dynobs.inference.evidence import Evidence
from dynobs.inference.mcmc import Sample, sample
from dynobs.inference.ml import Maximum, Search
from dynobs.inference.plan import Task
from dynobs.inference.posterior import Posterior, WaicWitness
from dynobs.inference.result import Note, SubjectFit
from dynobs.inference.settings import CHAINS
from dynobs.inference.waic import waic
from dynobs.models import Likelihood

MOST_FOR_METROPOLIS = 24  # free parameters; NUTS samples larger models
_ROUGH_EVIDENCE = 0.5  # a standard error


def fit_subject(task: Task) -> SubjectFit:
    with ThreadPoolExecutor(task.threads) as threads, task.naming_errors():
        likelihood = replace(task.fittable(), threads=threads if task.threads > 1 else None)
        return (_by_ml if task.settings.method == "ml" else _by_mcmc)(task, likelihood)


def _by_ml(task: Task, likelihood: Likelihood) -> SubjectFit:
    doubts = [Note(doubt) for doubt in likelihood.check_data()]
    maximum, columns, draws, notes = estimate(task, likelihood)
    scores = likelihood.scores(maximum.values)
    return _result(likelihood, maximum, columns, draws, scores, doubts + notes)


def _by_mcmc(task: Task, likelihood: Likelihood) -> SubjectFit:
    space, settings = likelihood.space, task.settings
    notes = [Note(doubt) for doubt in likelihood.check_data()]
    maximum, _ = best_maximum(task, Search(likelihood))
    if not space.names:
        nothing = np.empty((CHAINS, settings.kept, 0)), Diagnostics(*np.empty((3, 0)))
        found = Sample(*nothing, 0, Evidence(maximum.log_likelihood, 0.0))
        return from_sample(task, likelihood, found, maximum, notes)
    posterior, rng, witnessed = Posterior(likelihood), task.stream("mcmc"), None
    modes = posterior.modes(maximum)
    if len(space.names) > MOST_FOR_METROPOLIS:
        found = nuts.sample(posterior, posterior.gradient, modes, settings, rng)
    else:
        witness = WaicWitness(posterior)
        found = sample(posterior, modes, settings, rng, witness)
        witnessed = witness.tally.scores() if found.steps == settings.kept else None
    if found.divergent > nuts.MOST_DIVERGENT:
        problem = "so the posterior's tails may be wrong. Fix a parameter, or narrow its prior"
        notes.append(Note(f"{found.divergent:.0%} of the sampler's steps diverged, {problem}."))
    found = found._replace(draws=posterior.values(found.draws))
    return from_sample(task, likelihood, found, maximum, notes, witnessed)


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
    return _result(likelihood, maximum, columns, found.draws, scores, notes)


def unconverged(names: list[str], found: Sample) -> Note:
    r_hat, ess, tail = found.diagnostics
    return Note(
        f"The chains did not converge in {found.steps:,} steps for {', '.join(names)} (R-hat up "
        f"to {r_hat.max():.3f}, ESS down to {ess.min():.0f}, and {tail.min():.0f} in the tails). "
        "Raise max_steps, or fix a parameter that the data do not inform."
    )


def _result(
    likelihood: Likelihood,
    maximum: Maximum,
    columns: dict[str, Any],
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
        "n_trials": int(np.ceil(likelihood.weights[likelihood.scored]).sum()),
        "n_parameters": n_free,
        "log_likelihood": maximum.log_likelihood,
        **criteria.penalised(maximum.log_likelihood, n_free, likelihood.counts.sum()),
        "converged": maximum.settled,
    }
    parameters = described | {
        name: own if isinstance(own, list) else own.tolist() for name, own in columns.items()
    }
    return SubjectFit(parameters, scores | more_scores, tuple(notes), draws)

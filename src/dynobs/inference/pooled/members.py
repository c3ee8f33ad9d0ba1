"""Each subject's part in a pooled fit: where its chains start, and its result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.inference.estimates import best_maximum
from dynobs.inference.evidence import Evidence
from dynobs.inference.mcmc import Sample, WarmUp, laplace
from dynobs.inference.ml import Maximum, Search
from dynobs.inference.plan import Task
from dynobs.inference.posterior import Posterior
from dynobs.inference.result import Note, SubjectFit
from dynobs.inference.subject import from_sample


class Start(NamedTuple):
    """What one subject's data say alone."""

    maximum: Maximum
    notes: list[Note]
    values: np.ndarray  # (n, free), roughly from its own posterior
    log_likelihoods: np.ndarray  # their log-likelihoods
    evidence: Evidence  # under its own priors, so that subjects stay independent in a comparison

    @classmethod
    def restored(cls, stored: list[Any]) -> "Start":
        maximum, notes, values, log_likelihoods, evidence = stored
        notes = [Note(*note) for note in notes]
        return cls(Maximum(*maximum), notes, values, log_likelihoods, Evidence(*evidence))


def start(task: Task) -> Start:
    with task.naming_errors():
        likelihood, rng = task.fittable(), task.stream("pooled start")
        space = likelihood.space
        if not space.names:
            raise InputError("No parameter is free, so there is nothing to pool.")
        notes = [Note(doubt) for doubt in likelihood.check_data()]
        maximum, posterior = best_maximum(task, Search(likelihood))[0], Posterior(likelihood)
        warm_up = WarmUp(posterior, laplace(posterior.modes(maximum)), rng)
        warm_up.improve(effort=1)
        count = 64 + 2 * len(space.names) ** 2
        values = posterior.values(warm_up.resample(count)[0])
        return Start(maximum, notes, values, likelihood.total(values), warm_up.evidence(2000))


def finish(work: tuple[Task, Start, Sample, Mapping[str, str]]) -> SubjectFit:
    """A subject's result. It lists the priors behind the population, and not its own."""
    task, alone, found, priors = work
    found = found._replace(evidence=alone.evidence)
    with task.naming_errors():
        result = from_sample(task, task.likelihood(), found, alone.maximum, alone.notes)
    listed = [priors[name] for name in result.parameters["parameter"]]
    return replace(result, parameters=result.parameters | {"prior": listed})

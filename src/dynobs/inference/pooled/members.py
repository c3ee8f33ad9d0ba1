"""Each subject's part in a pooled fit: its group, where its chains start, and its result."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.inference.estimates import best_maximum
from dynobs.inference.evidence import Evidence
from dynobs.inference.mcmc import Sample, WarmUp, laplace
from dynobs.inference.ml import Maximum, Search
from dynobs.inference.plan import Plan, Task
from dynobs.inference.posterior import Posterior
from dynobs.inference.result import Note, SubjectFit
from dynobs.inference.subject import from_sample
from dynobs.trials import labels, refuse, require, text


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


def subjects_by_group(plan: Plan, chosen: Collection[Hashable]) -> dict[str, list[Hashable]]:
    """The groups, in the order of their labels. Without a column there is one, with no name."""
    column, groups = plan.settings.groups, {"": list(chosen)}
    if column is not None:
        require(plan.trials, [column], "Comparing groups")
        codes, names = labels(plan.trials, column)
        refuse(plan.trials, codes < 0, column, "stands where a group is needed")
        groups = {name: [] for name in names}
        for subject in chosen:
            rows = plan.rows[subject]
            if np.ptp(codes[rows]):
                raise InputError(
                    f"Subject {text(subject)} has more than one {column}, so that is a condition "
                    f"and not a group. Vary a parameter by it: vary={{NAME: {column!r}}}."
                )
            groups[names[codes[rows[0]]]].append(subject)
    for name, subjects in groups.items():
        if len(subjects) < 2:
            where = "the table" if column is None else f"the group {name!r}"
            count = "one" if subjects else "none"
            count += " that can be fitted" * (len(chosen) < len(plan.rows))
            raise InputError(f"Pooling needs two or more subjects, and {where} has {count}.")
    return groups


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

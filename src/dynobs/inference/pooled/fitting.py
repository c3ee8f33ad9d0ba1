"""A pooled fit from start to finish."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.inference import settings as separate
from dynobs.inference.diagnostics import diagnose
from dynobs.inference.mcmc import Sample
from dynobs.inference.plan import Plan
from dynobs.inference.pooled import members
from dynobs.inference.pooled.drawing import Group
from dynobs.inference.pooled.sampler import CHAINS
from dynobs.inference.pooled.summary import Quantity, population_result, quantities
from dynobs.inference.result import Fit, Note, SubjectFit
from dynobs.inference.settings import Settings
from dynobs.inference.subject import unconverged
from dynobs.inference.workers import Progress, as_finished, thread_count
from dynobs.models import Likelihood
from dynobs.parameters import Parameter
from dynobs.streams import stream

MOST_PARAMETERS = 40
_PATIENCE = 10  # times the kept draws; chains with more still to go start again, thoroughly
_WORTH_A_STRETCH = 2  # the shortfall above which that move repays its likelihoods


class _Drawn(NamedTuple):
    keys: list[Quantity]
    population: Sample
    subjects: dict[Hashable, Sample]


def fit_pooled(
    plan: Plan, jobs: int | None = None, client: Any = None, progress: Progress | None = None
) -> Fit:
    """Fit a plan whose settings are `hierarchical`.

    The chains couple the subjects at every step, so they run here, on threads. A Dask `client`
    takes the work on single subjects before and after.
    """
    if not plan.settings.hierarchical:
        raise InputError("A pooled fit needs the setting hierarchical=True.")
    report, label = progress or (lambda *_: None), plan.model.label
    grouping, tasks = members.subjects_by_group(plan), {task.subject: task for task in plan.tasks()}
    likelihoods = {subject: task.likelihood() for subject, task in tasks.items()}
    records, starts = _common_records(plan, likelihoods), {}
    for task, done in as_finished(members.start, tasks.values(), jobs, client):
        starts[task.subject] = done.result()
        report(f"{label}, each subject alone", len(starts), len(tasks))
    with ThreadPoolExecutor(thread_count(jobs)) as threads:
        groups = {
            name: Group(
                records,
                {subject: likelihoods[subject] for subject in subjects},
                starts,
                threads.map if thread_count(jobs) > 1 else map,
                stream(plan.settings.seed, "pooled", name),
            )
            for name, subjects in grouping.items()
        }
        drawn = _draw(groups, plan.settings, lambda *done: report(f"{label}, pooled", *done))
    work = [(task, starts[subject], drawn.subjects[subject]) for subject, task in tasks.items()]
    finished = as_finished(members.finish, work, jobs, client)
    results = {
        task.subject: members.with_priors(done.result(), records) for (task, _, _), done in finished
    }
    return plan.assemble(results, population=_population(drawn, groups, plan.settings))


def _common_records(plan: Plan, likelihoods: Mapping[Hashable, Likelihood]) -> dict[str, Parameter]:
    """One prior and one transform for everybody, scaled to the whole table's stimuli."""
    records = {record.name: record for record in plan.model.space(plan.trials).free}
    for likelihood in likelihoods.values():
        for record in likelihood.space.free:
            records.setdefault(record.name, record)
    if len(records) > MOST_PARAMETERS:
        raise InputError(
            f"A pooled fit takes up to {MOST_PARAMETERS} parameters and levels, and this has "
            f"{len(records)}. Fix or share some, or vary them by fewer levels."
        )
    return records


def _draw(groups: Mapping[str, Group], settings: Settings, report: Any) -> _Drawn:
    """Draw on until the diagnostics pass. The chains share the draws and steps of a usual four."""
    kept, most = (
        max(10, n * separate.CHAINS // CHAINS) for n in (settings.kept, settings.max_steps)
    )
    for thorough in (False, True):
        for group in groups.values():
            group.warm_up(thorough)
        steps, wanted = 0, kept
        while steps < wanted:
            for step in range(steps, wanted):
                for group in groups.values():
                    group.step(kept)
                report(step + 1, wanted)
            steps = wanted
            drawn, shortfall = _diagnosed(groups, settings, kept, steps, steps == most)
            if shortfall <= 1 or steps == most:
                return drawn
            if thorough or steps * (shortfall - 1) < _PATIENCE * kept:
                wanted = min(most, math.ceil(steps * np.clip(shortfall, 1.2, 2)))
            if not thorough and shortfall > _WORTH_A_STRETCH:
                for group in groups.values():
                    group.chains.stretches = 1
    raise AssertionError("the last attempt runs to the end")


def _diagnosed(
    groups: Mapping[str, Group], settings: Settings, kept: int, steps: int, last: bool
) -> tuple[_Drawn, float]:
    """The draws so far, and their shortfall. The subjects wait until the population passes."""
    found = quantities({name: group.population_draws(kept) for name, group in groups.items()})
    draws = np.stack(list(found.values()), axis=2)
    drawn = _Drawn(list(found), Sample(draws, diagnose(draws), steps), {})
    if last or drawn.population.diagnostics.shortfall(settings) <= 1:
        for group in groups.values():
            for subject, draws in group.subject_draws(kept).items():
                drawn.subjects[subject] = Sample(draws, diagnose(draws), steps)
    samples = [drawn.population, *drawn.subjects.values()]
    return drawn, max(each.diagnostics.shortfall(settings) for each in samples)


def _population(drawn: _Drawn, groups: Mapping[str, Group], settings: Settings) -> SubjectFit:
    found = drawn.population
    failed = found.diagnostics.shortfalls(settings) > 1
    names = [key.name for key, bad in zip(drawn.keys, failed, strict=True) if bad]
    notes = [unconverged(names, found)] if names else []
    for name, group in groups.items():
        holders = Counter(n for each in group.likelihoods.values() for n in each.space.names)
        if lone := [parameter for parameter, count in holders.items() if count == 1]:
            where = f" in the group {name}" * bool(name)
            problem = "so the prior sets most of that population's mean and all of its spread"
            notes.append(Note(f"One subject alone{where} has {', '.join(lone)}, {problem}."))
    scores = {"converged": not names, "steps": found.steps}
    return population_result(drawn.keys, found.draws, found.diagnostics, scores, notes)

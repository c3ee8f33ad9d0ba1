"""A pooled fit from start to finish."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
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
from dynobs.inference.result import Fit, Note, SubjectFit, restored
from dynobs.inference.settings import Settings
from dynobs.inference.subject import unconverged
from dynobs.inference.workers import Batch, Runner, thread_count
from dynobs.models import Likelihood
from dynobs.parameters import Parameter
from dynobs.streams import stream
from dynobs.trials import text
from dynobs.version import identify

MOST_PARAMETERS = 40
_PATIENCE = 10  # times the kept draws; chains with more still to go start again, thoroughly
_WORTH_A_STRETCH = 2  # the shortfall above which that move repays its likelihoods


class _Drawn(NamedTuple):
    keys: list[Quantity]
    population: Sample
    subjects: dict[Hashable, Sample]


def fit_pooled(plan: Plan, runner: Runner) -> Fit:
    """Fit a plan whose settings are `hierarchical`, without the subjects who cannot be fitted."""
    members.subjects_by_group(plan, plan.rows)  # a bad column should not wait for the first step
    batch = plan.batch(label=", each subject alone")
    (alone,) = runner.run(members.start, [batch], members.Start.restored)
    outcomes = dict(zip(plan.rows, alone, strict=True))
    starts = plan.succeeded(outcomes)
    key = identify("pooled", plan.identity, list(map(text, starts)))
    if stored := runner.load(key):
        population, *results = map(restored, stored)
    else:
        population, *results = found = _pool(plan, starts, runner)
        if not any(isinstance(each, Exception) for each in results):
            runner.save(key, found)
    return plan.assemble(outcomes | dict(zip(starts, results, strict=True)), population)


def _pool(plan: Plan, starts: Mapping[Hashable, members.Start], runner: Runner) -> list[Any]:
    """The population's result, and then each subject's outcome."""
    label, n_threads = plan.model.label, thread_count(runner.jobs)
    tasks = {task.subject: task for task in plan.tasks() if task.subject in starts}
    likelihoods = {subject: task.likelihood() for subject, task in tasks.items()}
    records = _common_records(plan, likelihoods)
    with ThreadPoolExecutor(n_threads) as threads:
        groups = {
            name: Group(
                records,
                {subject: likelihoods[subject] for subject in subjects},
                starts,
                threads.map if n_threads > 1 else map,
                stream(plan.settings.seed, "pooled", name),
            )
            for name, subjects in members.subjects_by_group(plan, starts).items()
        }
        drawn = _draw(groups, plan.settings, partial(runner.report, f"{label}, pooled"))
    priors = {name: str(record.prior) for name, record in records.items()}
    work = [(task, starts[s], drawn.subjects[s], priors) for s, task in tasks.items()]
    batch = Batch(f"{label}, scores", work, len(work))
    (results,) = replace(runner, store=None).run(members.finish, [batch])
    return [_population(drawn, groups, plan.settings), *results]


def _common_records(plan: Plan, likelihoods: Mapping[Hashable, Likelihood]) -> dict[str, Parameter]:
    """One prior and one transform for everybody, scaled to the whole table's stimuli."""
    trials = plan.trials.iloc[np.sort(np.concatenate([plan.rows[s] for s in likelihoods]))]
    records = {record.name: record for record in plan.model.space(trials).free}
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

"""A pooled fit from start to finish."""

import math
import time
from collections import Counter
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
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
from dynobs.inference.pooled.scoring import Scorer
from dynobs.inference.pooled.subjects import grouped, refuse_uncentred_terms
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
_CHECKPOINT_SECONDS, _CHECKPOINT_PAUSE = 10, 20  # the least wait; and in times its own duration


class _Drawn(NamedTuple):
    keys: list[Quantity]
    population: Sample
    subjects: dict[Hashable, Sample]


def fit_pooled(plan: Plan, runner: Runner) -> Fit:
    """Fit a plan whose settings are `hierarchical`, without the subjects who cannot be fitted."""
    refuse_uncentred_terms(plan)
    grouped(plan, plan.rows)  # a bad column should not wait for the first step
    batch = plan.batch(label=", each subject alone")
    (alone,) = runner.run(members.start, [batch], members.Start.restored)
    outcomes = dict(zip(plan.rows, alone, strict=True))
    starts = plan.succeeded(outcomes)
    key = identify("pooled", plan.identity, list(map(text, starts)))
    if stored := (runner.load(key) or {}).get("results"):
        population, *results = map(restored, stored)
    else:
        population, *results = found = _pool(plan, starts, runner, key)
        if not any(isinstance(each, Exception) for each in results):
            runner.save(key, {"results": found})  # in place of the chains' last checkpoint
    return plan.assemble(outcomes | dict(zip(starts, results, strict=True)), population)


def _pool(
    plan: Plan, starts: Mapping[Hashable, members.Start], runner: Runner, key: str
) -> list[Any]:
    """The population's result, and then each subject's outcome."""
    label, n_threads = plan.model.label, thread_count(runner.jobs)
    tasks = {task.subject: task for task in plan.tasks() if task.subject in starts}
    grouping = grouped(plan, starts)
    with ThreadPoolExecutor(n_threads) if n_threads > 1 else nullcontext() as threads:
        scorers = {
            name: Scorer({subject: tasks[subject] for subject in subjects}, threads, runner.client)
            for name, (subjects, _) in grouping.items()
        }
        likelihoods = {s: each for own in scorers.values() for s, each in own.likelihoods.items()}
        records = _common_records(plan, likelihoods)
        groups = {
            name: Group(
                records,
                grouping[name].covariates,
                scorer,
                starts,
                stream(plan.settings.seed, "pooled", name),
            )
            for name, scorer in scorers.items()
        }
        drawn = _Sampling(groups, plan.settings, runner, key, label).run()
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


class _Sampling:
    """All groups' chains, which go on from a checkpoint if the runner's store holds one."""

    def __init__(
        self, groups: Mapping[str, Group], settings: Settings, runner: Runner, key: str, label: str
    ) -> None:
        self.groups, self.settings, self.runner, self.key = groups, settings, runner, key
        # The chains share the draws and steps of the usual four.
        self.kept, self.most = (
            max(10, n * separate.CHAINS // CHAINS) for n in (settings.kept, settings.max_steps)
        )
        self.label, self.wanted, self.thorough = label, self.kept, False
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS
        if stored := runner.load(key):
            self.wanted, self.thorough = stored["wanted"], stored["thorough"]
            for name, group in groups.items():
                group.restore(stored["groups"][name])

    def run(self) -> _Drawn:
        """Draw on until the diagnostics pass, or until `max_steps`."""
        while True:
            self._advance()
            steps = self.wanted
            drawn, shortfall = self._diagnosed()
            if shortfall <= 1 or steps == self.most:
                return drawn
            if self.thorough or steps * (shortfall - 1) < _PATIENCE * self.kept:
                self.wanted = min(self.most, math.ceil(steps * np.clip(shortfall, 1.2, 2)))
                for group in self.groups.values():
                    group.chains.stretches = max(
                        group.chains.stretches, shortfall > _WORTH_A_STRETCH
                    )
            else:
                self.wanted, self.thorough = self.kept, True
                for group in self.groups.values():
                    group.start_again()

    def _advance(self) -> None:
        groups = self.groups.values()
        for group in groups:
            while group.windows or group.steps < self.wanted:
                group.warm_up() if group.windows else group.step(self.kept)
                self._checkpoint()
                done = sum(each.steps for each in groups)
                self.runner.report(f"{self.label}, pooled", done, self.wanted * len(groups))

    def _checkpoint(self) -> None:
        """Every so often, and seldom enough to take little of the time."""
        if (started := time.monotonic()) >= self._next_checkpoint:
            groups = {name: group.saved() for name, group in self.groups.items()}
            state = {"wanted": self.wanted, "thorough": self.thorough, "groups": groups}
            self.runner.save(self.key, state)
            now = time.monotonic()
            self._next_checkpoint = now + max(
                _CHECKPOINT_SECONDS, _CHECKPOINT_PAUSE * (now - started)
            )

    def _diagnosed(self) -> tuple[_Drawn, float]:
        """The draws so far, and their shortfall. The subjects wait until the population passes."""
        found = quantities({name: g.population_draws(self.kept) for name, g in self.groups.items()})
        draws, steps = np.stack(list(found.values()), axis=2), self.wanted
        drawn = _Drawn(list(found), Sample(draws, diagnose(draws), steps), {})
        if steps == self.most or drawn.population.diagnostics.shortfall(self.settings) <= 1:
            for group in self.groups.values():
                for subject, draws in group.subject_draws(self.kept).items():
                    drawn.subjects[subject] = Sample(draws, diagnose(draws), steps)
        samples = [drawn.population, *drawn.subjects.values()]
        return drawn, max(each.diagnostics.shortfall(self.settings) for each in samples)


def _population(drawn: _Drawn, groups: Mapping[str, Group], settings: Settings) -> SubjectFit:
    found = drawn.population
    failed = found.diagnostics.shortfalls(settings) > 1
    names = [key.name for key, bad in zip(drawn.keys, failed, strict=True) if bad]
    notes = [unconverged(names, found)] if names else []
    for name, group in groups.items():
        holders = Counter(each for own in group.names.values() for each in own)
        if lone := [parameter for parameter, count in holders.items() if count == 1]:
            where = f" in the group {name}" * bool(name)
            problem = "so the prior sets most of that population's mean and all of its spread"
            notes.append(Note(f"One subject alone{where} has {', '.join(lone)}, {problem}."))
    scores = {"converged": not names, "steps": found.steps}
    return population_result(drawn.keys, found.draws, found.diagnostics, scores, notes)

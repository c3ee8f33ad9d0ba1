"""Fitting several models to many subjects, so that no finished subject is ever lost."""

import json
from collections.abc import Hashable, MutableMapping, Sequence
from typing import Any

import numpy as np

from dynobs.errors import reason
from dynobs.inference import Fit, Plan, SubjectFit
from dynobs.inference.plan import Task
from dynobs.inference.pooled import fit_pooled
from dynobs.inference.storage import describe, restore
from dynobs.inference.subject import fit_subject
from dynobs.inference.workers import Progress, as_finished, thread_count
from dynobs.trials import text


def fit_plans(
    plans: Sequence[Plan],
    store: MutableMapping[str, bytes],
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> list[Fit]:
    """Each plan's fit. Subjects found in `store` are taken from it, and new ones are put there.

    A subject that fails goes into `Fit.failures`, and is tried again on the next call. It is an
    error only if a model fails for every subject.
    """
    if any(plan.settings.hierarchical for plan in plans):
        return [
            _pooled(plan, store, jobs, client, progress)
            if plan.settings.hierarchical
            else fit_plans([plan], store, jobs, client, progress)[0]
            for plan in plans
        ]
    runs = {id(plan.model): _Run(plan, store, progress) for plan in plans}
    waiting = sum(len(run.plan.rows) - len(run.results) for run in runs.values())
    threads = 1 if client else thread_count(jobs) // max(waiting, 1)
    tasks = (
        task
        for run in runs.values()
        for task in run.plan.tasks(threads)
        if task.subject not in run.results
    )
    for task, future in as_finished(fit_subject, tasks, jobs, client):
        runs[id(task.model)].take(task, future.exception() or future.result())
    return [run.fit() for run in runs.values()]


def _pooled(
    plan: Plan,
    store: MutableMapping[str, bytes],
    jobs: int | None,
    client: Any,
    progress: Progress | None,
) -> Fit:
    """Pooled subjects depend on one another, so a fit is reused only if every part is there."""
    keys = [json.dumps([plan.model.label, "pooled", part]) for part in range(len(plan.rows) + 1)]
    stored = [_decode(part) for key in keys if (part := store.get(key))]
    if len(stored) == len(keys):
        return plan.assemble(dict(zip(plan.rows, stored[1:], strict=True)), population=stored[0])
    fit = fit_pooled(plan, jobs, client, progress)
    assert fit.population is not None
    store.update(zip(keys, map(_encode, [fit.population, *fit.results.values()]), strict=True))
    return fit


class _Run:
    def __init__(
        self, plan: Plan, store: MutableMapping[str, bytes], progress: Progress | None
    ) -> None:
        self.plan, self._store, self._progress = plan, store, progress
        found = ((subject, store.get(self._key(subject))) for subject in plan.rows)
        self.results = {subject: _decode(stored) for subject, stored in found if stored}
        self._errors: dict[Hashable, BaseException] = {}
        self._report()

    def _key(self, subject: Hashable) -> str:
        return json.dumps([self.plan.model.label, text(subject)])

    def take(self, task: Task, outcome: SubjectFit | BaseException) -> None:
        if isinstance(outcome, BaseException):
            self._errors[task.subject] = outcome
        else:
            self._store[self._key(task.subject)] = _encode(outcome)
            self.results[task.subject] = outcome
        self._report()

    def _report(self) -> None:
        if self._progress:
            done = len(self.results) + len(self._errors)
            self._progress(self.plan.model.label, done, len(self.plan.rows))

    def fit(self) -> Fit:
        if not self.results:
            raise self._errors[next(iter(self.plan.rows))]
        failures = {subject: reason(error) for subject, error in self._errors.items()}
        return self.plan.assemble(self.results, failures)


def _encode(result: SubjectFit) -> bytes:
    draws = b"" if result.draws is None else result.draws.astype("<f8").tobytes()
    return json.dumps(describe(result)).encode() + b"\n" + draws


def _decode(stored: bytes) -> SubjectFit:
    header, _, draws = stored.partition(b"\n")
    described = json.loads(header)
    shape = described["draws"]
    return restore(described, shape and np.frombuffer(draws, "<f8").reshape(shape))

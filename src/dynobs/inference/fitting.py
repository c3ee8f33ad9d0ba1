"""`fit`: from a model and a table to every subject's estimates."""

import platform
import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.inference.result import POPULATION, Fit, SubjectFit
from dynobs.inference.settings import Settings
from dynobs.inference.subject import Task, fit_subject
from dynobs.inference.workers import Progress, as_finished, thread_count
from dynobs.models import Model
from dynobs.models import model as built_in
from dynobs.streams import resolve_seed
from dynobs.trials import require, text
from dynobs.version import __version__


class FitWarning(UserWarning):
    """Some subjects' numbers need attention; `fit.notes()` has the details."""


def fit(
    model: Model | str,
    trials: pd.DataFrame,
    method: str = "mcmc",
    *,
    seed: int | None = None,
    jobs: int | None = None,
    weights: Any = None,
    client: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Fit:
    """Fit each subject, by `method` "mcmc" or "ml".

    `weights` has a value a row; 0 masks a response and keeps the row in the history. `jobs`
    threads (by default, one a core) or a Dask `client` do the work, and change no number. Other
    keywords, such as `hierarchical`, `bootstrap` and `draws`, are the fields of `Settings`.
    """
    plan = Plan(model, trials, make_settings(method=method, seed=seed, **settings), weights)
    if plan.settings.hierarchical:
        from dynobs.inference.pooled import fit_pooled  # which builds on this module

        result = fit_pooled(plan, jobs, client, progress)
    else:
        result = _fit_separately(plan, jobs, client, progress)
    _warn(result)
    return result


def _fit_separately(plan: "Plan", jobs: int | None, client: Any, progress: Progress | None) -> Fit:
    results: dict[Hashable, SubjectFit] = {}
    tasks = plan.tasks(1 if client else thread_count(jobs) // len(plan.rows))
    for task, future in as_finished(fit_subject, tasks, jobs, client):
        results[task.subject] = future.result()
        if progress:
            progress(plan.model.label, len(results), len(plan.rows))
    return plan.assemble(results)


def make_settings(seed: int | None = None, **given: Any) -> Settings:
    known = [each.name for each in fields(Settings)]
    for name in given:
        if name not in known:
            raise unknown("setting", name, known)
    return Settings(seed=resolve_seed(seed), **given)


class Plan:
    """A fit whose input has been checked, as one task for each subject."""

    def __init__(
        self, model: Model | str, trials: pd.DataFrame, settings: Settings, weights: Any = None
    ) -> None:
        model = built_in(model) if isinstance(model, str) else model
        require(trials, [*model.columns, "response"], model.name)
        self.model, self.trials, self.settings = model.settled(trials), trials.copy(), settings
        if not trials["response"].count():
            raise InputError(
                "The column 'response' is empty, so there are no responses to fit. If they are "
                "in another column, pass --column response=THEIRS."
            )
        self.weights = _checked_weights(weights, len(trials))
        self.rows = self.model.subject_rows(trials)
        self.model.check_levels(trials)
        # A bad row in the last subject should not wait for the others' fits.
        free = sum(len(task.likelihood().space.names) for task in self.tasks())
        settings.check_size(free)

    def tasks(self, threads: int = 1) -> Iterator[Task]:
        for subject, rows in self.rows.items():
            table, weights = self.trials.iloc[rows], self.weights[rows]
            yield Task(self.model, subject, table, weights, self.settings, max(1, threads))

    def assemble(
        self,
        results: Mapping[Hashable, SubjectFit],
        failures: Mapping[Hashable, str] | None = None,
        population: SubjectFit | None = None,
    ) -> Fit:
        """The fit of the subjects that have a result; `failures` says why the others have none."""
        ordered = {subject: results[subject] for subject in self.rows if subject in results}
        kept = np.sort(np.concatenate([self.rows[subject] for subject in ordered]))
        spec = {"name": self.model.name, "label": self.model.label, "options": self.model.options}
        trials, weights = self.trials.iloc[kept], self.weights[kept]
        failed = {name: failures[name] for name in self.rows if failures and name in failures}
        return Fit(
            spec,
            self.settings,
            ordered,
            dict(versions()),
            weights,
            trials,
            self.model,
            failed,
            population,
        )


@cache
def versions() -> dict[str, str]:
    """The versions of everything that a number depends on."""
    libraries = {
        name: version(name) for name in ("numpy", "scipy", "pandas", "numba", "arviz-stats")
    }
    return {"dynobs": __version__, "python": platform.python_version()} | libraries


def _checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    values = np.ones(n_rows) if weights is None else np.array(weights, float)
    if values.shape != (n_rows,) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"weights must be {n_rows:,} numbers of 0 or more, one for each row.")
    return values


def _warn(result: Fit) -> None:
    found = [(s, n.text) for s, own in result.results.items() for n in own.notes if n.serious]
    if result.population:
        found[:0] = [(POPULATION, n.text) for n in result.population.notes if n.serious]
    if found:
        more = f" See fit.notes() for {len(found) - 1} more." if len(found) > 1 else ""
        message = f"{result.label}, subject {text(found[0][0])}: {found[0][1]}{more}"
        warnings.warn(message, FitWarning, stacklevel=3)

"""`fit`: from a model and a table to every subject's estimates."""

import warnings
from collections.abc import Hashable
from typing import Any

import pandas as pd

from dynobs.inference.plan import Plan
from dynobs.inference.pooled import fit_pooled
from dynobs.inference.result import POPULATION, Fit, SubjectFit
from dynobs.inference.settings import make_settings
from dynobs.inference.subject import fit_subject
from dynobs.inference.workers import Progress, as_finished, thread_count
from dynobs.models import Model
from dynobs.trials import text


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
        result = fit_pooled(plan, jobs, client, progress)
    else:
        result = _fit_separately(plan, jobs, client, progress)
    _warn(result)
    return result


def _fit_separately(plan: Plan, jobs: int | None, client: Any, progress: Progress | None) -> Fit:
    results: dict[Hashable, SubjectFit] = {}
    tasks = plan.tasks(1 if client else thread_count(jobs) // len(plan.rows))
    for task, future in as_finished(fit_subject, tasks, jobs, client):
        results[task.subject] = future.result()
        if progress:
            progress(plan.model.label, len(results), len(plan.rows))
    return plan.assemble(results)


def _warn(result: Fit) -> None:
    found = [(s, n.text) for s, own in result.results.items() for n in own.notes if n.serious]
    if result.population:
        found[:0] = [(POPULATION, n.text) for n in result.population.notes if n.serious]
    if found:
        more = f" See fit.notes() for {len(found) - 1} more." if len(found) > 1 else ""
        message = f"{result.label}, subject {text(found[0][0])}: {found[0][1]}{more}"
        warnings.warn(message, FitWarning, stacklevel=3)

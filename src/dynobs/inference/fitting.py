"""`fit`: from a model and a table to every subject's estimates."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dynobs.inference.plan import Plan
from dynobs.inference.pooled import fit_pooled
from dynobs.inference.result import POPULATION, Fit, restored
from dynobs.inference.settings import make_settings
from dynobs.inference.subject import fit_subject
from dynobs.inference.workers import Progress, Runner, Store, thread_count
from dynobs.models import Model
from dynobs.trials import text


class FitWarning(UserWarning):
    """Some subjects' numbers need attention, or are missing; `fit.notes()` has the details."""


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
    store: Store | None = None,
    **settings: Any,
) -> Fit:
    """Fit a model to each subject's trials.

    Parameters
    ----------
    model
        A model, or the name of a built-in one.
    trials
        A row for each trial, with `response`, the model's columns, and `subject` if there are
        several subjects.
    method
        "mcmc" for the posterior, or "ml" for maximum likelihood.
    seed
        Of the random numbers. Without one, a new seed is drawn and kept as `fit.seed`.
    weights
        A number for each row. 0 masks a response, and keeps the row in the history.
    jobs, client
        The number of threads (by default, one a core), or a Dask client. They change no number.
    progress
        A function that is called with a label, the count of finished steps, and their total.
    store
        A mapping from text to bytes that keeps finished work. A repeated call with the same seed
        resumes from it.
    **settings
        The fields of `Settings`, such as `hierarchical`, `bootstrap` and `draws`.

    Returns
    -------
    Fit
        A `Fit`. A subject who cannot be fitted is left out and listed in `fit.failures`, with a
        `FitWarning`. If no subject can be fitted, the first subject's error is raised.

    Examples
    --------
    >>> dynobs.fit("sdt", trials, method="ml").summary()
    """
    plan = Plan(model, trials, make_settings(method=method, seed=seed, **settings), weights)
    (result,) = fit_plans([plan], Runner(jobs, client, progress, store))
    _warn(result)
    return result


def fit_plans(plans: Sequence[Plan], runner: Runner) -> list[Fit]:
    """Each plan's fit. The separate fits of all plans share the workers, so none stands idle."""
    separate = [plan for plan in plans if not plan.settings.hierarchical]
    n_tasks = sum(len(plan.rows) for plan in separate)
    threads = 1 if runner.client else thread_count(runner.jobs) // max(n_tasks, 1)
    outcomes = iter(runner.run(fit_subject, [plan.batch(threads) for plan in separate], restored))
    return [
        fit_pooled(plan, runner)
        if plan.settings.hierarchical
        else plan.assemble(dict(zip(plan.rows, next(outcomes), strict=True)))
        for plan in plans
    ]


def _warn(result: Fit) -> None:
    found = [(subject, f"Not fitted. {why}") for subject, why in result.failures.items()]
    if result.population:
        found += [(POPULATION, n.text) for n in result.population.notes if n.serious]
    found += [(s, n.text) for s, own in result.results.items() for n in own.notes if n.serious]
    if found:
        more = f" See fit.notes() for {len(found) - 1} more." if len(found) > 1 else ""
        message = f"{result.label}, subject {text(found[0][0])}: {found[0][1]}{more}"
        warnings.warn(message, FitWarning, stacklevel=3)

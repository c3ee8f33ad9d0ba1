"""Cross-validation. Held-out responses are masked, so every row stays in the history."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.inference.bootstrap import MOST_COUNTS
from dynobs.inference.ml import Search, maximise
from dynobs.inference.plan import Plan, Task
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import as_finished
from dynobs.models import Likelihood, Model
from dynobs.trials import text

LEAVE_ONE_OUT = "leave-one-out"


def cross_validate(
    model: Model | str,
    trials: pd.DataFrame,
    folds: int | str = 10,
    *,
    test: Any = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Each subject's held-out log-likelihood under maximum-likelihood fits to the rest.

    `folds` is a count of random folds (one seed gives all models the same) or "leave-one-out".
    In its place, `test` marks the rows of a single held-out set.
    """
    if test is not None and (np.shape(test) != (len(trials),) or np.asarray(test).dtype != bool):
        raise InputError("test must be True or False for each row.")
    if folds != LEAVE_ONE_OUT:
        folds = whole_number(f"folds, unless it is {LEAVE_ONE_OUT!r},", folds, 2, 10_000)
    weights = None if test is None else ~np.asarray(test)
    # By default the folds are fixed, so that two models' scores can be compared.
    plan = Plan(model, trials, make_settings(seed or 0, method="ml"), weights)
    score = partial(_by_folds, folds) if test is None else _by_mask
    found = {task.subject: done.result() for task, done in as_finished(score, plan.tasks(), jobs)}
    rows = [(subject, plan.model.label, *found[subject]) for subject in plan.rows]
    return pd.DataFrame(rows, columns=["subject", "model", "n_test", "log_likelihood"])


def _by_mask(task: Task) -> tuple[int, float]:
    training = task.likelihood()
    held_out = replace(training, weights=1 - task.weights)
    _require_responses(task, len(training.scored), 1)
    values = maximise(training, task.settings.starts).values
    total = held_out.total(values[None])[0] if held_out.scored.size else np.nan
    return len(held_out.scored), float(total)


def _by_folds(folds: int | str, task: Task) -> tuple[int, float]:
    likelihood = task.likelihood()
    _require_responses(task, len(likelihood.scored), folds if isinstance(folds, int) else 2)
    start, search = maximise(likelihood, task.settings.starts).values, Search(likelihood)
    total = 0.0
    for removed, repeats in _removals(likelihood, folds, task.stream("folds")):
        values = _maxima(search, start, likelihood.counts[:, None] - removed)
        total += float(np.einsum("uf,uf,f->", likelihood.pointwise(values), removed, repeats))
    return len(likelihood.scored), total


def _maxima(search: Search, start: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The values (folds, free) that fit each column of training counts."""
    found = search.likelihood.maximise(counts) if start.size else np.empty((counts.shape[1], 0))
    return search.values(search.reweighted(start, counts).points) if found is None else found


def _removals(
    likelihood: Likelihood, folds: int | str, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of held-out counts (units, folds), and how many real folds each stands for."""
    n_units = len(likelihood.counts)
    if isinstance(folds, int):
        units = likelihood.units[likelihood.scored]
        fold, repeats = rng.permutation(len(units)) % folds, np.ones(folds)
    else:  # leaving out either of two trials of one unit is the same fit
        units, fold, repeats = np.arange(n_units), np.arange(n_units), likelihood.counts
    at_once = max(1, MOST_COUNTS // n_units)
    for first in range(0, len(repeats), at_once):
        removed = np.zeros((n_units, len(repeats[first : first + at_once])))
        inside = (fold >= first) & (fold < first + at_once)
        np.add.at(removed, (units[inside], fold[inside] - first), 1)
        yield removed, repeats[first : first + at_once]


def _require_responses(task: Task, found: int, needed: int) -> None:
    if found < needed:
        raise InputError(
            f"Subject {text(task.subject)} has {found} responses to train on, and this "
            f"cross-validation needs at least {needed}."
        )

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
from dynobs.models import model as built_in
from dynobs.trials import labels, refuse, require, text

LEAVE_ONE_OUT = "leave-one-out"


def cross_validate(
    model: Model | str,
    trials: pd.DataFrame,
    folds: int | str = 10,
    *,
    by: str | None = None,
    test: Any = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Each subject's held-out log-likelihood under maximum-likelihood fits to the rest.

    Parameters
    ----------
    model, trials, jobs
        As in `fit`.
    folds
        A count of random folds, or "leave-one-out".
    by
        In place of `folds`: a column, such as "session", each of whose levels is held out in turn.
    test
        In place of `folds`: True on the rows of a single held-out set.
    seed
        Of the random folds. By default they are fixed, so that models' scores can be compared.

    Returns
    -------
    DataFrame
        A row for each subject, with the count of held-out responses and their log-likelihood.

    Examples
    --------
    >>> dynobs.cross_validate("sdt", trials, folds=3, seed=1)
    """
    if test is not None and (np.shape(test) != (len(trials),) or np.asarray(test).dtype != bool):
        raise InputError("test must be True or False for each row.")
    if (folds != 10) + (by is not None) + (test is not None) > 1:
        raise InputError("Give only one of folds, by and test.")
    if isinstance(folds, str) and folds != LEAVE_ONE_OUT:
        raise InputError(f"folds is a count or {LEAVE_ONE_OUT!r}. For a column, pass by={folds!r}.")
    if folds != LEAVE_ONE_OUT:
        folds = whole_number("folds", folds, 2, 10_000)
    weights = None if test is None else ~np.asarray(test)
    model = (built_in(model) if isinstance(model, str) else model).for_held_out_trials()
    plan = Plan(model, trials, make_settings(seed or 0, method="ml"), weights)
    if by is not None:
        require(plan.trials, [by], "Cross-validation")
        empty = plan.trials[by].isna() & plan.trials["response"].notna()
        refuse(plan.trials, empty.to_numpy(), by, "puts this response in no fold")
    score = _by_mask if test is not None else partial(_by_folds, folds)
    score = score if by is None else partial(_by_column, by)
    found = {task.subject: done.result() for task, done in as_finished(score, plan.tasks(), jobs)}
    rows = [(subject, plan.model.label, *found[subject]) for subject in plan.rows]
    return pd.DataFrame(rows, columns=["subject", "model", "n_test", "log_likelihood"])


def _by_mask(task: Task) -> tuple[int, float]:
    training = task.likelihood()
    _require_responses(task, len(training.scored), 1)
    return _held_out(task, training)


def _held_out(task: Task, training: Likelihood) -> tuple[int, float]:
    """The count and the log-likelihood of the responses that `training` masks."""
    held_out = replace(training, weights=1 - training.weights)
    values = maximise(training, task.settings.starts).values
    total = held_out.total(values[None])[0] if held_out.scored.size else np.nan
    return len(held_out.scored), float(total)


def _by_column(column: str, task: Task) -> tuple[int, float]:
    likelihood, (codes, names) = task.likelihood(), labels(task.trials, column)
    levels, space = np.unique(codes[likelihood.scored]), likelihood.space
    if len(levels) < 2:
        raise InputError(
            f"Subject {text(task.subject)} has responses in fewer than two levels of {column!r}, "
            "so none can be held out."
        )
    usual, moved = space.quantiles([0.55, 0.7])
    terms = likelihood.pointwise(np.vstack([usual, np.where(np.eye(len(usual)), moved, usual)]))
    acts, found = np.abs(terms[:, 1:] - terms[:, :1]) > 1e-9, []
    for level in levels:
        training = replace(likelihood, weights=1.0 * (codes != level))
        if (lost := acts.any(axis=0) & ~acts[training.counts > 0].any(axis=0)).any():
            raise InputError(
                f"Subject {text(task.subject)}: only the trials with {column} = {names[level]} "
                f"inform {space.names[lost.argmax()]}, so the others cannot predict them. Share "
                "that parameter, or hold out by another column."
            )
        found.append(_held_out(task, training)[1])
    return len(likelihood.scored), sum(found)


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
    if not start.size:
        return np.empty((counts.shape[1], 0))
    quick = search.likelihood.maximise(counts)
    return quick.values if quick else search.values(search.reweighted(start, counts).points)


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

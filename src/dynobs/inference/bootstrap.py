"""Bootstrap replicates of a maximum. Resampling weights the rows, so histories stay intact."""

from typing import NamedTuple

import numpy as np

from dynobs.errors import InputError
from dynobs.inference.ml import VAGUE, Search, standard_errors
from dynobs.inference.newton import Peaks
from dynobs.inference.plan import Task
from dynobs.models.likelihood import Maxima

MOST_COUNTS = 1 << 22  # held at once, over units and replicates


class Replicates(NamedTuple):
    values: np.ndarray  # (n, free)
    unlimited: np.ndarray  # marks the values that their data do not limit, as under separation


def bootstrap(task: Task, search: Search, values: np.ndarray) -> Replicates:
    """Replicates of the maximum at `values`."""
    n, rng, asked = task.settings.bootstrap, task.stream("bootstrap"), task.settings.resample
    if not values.size:
        return Replicates(np.empty((n, 0)), np.empty((n, 0), bool))
    counted = task.weights.max() > 1  # a row stands for several trials
    if asked == "model" or (asked is None and task.model.resample == "model" and not counted):
        parts = [_resample_model(_single_trials(task) if counted else search, values, n, rng)]
    else:
        parts = _resample_trials(search, values, n, rng)
    return Replicates(*map(np.vstack, zip(*parts, strict=True)))


def _judged(search: Search, values: np.ndarray, errors: np.ndarray) -> Replicates:
    """A value is no estimate if its likelihood is flat there, or if the search's limit holds it."""
    bounded = np.array([np.isfinite(each.support[1]) for each in search.likelihood.space.free])
    at_limit = np.abs(search.points(values)) > search.angles.limit - 1e-3
    return Replicates(values, np.where(at_limit, ~bounded, errors > VAGUE))


def _of_peaks(search: Search, peaks: Peaks) -> Replicates:
    return _judged(search, search.values(peaks.points), standard_errors(peaks.curvatures))


def _of_short_cut(search: Search, found: Maxima) -> Replicates:
    slopes = search.angles.slope(search.points(found.values), found.values)
    errors = standard_errors(found.information * slopes[:, None] * slopes[:, :, None])
    is_weight = np.array([each.link == "identity" for each in search.likelihood.space.free])
    return _judged(search, found.values, errors * is_weight)


def _resample_trials(
    search: Search, values: np.ndarray, n: int, rng: np.random.Generator
) -> list[Replicates]:
    """Draw the scored trials with replacement. A row of weight 3 is three trials."""
    likelihood, found = search.likelihood, []
    weights, n_units = likelihood.weights[likelihood.scored], len(likelihood.counts)
    pairs = np.column_stack([likelihood.units[likelihood.scored], weights / np.ceil(weights)])
    kinds, kind = np.unique(pairs, axis=0, return_inverse=True)
    sizes = np.bincount(kind.ravel(), np.ceil(weights))
    at_once = max(1, MOST_COUNTS // max(len(kinds), len(values) ** 2))
    for done in range(0, n, at_once):
        drawn = rng.multinomial(int(sizes.sum()), sizes / sizes.sum(), min(at_once, n - done))
        units = kinds[:, 0].astype(np.intp)
        counts = np.column_stack([np.bincount(units, own * kinds[:, 1], n_units) for own in drawn])
        quick = likelihood.maximise(counts)
        if quick is None:
            found.append(_of_peaks(search, search.reweighted(values, counts)))
        else:
            found.append(_of_short_cut(search, quick))
    return found


def _resample_model(
    search: Search, values: np.ndarray, n: int, rng: np.random.Generator
) -> Replicates:
    """Simulate responses at the estimates, with the same trials missed."""
    likelihood, start = search.likelihood, search.points(values[None])
    quick = likelihood.refit_simulated(values, n, rng)
    if quick is not None:
        return _of_short_cut(search, quick)
    searches = (Search(likelihood.simulated(values, rng), search.angles) for _ in range(n))
    found = [_of_peaks(search, each.peaks(start)) for each in searches]
    return Replicates(*map(np.vstack, zip(*found, strict=True)))


def _single_trials(task: Task) -> Search:
    """A row for each trial that the weights count, so that each gets a response of its own."""
    if task.model.uses_history:
        raise InputError(
            "Weights above 1 count trials, but this model needs each trial's own history to "
            "simulate it. Resample the trials instead (--resample trials)."
        )
    copies = np.ceil(task.weights).astype(np.intp)
    rows = np.repeat(np.arange(len(copies)), copies)
    return Search(task.model.likelihood(task.trials.iloc[rows], task.weights[rows] / copies[rows]))

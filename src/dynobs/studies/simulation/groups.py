"""What a group of subjects would show, from groups drawn out of a pool of simulated ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.comparison.selection import decisive_winners
from dynobs.errors import InputError
from dynobs.streams import stream
from dynobs.studies.fit_report.words import DECISIVE
from dynobs.studies.simulation.replicates import Record
from dynobs.studies.simulation.tables import criteria_of

Statistic = Callable[[np.ndarray], np.ndarray]  # groups × subjects × values to groups × outcomes

GROUPS = 1000
MOST_SUBJECTS = 1000
_POOLS, _GROUPS_A_POOL = 50, 20
_OUTCOMES = ("power", "wrong", "best_sum")


def counts_of(name: str, given: int | Sequence[int], lowest: int, highest: int) -> list[int]:
    listed = np.atleast_1d(np.array(given, object)).tolist()
    if not listed:
        raise InputError(f"Give at least one count of {name}.")
    return sorted({whole_number(name, each, lowest, highest) for each in listed})


def bootstrap_groups(
    statistic: Statistic, pool: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A statistic's mean over groups drawn with replacement, and that mean's standard error.

    Most of the error comes from the pool's being finite, so the pool is bootstrapped too.
    """
    n = len(pool)
    found = statistic(pool[rng.integers(n, size=(GROUPS, size))])
    pools = rng.integers(n, size=(_POOLS, n))
    members = np.take_along_axis(pools, rng.integers(n, size=(_POOLS, _GROUPS_A_POOL * size)), 1)
    nested = statistic(pool[members.reshape(-1, size)]).reshape(_POOLS, _GROUPS_A_POOL, -1)
    within = nested.var(axis=1, ddof=1).mean(axis=0) / _GROUPS_A_POOL
    between = np.maximum(nested.mean(axis=1).var(axis=0, ddof=1) - within, 0)
    return found.mean(axis=0), np.sqrt(between + found.var(axis=0, ddof=1) / GROUPS)


def verdicts(true_index: int, criteria: np.ndarray) -> np.ndarray:
    """Whether each group's verdict is right, whether it is wrong, and whether its sum is right."""
    winners, sums = decisive_winners(criteria / -2, DECISIVE), criteria.sum(axis=1)
    best_sum = sums[:, true_index] < np.delete(sums, true_index, axis=1).min(axis=1) - 1e-6
    return np.column_stack(
        [winners == true_index, (winners != true_index) & (winners >= 0), best_sum]
    )


def power_table(
    records: list[Record], labels: list[str], criterion: str, sizes: list[int], seed: int
) -> pd.DataFrame:
    """A row for each true model and size of group; NaN with under two fitted subjects."""
    rows = []
    for true_index, label in enumerate(labels):
        pool = criteria_of(records, label, labels, criterion)
        for size in sizes:
            means = errors = np.full(len(_OUTCOMES), np.nan)
            if len(pool) > 1:
                rng = stream(seed, "groups", label, size)
                means, errors = bootstrap_groups(partial(verdicts, true_index), pool, size, rng)
            row: dict[str, Any] = {"model": label, "subjects": size}
            for name, mean, error in zip(_OUTCOMES, means, errors, strict=True):
                row |= {name: mean, f"{name}_se": np.maximum(error, 1 / GROUPS)}
            rows.append(row | {"n": len(pool), "criterion": criterion})
    return pd.DataFrame(rows)


def precision_table(estimates: pd.DataFrame, sizes: list[int], seed: int) -> pd.DataFrame:
    """The SD and the bias of a group's median estimate, as a measure of its median true value."""
    columns = ["model", "parameter", "subjects", "true", "sd", "sd_se", "bias", "bias_se"]
    return pd.DataFrame(_precisions(estimates, sorted({1, *sizes}), seed), columns=columns)


def _precisions(estimates: pd.DataFrame, sizes: list[int], seed: int) -> Iterator[tuple]:
    for (model, name), rows in estimates.groupby(["model", "parameter"], sort=False):
        pool = rows[["estimate", "true"]].to_numpy()
        for size in sizes:
            found = np.full((2, 2), np.nan)
            if len(pool) > 1:
                rng = stream(seed, "precision", model, size)
                found = np.array(bootstrap_groups(_split_half_errors, pool, 2 * size, rng))
            yield model, name, size, np.median(pool[:, 1]), *found.T.ravel()


def _split_half_errors(groups: np.ndarray) -> np.ndarray:
    """Gini's estimate of the SD, and the bias, from each group's two halves.

    The pool's own chance error is common to both halves, and so stays out of the SD.
    """
    first, second = (np.subtract(*np.median(half, axis=1).T) for half in np.split(groups, 2, 1))
    return np.column_stack([np.abs(first - second) * np.sqrt(np.pi) / 2, (first + second) / 2])

"""Repeated-measures ANOVA with any number of factors, by orthonormal contrasts."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from dynobs.analysis.significance import left_out
from dynobs.errors import InputError
from dynobs.trials import labels, numbers, refuse, require


def repeated_measures_anova(table: pd.DataFrame, value: str, within: Sequence[str]) -> pd.DataFrame:
    """A row for each effect of the factors `within`, from one row for each subject and cell.

    `df1`, `df2` and `p` are corrected by Greenhouse and Geisser's `epsilon` where Mauchly's test
    rejects sphericity at 5%, or has too few subjects to be made. A subject with an empty cell is
    left out and named in `note`.

    Parameters
    ----------
    table
        A table with the column `subject`.
    value
        The column of the dependent variable.
    within
        The columns of the within-subject factors.

    Returns
    -------
    DataFrame
        F, p, partial η² and the test of sphericity for each effect.

    Examples
    --------
    >>> bins = analysis.choice_proportions(trials)
    >>> means = bins.groupby(["subject", "context"], as_index=False)["p_positive"].mean()
    >>> analysis.repeated_measures_anova(means, "p_positive", ["context"])
    """
    cells, names = _cell_values(table, value, within)
    complete = ~np.isnan(cells.reshape(len(cells), -1)).any(axis=1)
    note = left_out("Subjects left out for an empty cell", np.array(names)[~complete])
    if complete.sum() < 2:
        raise InputError(f"An ANOVA needs two subjects with a value in every cell. {note}".strip())
    rows = [
        {"effect": " × ".join(within[factor] for factor in effect)}
        | _test(_contrast_scores(cells[complete], effect))
        for size in range(1, len(within) + 1)
        for effect in combinations(range(len(within)), size)
    ]
    return pd.DataFrame(rows).assign(n_subjects=complete.sum(), note=note)


def _cell_values(
    table: pd.DataFrame, value: str, within: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    keys = ["subject", *within]
    require(table, [*keys, value], "A repeated-measures ANOVA")
    codes, levels = zip(*(labels(table, key) for key in keys), strict=True)
    for key, code, names in zip(keys, codes, levels, strict=True):
        refuse(table, code < 0, key, "is not allowed, because each row needs a level")
        if len(names) < 2:
            raise InputError(f"An ANOVA needs two or more levels of {key!r}.")
    twice = pd.DataFrame(np.transpose(codes)).duplicated().to_numpy()
    refuse(table, twice, value, "is a second value for its subject and cell; average them first")
    cells = np.full([len(names) for names in levels], np.nan)
    cells[codes] = numbers(table, value, missing=True)
    return cells, levels[0]


def _contrast_scores(cells: np.ndarray, effect: tuple[int, ...]) -> np.ndarray:
    """Each subject's contrasts (subjects, df) over `effect`'s factors, averaged over the rest."""
    bases = [np.linalg.qr(np.ones((levels, 1)), "complete")[0] for levels in cells.shape[1:]]
    parts = [
        basis[:, 1:] if factor in effect else basis[:, :1] for factor, basis in enumerate(bases)
    ]
    return cells.reshape(len(cells), -1) @ reduce(np.kron, parts)


def _test(scores: np.ndarray) -> dict[str, float]:
    n, d = scores.shape
    covariance = np.atleast_2d(np.cov(scores.T))
    effect, error = n * np.sum(scores.mean(axis=0) ** 2), (n - 1) * np.trace(covariance)
    if error <= 1e-24 * effect:
        raise InputError("An ANOVA needs subjects who differ, and these have the same values.")
    f = (n - 1) * effect / error
    epsilon = np.trace(covariance) ** 2 / (d * np.sum(covariance**2))
    w, sphericity = _mauchly(covariance, n - 1)
    corrected = d > 1 and not sphericity >= 0.05
    df1 = d * (epsilon if corrected else 1.0)
    return {
        "F": f,
        "df1": df1,
        "df2": df1 * (n - 1),
        "p": special.fdtrc(df1, df1 * (n - 1), f),
        "partial_eta_squared": effect / (effect + error),
        "mauchly_w": w,
        "mauchly_p": sphericity,
        "epsilon": epsilon,
        "corrected": corrected,
    }


def _mauchly(covariance: np.ndarray, df: int) -> tuple[float, float]:
    """W and its p-value, by Box's series to second order."""
    d = len(covariance)
    if d == 1 or df < d:
        return np.nan, np.nan
    log_w = np.linalg.slogdet(covariance * d / np.trace(covariance))[1]
    scale = df - (2 * d**2 + d + 2) / (6 * d)
    second = (
        (d + 2) * (d - 1) * (d - 2) * (2 * d**3 + 6 * d**2 + 3 * d + 2) / 288 / (d * scale) ** 2
    )
    first_p, second_p = special.chdtrc(d * (d + 1) / 2 + np.array([-1, 3]), max(-scale * log_w, 0))
    return np.exp(log_w), min(1.0, first_p + second * (second_p - first_p))

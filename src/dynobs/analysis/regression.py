"""Many small least-squares fits at once, and t-tests across subjects."""

from collections.abc import Iterable

import numpy as np
from scipy import special

MOST_NAMED = 12


def grouped_regression(
    group: np.ndarray, size: int, regressors: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress `values` on a constant and `regressors` (rows, k) within each of `size` groups.

    Returns the slopes (size, k), their standard errors, and the count of rows. Rows with a NaN do
    not count. Slopes are NaN in a group whose regressors are collinear.
    """
    data = np.column_stack([regressors, values])
    complete = ~np.isnan(data).any(axis=1)
    group, data, k = group[complete], data[complete], regressors.shape[1]
    count = np.bincount(group, minlength=size)
    centred = [column - grouped_mean(group, size, column)[group] for column in data.T]
    sums = np.array([[np.bincount(group, a * b, size) for a in centred] for b in centred]).T
    gram, cross = sums[:, :k, :k], sums[:, :k, k]
    # Against the uncentred sums, a constant regressor's rounding errors do not pass for variation.
    scale = np.sqrt([np.bincount(group, column**2, size) for column in data.T[:k]]).T + 1e-150
    solvable = np.linalg.eigvalsh(gram / scale[:, None] / scale[:, :, None])[:, 0] > 1e-10
    inverse = np.full(gram.shape, np.nan)
    inverse[solvable] = np.linalg.inv(gram[solvable])
    slopes = np.einsum("gij,gj->gi", inverse, cross)
    misfit = np.maximum(sums[:, k, k] - np.sum(slopes * cross, axis=1), 0)
    variance = misfit / np.where(count > k + 1, count - k - 1, np.nan)
    return slopes, np.sqrt(variance[:, None] * np.einsum("gii->gi", inverse)), count


def grouped_mean(group: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """The mean of each group's values that are not NaN; NaN for a group that has none."""
    known = ~np.isnan(values)
    count = np.bincount(group[known], minlength=size)
    return np.bincount(group[known], values[known], size) / np.where(count, count, np.nan)


def two_sided_p(t: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    return 2 * special.stdtr(freedom, -np.abs(t))


def t_test(values: np.ndarray) -> dict[str, float]:
    """A two-sided one-sample test against 0, with Cohen's d, of the values that are not NaN."""
    values = values[~np.isnan(values)]
    n = len(values)
    mean = values.mean() if n else np.nan
    d = mean / values.std(ddof=1) if n > 1 and np.ptp(values) else np.nan
    t, freedom = d * np.sqrt(n), max(n - 1, 0)
    return {"mean": mean, "t": t, "df": freedom, "p": float(two_sided_p(t, freedom)), "cohen_d": d}


def left_out(what: str, names: Iterable[str]) -> str:
    """A note that names what a test could not use."""
    names = list(names)
    more = f"; and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"{what}: {'; '.join(names[:MOST_NAMED])}{more}." if names else ""

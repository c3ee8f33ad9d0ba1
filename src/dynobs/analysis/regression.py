"""Many small least-squares fits at once."""

import numpy as np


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
    residual_ss = np.maximum(sums[:, k, k] - np.sum(slopes * cross, axis=1), 0)
    variance = residual_ss / np.where(count > k + 1, count - k - 1, np.nan)
    return slopes, np.sqrt(variance[:, None] * np.einsum("gii->gi", inverse)), count


def grouped_mean(group: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """The mean of each group's values that are not NaN; NaN for a group that has none."""
    known = ~np.isnan(values)
    count = np.bincount(group[known], minlength=size)
    return np.bincount(group[known], values[known], size) / np.where(count, count, np.nan)

"""Rows that agree on some keys, so that what depends on those keys is computed once."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def distinct_rows(keys: Iterable[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the distinct combinations of keys, and a row for each of those.

    The numbers ascend with the keys, first key first, so that a sum over the combinations does
    not depend on the order of the rows. NaN equals NaN.
    """
    codes, count = np.zeros(n_rows, np.intp), min(1, n_rows)
    for key in keys:
        if count == n_rows:
            break
        if (key != key[0]).any():
            own, size = _ranks(key)
            codes, count = _ranks(codes * size + own) if count > 1 else (own, size)
    rows = np.empty(count, np.intp)
    rows[codes[::-1]] = np.arange(n_rows - 1, -1, -1)
    return codes, rows


def _ranks(key: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's rank among the distinct values, and their count."""
    if key.dtype.kind == "i" and np.ptp(key) < 8 * len(key):  # counting is quicker than hashing
        key = key - key.min()
        ranks = np.cumsum(np.bincount(key) > 0)
        return ranks[key] - 1, int(ranks[-1])
    codes, values = pd.factorize(key, use_na_sentinel=False)
    ranks = np.empty(len(values), np.intp)
    ranks[np.argsort(values)] = np.arange(len(values))
    return ranks[codes], len(values)

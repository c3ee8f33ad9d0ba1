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
        if np.count_nonzero(key != key[0]):
            own, size = _ranks(key)
            codes, count = _ranks(codes * size + own) if count > 1 else (own, size)
    rows = np.empty(count, np.intp)
    rows[codes[::-1]] = np.arange(n_rows - 1, -1, -1)
    return codes, rows


def _ranks(key: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's rank among the distinct values, and their count."""
    is_whole = key.dtype.kind == "i"
    lowest, highest = (int(key[key.argmin()]), int(key[key.argmax()])) if is_whole else (0, 0)
    if is_whole and (span := highest - lowest) < 8 * len(key):
        codes = np.subtract(key, lowest, dtype=np.intp)  # counting is quicker than hashing
        ascending, ranks = (np.bincount(codes) > 0).nonzero()[0], np.empty(span + 1, np.intp)
    else:
        codes, values = pd.factorize(key, use_na_sentinel=False)
        ascending, ranks = values.argsort(), np.empty(len(values), np.intp)
    ranks[ascending] = np.arange(len(ascending))
    return ranks[codes], len(ascending)

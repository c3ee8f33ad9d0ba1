"""Wilcoxon tests across subjects. Each gives `n`, `median` and `p`, and skips NaN."""

import numpy as np
from numpy.typing import ArrayLike


def signed_rank(values: ArrayLike, alternative: str = "greater") -> dict[str, float]:
    """The signed-rank test of values, or of paired differences, against 0."""
    from scipy import stats

    known = _known(values)
    if not known.any():
        return {"n": len(known), "median": 0.0 if len(known) else np.nan, "p": np.nan}
    p = stats.wilcoxon(known, alternative=alternative).pvalue
    return {"n": len(known), "median": float(np.median(known)), "p": float(p)}


def rank_sum(first: ArrayLike, second: ArrayLike, alternative: str = "greater") -> dict[str, float]:
    """The rank-sum test of two groups. `median` is the first's median less the second's."""
    from scipy import stats

    first, second = _known(first), _known(second)
    if not (len(first) and len(second)):
        return {"n": len(first) + len(second), "median": np.nan, "p": np.nan}
    p = stats.mannwhitneyu(first, second, alternative=alternative).pvalue
    difference = np.median(first) - np.median(second)
    return {"n": len(first) + len(second), "median": float(difference), "p": float(p)}


def _known(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, float)
    return values[~np.isnan(values)]

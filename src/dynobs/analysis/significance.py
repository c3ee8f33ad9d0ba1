"""The t-test and Wilcoxon tests across subjects. Each skips NaN."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

MOST_NAMED = 12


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


def two_sided_p(t: np.ndarray | float, df: np.ndarray | float) -> np.ndarray:
    return 2 * special.stdtr(df, -np.abs(t))


def t_test(values: ArrayLike) -> dict[str, float]:
    """A two-sided one-sample test against 0, with Cohen's d."""
    values = _known(values)
    n = len(values)
    mean = values.mean() if n else np.nan
    d = mean / values.std(ddof=1) if n > 1 and np.ptp(values) else np.nan
    t, df = d * np.sqrt(n), max(n - 1, 0)
    return {"mean": mean, "t": t, "df": df, "p": float(two_sided_p(t, df)), "cohen_d": d}


def left_out(what: str, names: Iterable[str]) -> str:
    """A note that names what a test could not use."""
    names = list(names)
    more = f"; and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"{what}: {'; '.join(names[:MOST_NAMED])}{more}." if names else ""


def _known(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, float)
    return values[~np.isnan(values)]

"""Whether responses follow their cause at all, and in which direction."""

import numpy as np

from dynobs.errors import InputError

CLEAR_TREND, ANY_TREND = 3.0, 1.645  # in standard errors


def refuse_constant(response: np.ndarray) -> None:
    if not response.size or np.ptp(response) == 0:
        raise InputError("Every response is the same, so there is nothing to fit.")


def trend_of(cause: np.ndarray, response: np.ndarray, weights: np.ndarray) -> float:
    """The correlation in standard errors, or NaN if the cause does not vary."""
    rows = (weights > 0) & ~np.isnan(cause)
    if not rows.any() or np.ptp(cause[rows]) == 0:
        return np.nan
    # Clipped, so that no wild report hides the trend or makes one.
    held = np.clip(response[rows], *np.quantile(response[rows], [0.02, 0.98], method="nearest"))
    held = held if np.ptp(held) else response[rows]
    moments = np.cov(cause[rows], held, aweights=weights[rows], bias=True)
    spread = moments[0, 0] * moments[1, 1]
    return float(moments[0, 1] * np.sqrt(weights[rows].sum() / spread)) if spread > 0 else 0.0

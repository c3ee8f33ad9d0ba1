"""The period of the visual noise: given, in a column, or found from the clouds' SD."""

import math
from numbers import Real

import numpy as np
import pandas as pd

from dynobs.analysis.harmonics import fit_harmonics, harmonic_basis
from dynobs.analysis.sounds import Sounds, sounds
from dynobs.errors import InputError
from dynobs.trials import numbers

FEWEST_CYCLES = 6
_MULTIPLES = 8  # the strongest frequency may be up to this harmonic of the period
_HARMONICS = 6  # fitted for each cycle of the strongest frequency
_PENALTY = 4  # deviance for each coefficient; chance pays for a multiple once in 300,000 times
_LEAST_PREDICTED = 0.2  # of the variance in a session's second half, from its first
_MOST_ROWS, _MOST_STEPS = 20_000, 1 << 20
_ADVICE = "If it does repeat, pass --period SECONDS (in Python, period=)."


def find_period(trials: pd.DataFrame) -> float:
    """The period in seconds: the `period` column's, or else the one that the SD repeats at.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.

    Returns
    -------
    float
        The period.

    Examples
    --------
    >>> analysis.find_period(clouds)
    """
    return settle_period(sounds(trials), None)


def settle_period(rows: Sounds, period: float | None) -> float:
    if period is None and "period" in rows.table:
        found = np.unique(numbers(rows.table, "period"))
        if len(found) > 1:
            raise InputError(
                f"The table mixes periods of {found[0]:g} and {found[1]:g} s. Analyse one "
                f"sequence at a time, with --where period={found[0]:g}."
            )
        period = found[0]
    if period is None:
        longest = max(rows.sessions(), key=lambda session: session.stop - session.start)
        time, sd = rows.time[longest][:_MOST_ROWS], rows.sd[longest][:_MOST_ROWS]
        return _infer(time - time.min(), np.log(sd))
    if not (isinstance(period, Real) and 0 < float(period) < math.inf):
        raise InputError(f"period must be a number of seconds above 0, not {period}.")
    return float(period)


def _infer(time: np.ndarray, level: np.ndarray) -> float:
    step = np.median(np.abs(np.diff(time))) / 2 if len(time) >= 100 else 0.0
    if not (np.ptp(level) and 0 < time.max() < _MOST_STEPS * step):
        raise InputError(
            f"No session has 100 evenly timed trials with a changing visual SD, so the period "
            f"cannot be found. {_ADVICE}"
        )
    base = _refined(time, level, _strongest_period(time, level, step), _HARMONICS)
    multiple = _best_multiple(time, level, base)
    count = _HARMONICS * multiple
    period = _rounded(time, level, _refined(time, level, base * multiple, count), count)
    if time.max() < FEWEST_CYCLES * period or not _predicts(time / period, level, count):
        raise InputError(
            f"The visual SD does not clearly repeat {FEWEST_CYCLES} times or more in a session, "
            f"so the period cannot be found. {_ADVICE}"
        )
    return period


def _strongest_period(time: np.ndarray, level: np.ndarray, step: float) -> float:
    gridded = np.bincount(np.rint(time / step).astype(int), level - level.mean())
    size = 8 * len(gridded)
    # Past a quarter of this spectrum lie the trials' own rate and its aliases.
    power = np.abs(np.fft.rfft(gridded, size)[1 : size // 4])
    return size * step / (1 + power.argmax())


def _refined(time: np.ndarray, level: np.ndarray, period: float, count: int) -> float:
    from scipy.optimize import minimize_scalar

    # The search runs over the drift of the phase through the session, in periods.
    def misfit(drift: float) -> float:
        return fit_harmonics(time * (1 / period + drift / time.max()), level, count)[1]

    reach = 0.6 / count
    best = minimize_scalar(misfit, bounds=(-reach, reach), options={"xatol": 1e-6})
    return 1 / (1 / period + best.x / time.max())


def _best_multiple(time: np.ndarray, level: np.ndarray, base: float) -> int:
    def score(multiple: int) -> float:
        count = _HARMONICS * multiple
        misfit = fit_harmonics(time / (base * multiple), level, count)[1]
        return len(time) * math.log(misfit + 1e-12) + 2 * count * _PENALTY

    most = min(_MULTIPLES, max(1, len(time) // (4 * _HARMONICS)))
    return min(range(1, most + 1), key=score)


def _rounded(time: np.ndarray, level: np.ndarray, period: float, count: int) -> float:
    """A round period, if one fits within three standard errors of the best."""
    allowed = fit_harmonics(time / period, level, count)[1] * (1 + 9 / len(time))
    candidates = (float(f"{period:.{digits}g}") for digits in (1, 2, 3))
    return next(
        (p for p in candidates if fit_harmonics(time / p, level, count)[1] <= allowed), period
    )


def _predicts(phase: np.ndarray, level: np.ndarray, count: int) -> bool:
    half = len(phase) // 2
    coefficients, _ = fit_harmonics(phase[:half], level[:half], count)
    error = level[half:] - harmonic_basis(phase[half:], count) @ coefficients
    return bool(np.mean(error**2) < (1 - _LEAST_PREDICTED) * level[half:].var())

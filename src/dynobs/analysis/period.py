"""The period of the visual noise: given, in a column, or found from the clouds' SD.

The SD is described by a Fourier series, fitted by least squares, which suits irregular sampling.
"""

import math
from numbers import Real

import numpy as np
import pandas as pd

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
    return resolve_period(sounds(trials), None)


def resolve_period(rows: Sounds, period: float | None) -> float:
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


def harmonic_basis(phase: np.ndarray, count: int) -> np.ndarray:
    """Columns 1, cos 2πφ, sin 2πφ, cos 4πφ, sin 4πφ, ... for phases φ in periods."""
    turns = np.repeat(np.exp(2j * np.pi * phase)[:, None], count, axis=1).cumprod(axis=1)
    return np.column_stack([np.ones(len(phase)), turns.view(float)])


def fit_harmonics(phase: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """The coefficients of `harmonic_basis`, and the residual sum of squares."""
    basis = harmonic_basis(phase, count)
    coefficients = np.linalg.lstsq(basis.T @ basis, basis.T @ values, rcond=1e-10)[0]
    return coefficients, float(np.sum((values - basis @ coefficients) ** 2))


def amplitudes(coefficients: np.ndarray) -> np.ndarray:
    """Each harmonic as one complex number: its cosine's weight, plus i times its sine's."""
    return coefficients[1::2] + 1j * coefficients[2::2]


def _infer(time: np.ndarray, log_sd: np.ndarray) -> float:
    step = np.median(np.abs(np.diff(time))) / 2 if len(time) >= 100 else 0.0
    if not (np.ptp(log_sd) and 0 < time.max() < _MOST_STEPS * step):
        raise InputError(
            f"No session has 100 evenly timed trials with a changing visual SD, so the period "
            f"cannot be found. {_ADVICE}"
        )
    base = _refined(time, log_sd, _strongest_period(time, log_sd, step), _HARMONICS)
    multiple = _best_multiple(time, log_sd, base)
    count = _HARMONICS * multiple
    period = _rounded(time, log_sd, _refined(time, log_sd, base * multiple, count), count)
    if time.max() < FEWEST_CYCLES * period or not _predicts(time / period, log_sd, count):
        raise InputError(
            f"The visual SD does not clearly repeat {FEWEST_CYCLES} times or more in a session, "
            f"so the period cannot be found. {_ADVICE}"
        )
    return period


def _strongest_period(time: np.ndarray, log_sd: np.ndarray, step: float) -> float:
    gridded = np.bincount(np.rint(time / step).astype(int), log_sd - log_sd.mean())
    size = 8 * len(gridded)
    # Past a quarter of this spectrum lie the trials' own rate and its aliases.
    power = np.abs(np.fft.rfft(gridded, size)[1 : size // 4])
    return size * step / (1 + power.argmax())


def _refined(time: np.ndarray, log_sd: np.ndarray, period: float, count: int) -> float:
    from scipy.optimize import minimize_scalar

    # The search runs over the drift of the phase through the session, in periods.
    def residual_ss(drift: float) -> float:
        return fit_harmonics(time * (1 / period + drift / time.max()), log_sd, count)[1]

    reach = 0.6 / count
    best = minimize_scalar(residual_ss, bounds=(-reach, reach), options={"xatol": 1e-6})
    return 1 / (1 / period + best.x / time.max())


def _best_multiple(time: np.ndarray, log_sd: np.ndarray, base: float) -> int:
    def score(multiple: int) -> float:
        count = _HARMONICS * multiple
        residual_ss = fit_harmonics(time / (base * multiple), log_sd, count)[1]
        return len(time) * math.log(residual_ss + 1e-12) + 2 * count * _PENALTY

    most = min(_MULTIPLES, max(1, len(time) // (4 * _HARMONICS)))
    return min(range(1, most + 1), key=score)


def _rounded(time: np.ndarray, log_sd: np.ndarray, period: float, count: int) -> float:
    """A round period, if one fits within three standard errors of the best."""
    allowed = fit_harmonics(time / period, log_sd, count)[1] * (1 + 9 / len(time))
    candidates = (float(f"{period:.{digits}g}") for digits in (1, 2, 3))
    return next(
        (p for p in candidates if fit_harmonics(time / p, log_sd, count)[1] <= allowed), period
    )


def _predicts(phase: np.ndarray, log_sd: np.ndarray, count: int) -> bool:
    half = len(phase) // 2
    coefficients, _ = fit_harmonics(phase[:half], log_sd[:half], count)
    error = log_sd[half:] - harmonic_basis(phase[half:], count) @ coefficients
    return bool(np.mean(error**2) < (1 - _LEAST_PREDICTED) * log_sd[half:].var())

"""Where in the period of the visual noise each trial falls.

The halves of a period can be compared only about the point where the noise mirrors itself. A clock
that is off by a fraction of a second would pass for memory, so that point is checked in each
session, against the clouds' SD alone.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import special

from dynobs.analysis.period import amplitudes, fit_harmonics, resolve_period
from dynobs.analysis.sounds import Sounds
from dynobs.errors import InputError

_ORDERS = np.arange(1, 11)
_ROWS_A_HARMONIC = 10
_ALPHA = 1e-9  # the p-value below which the stimuli overrule the clock
_MOST_ASYMMETRY = 0.02  # the share of a sequence's variance that may break its symmetry
_SHIFTS = np.arange(4000) / 8000  # in periods; a second axis lies half a period on


@dataclass(frozen=True, eq=False)
class Cycle:
    period: float
    elapsed: np.ndarray  # each row's seconds since the start of its period
    origins: np.ndarray  # each session's time at which a period starts
    symmetric: bool  # whether the second half of a period mirrors the first


def cycle(rows: Sounds, period: float | None = None, origin: float | None = None) -> Cycle:
    """Fold the rows' times. A period starts at `origin`, or else at the low point of symmetry."""
    period = resolve_period(rows, period)
    if origin is not None and not (isinstance(origin, Real) and math.isfinite(origin)):
        raise InputError(f"origin must be a number of seconds, not {origin!r}.")
    sessions = rows.sessions()
    phase = (rows.time - (origin or 0)) / period
    log_sd = np.log(rows.sd)
    harmonics = np.array([_standardised_harmonics(phase[each], log_sd[each]) for each in sessions])
    _check_repetition(rows, harmonics, period)
    shifts = _shifts(rows, harmonics) if origin is None else np.zeros(len(sessions))
    origins = (origin or 0) + shifts * period
    elapsed = (rows.time - origins[np.cumsum(rows.starts) - 1]) % period
    return Cycle(period, elapsed, origins, _is_symmetric(_phase_shifted(harmonics, shifts)))


def _standardised_harmonics(phase: np.ndarray, log_sd: np.ndarray) -> np.ndarray:
    """A session's harmonics in units of their standard errors; zeros for those it cannot give."""
    own = np.zeros(len(_ORDERS), complex)
    count = min(len(_ORDERS), len(phase) // _ROWS_A_HARMONIC)
    if count and np.ptp(phase) >= 2 and np.ptp(log_sd):
        coefficients, residual_ss = fit_harmonics(phase, log_sd, count)
        variance = max(residual_ss / (len(phase) - 2 * count - 1), 1e-6 * log_sd.var())
        own[:count] = amplitudes(coefficients) * math.sqrt(len(phase) / (2 * variance))
    return own


def _phase_shifted(harmonics: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The harmonics about new origins. Their imaginary parts are what breaks the symmetry."""
    return harmonics * np.exp(-2j * np.pi * shifts[:, None] * _ORDERS)


def _is_significant(chi_square: float, df: int) -> bool:
    return bool(df and special.chdtrc(df, chi_square) < _ALPHA)


def _is_symmetric(harmonics: np.ndarray) -> bool:
    odd, df = np.sum(harmonics.imag**2), int(np.count_nonzero(harmonics))
    large = odd - df > _MOST_ASYMMETRY * np.sum(np.abs(harmonics) ** 2)
    return not (large and _is_significant(odd, df))


def _check_repetition(rows: Sounds, harmonics: np.ndarray, period: float) -> None:
    """Refuse a period that leaves a long session's SD flat."""
    for session, own in zip(rows.sessions(), harmonics, strict=True):
        if own.all() and np.mean(np.abs(own) ** 2) < 6:  # noise alone gives 2
            raise InputError(
                f"The visual SD of subject {rows.names[rows.subject[session.start]]} does not "
                f"repeat every {period:g} s. Check the period, and that 'time' is in seconds."
            )


def _shifts(rows: Sounds, harmonics: np.ndarray) -> np.ndarray:
    """Each session's origin, in periods. It is 0 unless the stimuli say otherwise."""
    shifts = np.zeros(len(harmonics))
    known = harmonics.any(axis=1)
    # Σ Im(c)² is least where Σ Re(c²) is greatest.
    turns = np.exp(-4j * np.pi * _ORDERS[:, None] * _SHIFTS)
    best = _SHIFTS[[(own**2 @ turns).real.argmax() for own in harmonics]]
    gain = np.sum(harmonics.imag**2) - np.sum(_phase_shifted(harmonics, best).imag ** 2)
    if _is_significant(gain, known.sum()) and _is_symmetric(_phase_shifted(harmonics, best)):
        if not known.all():
            name = rows.names[rows.subject[rows.starts][~known][0]]
            raise InputError(
                f"The periods do not start at time 0, and a session of subject {name} is too "
                "short to show where they do. Pass --origin SECONDS (in Python, origin=)."
            )
        shifts = best
    shifted = _phase_shifted(harmonics, shifts)
    return shifts + 0.5 * _starts_at_maximum(shifted) if _is_symmetric(shifted) else shifts


def _starts_at_maximum(harmonics: np.ndarray) -> np.ndarray:
    """Which sessions start at the noisier of the two axes. Sessions that look alike agree."""
    odd = harmonics.real[:, ::2]
    unlike = odd @ odd[np.abs(odd).sum(axis=1).argmax()] < 0
    return unlike != (np.where(unlike[:, None], -odd, odd).sum() > 0)

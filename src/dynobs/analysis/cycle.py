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

from dynobs.analysis.harmonics import amplitudes, fit_harmonics
from dynobs.analysis.period import settle_period
from dynobs.analysis.sounds import Sounds
from dynobs.errors import InputError

_ORDERS = np.arange(1, 11)
_ROWS_A_HARMONIC = 10
_BY_CHANCE = 1e-9  # the p-value below which the stimuli overrule the clock
_LOPSIDED = 0.02  # the share of a sequence's variance that may break its symmetry
_SHIFTS = np.arange(4000) / 8000  # in periods; a second axis lies half a period on


@dataclass(frozen=True, eq=False)
class Cycle:
    period: float
    elapsed: np.ndarray  # each row's seconds since the start of its period
    origins: np.ndarray  # each session's time at which a period starts
    symmetric: bool  # whether the second half of a period mirrors the first


def cycle(rows: Sounds, period: float | None = None, origin: float | None = None) -> Cycle:
    """Fold the rows' times. A period starts at `origin`, or else at the low point of symmetry."""
    period = settle_period(rows, period)
    if origin is not None and not (isinstance(origin, Real) and math.isfinite(origin)):
        raise InputError(f"origin must be a number of seconds, not {origin!r}.")
    sessions = rows.sessions()
    phase = (rows.time - (origin or 0)) / period
    shapes = np.array([_shape(phase[each], np.log(rows.sd[each])) for each in sessions])
    _check_repetition(rows, shapes, period)
    shifts = _shifts(rows, shapes) if origin is None else np.zeros(len(sessions))
    origins = (origin or 0) + shifts * period
    elapsed = (rows.time - origins[np.cumsum(rows.starts) - 1]) % period
    return Cycle(period, elapsed, origins, _is_symmetric(_turned(shapes, shifts)))


def _shape(phase: np.ndarray, level: np.ndarray) -> np.ndarray:
    """A session's harmonics in units of their standard errors; zeros for those it cannot give."""
    shape = np.zeros(len(_ORDERS), complex)
    count = min(len(_ORDERS), len(phase) // _ROWS_A_HARMONIC)
    if count and np.ptp(phase) >= 2 and np.ptp(level):
        coefficients, misfit = fit_harmonics(phase, level, count)
        variance = max(misfit / (len(phase) - 2 * count - 1), 1e-6 * level.var())
        shape[:count] = amplitudes(coefficients) * math.sqrt(len(phase) / (2 * variance))
    return shape


def _turned(shapes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The harmonics about new origins. Their imaginary parts are what breaks the symmetry."""
    return shapes * np.exp(-2j * np.pi * shifts[:, None] * _ORDERS)


def _beyond_chance(chi_square: float, freedom: int) -> bool:
    return bool(freedom and special.chdtrc(freedom, chi_square) < _BY_CHANCE)


def _is_symmetric(shapes: np.ndarray) -> bool:
    odd, freedom = np.sum(shapes.imag**2), int(np.count_nonzero(shapes))
    large = odd - freedom > _LOPSIDED * np.sum(np.abs(shapes) ** 2)
    return not (large and _beyond_chance(odd, freedom))


def _check_repetition(rows: Sounds, shapes: np.ndarray, period: float) -> None:
    """Refuse a period that leaves a long session's SD flat."""
    for session, shape in zip(rows.sessions(), shapes, strict=True):
        if shape.all() and np.mean(np.abs(shape) ** 2) < 6:  # noise alone gives 2
            raise InputError(
                f"The visual SD of subject {rows.names[rows.subject[session.start]]} does not "
                f"repeat every {period:g} s. Check the period, and that 'time' is in seconds."
            )


def _shifts(rows: Sounds, shapes: np.ndarray) -> np.ndarray:
    """Each session's origin, in periods. It is 0 unless the stimuli say otherwise."""
    shifts = np.zeros(len(shapes))
    known = shapes.any(axis=1)
    # Σ Im(c)² is least where Σ Re(c²) is greatest.
    turns = np.exp(-4j * np.pi * _ORDERS[:, None] * _SHIFTS)
    best = _SHIFTS[[(shape**2 @ turns).real.argmax() for shape in shapes]]
    gain = np.sum(shapes.imag**2) - np.sum(_turned(shapes, best).imag ** 2)
    if _beyond_chance(gain, known.sum()) and _is_symmetric(_turned(shapes, best)):
        if not known.all():
            name = rows.names[rows.subject[rows.starts][~known][0]]
            raise InputError(
                f"The periods do not start at time 0, and a session of subject {name} is too "
                "short to show where they do. Pass --origin SECONDS (in Python, origin=)."
            )
        shifts = best
    turned = _turned(shapes, shifts)
    return shifts + 0.5 * _at_the_top(turned) if _is_symmetric(turned) else shifts


def _at_the_top(shapes: np.ndarray) -> np.ndarray:
    """Which sessions start at the noisier of the two axes. Sessions that look alike agree."""
    odd = shapes.real[:, ::2]
    unlike = odd @ odd[np.abs(odd).sum(axis=1).argmax()] < 0
    return unlike != (np.where(unlike[:, None], -odd, odd).sum() > 0)

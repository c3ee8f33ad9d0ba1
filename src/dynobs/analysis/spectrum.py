"""The spectrum of a sequence of visual noise (Beierholm et al., legend of Figure 2)."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.cycle import cycle
from dynobs.analysis.period import amplitudes, fit_harmonics
from dynobs.analysis.sounds import sounds
from dynobs.errors import InputError

HIGHEST_FREQUENCY = 0.2  # Hz
_MOST_HARMONICS, _MOST_ROWS = 100, 20_000


def noise_spectrum(trials: pd.DataFrame, **folding: Any) -> pd.DataFrame:
    """The visual SD's `amplitude` and `share` of variance at each harmonic of the period to 0.2 Hz.

    A repeating sequence has no power between its harmonics. Takes `period` and `origin`.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    **folding
        `period` and `origin`, as in `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each `frequency`.

    Examples
    --------
    >>> analysis.noise_spectrum(clouds)
    """
    rows = sounds(trials)
    folded = cycle(rows, **folding)
    count = int(np.clip(HIGHEST_FREQUENCY * folded.period + 1e-6, 1, _MOST_HARMONICS))
    taken = slice(None, None, 1 + len(rows.sd) // _MOST_ROWS)
    phase, sd = folded.elapsed[taken] / folded.period, rows.sd[taken]
    if len(np.unique(np.floor(phase * 2 * count))) < 2 * count or not np.ptp(sd):
        raise InputError("A spectrum needs a changing visual SD, and trials throughout the period.")
    amplitude = np.abs(amplitudes(fit_harmonics(phase, sd, count)[0]))
    return pd.DataFrame(
        {
            "frequency": np.arange(1, count + 1) / folded.period,
            "amplitude": amplitude,
            "share": amplitude**2 / 2 / sd.var(),
        }
    )

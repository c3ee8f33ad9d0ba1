"""Where a subject's stimuli lie. Priors follow that, so units and origin change no conclusion."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.parameters import Parameter, location, scale

_NORMAL_MAD = 0.6745  # the median absolute deviation of a standard normal


class StimulusScale(NamedTuple):
    """A staircase, or a few easy trials, leave most stimuli in a small part of the range."""

    centre: float = 0.0
    sd: float = 1.0
    bulk: float = 1.0  # the SD of the bulk of the stimuli, whatever their tails are
    reach: float = 1.0  # from the centre to the furthest

    @classmethod
    def of(cls, stimulus: np.ndarray | None) -> "StimulusScale":
        if stimulus is None:
            return cls()
        centre = symmetric_centre(stimulus)
        centre = float(np.median(stimulus)) if centre is None else centre
        apart = np.abs(stimulus - centre)
        if not apart.any():
            return cls(centre, *[abs(centre) or 1.0] * 3)
        sd, bulk = float(stimulus.std()), float(np.median(apart[apart > 0])) / _NORMAL_MAD
        return cls(centre, sd, min(sd, bulk), float(apart.max()))

    def sigma(self, **more: Any) -> Parameter:
        """The prior spans both the bulk's scale and the whole range's."""
        median, width = math.sqrt(self.sd * self.bulk), 1.5 + math.log(self.sd / self.bulk) / 2
        meaning = "SD of the sensory measurement"
        return scale("sigma", meaning, "stimulus units", median, width, **more)

    def shift(self, name: str, meaning: str, **more: Any) -> Parameter:
        spread = max(self.sd, self.reach / 2)
        return location(name, meaning, "stimulus units", spread, neutral=0.0, **more)

    def bias(self, **more: Any) -> Parameter:
        """The prior expects the curve's midpoint among the stimuli, which need not centre on 0."""
        meaning = "shift of the measurement towards the positive side"
        return self.shift("bias", meaning, **more).centred_on(-self.centre)


def symmetric_centre(stimulus: np.ndarray) -> float | None:
    """The middle of levels that mirror each other round it, if most trials lie near it."""
    levels = np.unique(stimulus)
    middle, span = (levels[0] + levels[-1]) / 2, levels[-1] - levels[0]
    is_mirrored = np.abs(levels + levels[::-1] - 2 * middle).max() <= 1e-6 * span
    is_balanced = min((stimulus <= middle).mean(), (stimulus >= middle).mean()) > 0.2
    if not (is_mirrored and is_balanced):
        return None
    return 0.0 if abs(middle) <= 1e-6 * span else float(middle)

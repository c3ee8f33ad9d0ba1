"""What all two-choice observers share: their responses, and the checks on how those are coded."""

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.base import Model
from dynobs.models.observer import Observer, own_units, share_units
from dynobs.parameters import Space
from dynobs.parameters.constraints import bare
from dynobs.trials import binary, numbers

REVERSED = (
    "The responses fall as the stimulus rises, so the coding looks reversed: 1 must be the "
    "response to positive stimuli. Swap the codes with --map, or negate the stimulus."
)
SEPARATION_ADVICE = (
    "Maximum likelihood has no finite or stable answer there. Use MCMC, whose priors keep it "
    "finite, or fix or share parameters."
)
_CLEAR_TREND, _ANY_TREND = 3.0, 1.645  # in standard errors


class ChoiceObserver(Observer):
    """An observer who answers 0 or 1 to a signed stimulus."""

    responses = np.array([0, 1])
    can_fall = False  # whether the model can describe responses that fall with the stimulus

    def __init__(self, trials: pd.DataFrame, cells: np.ndarray) -> None:
        self.cells = cells
        self.stimulus = numbers(trials, "stimulus")
        self.response = binary(trials, "response")
        self.scored = ~np.isnan(self.response)
        self.units, self.unit_rows = own_units(self.scored), np.flatnonzero(self.scored)

    def share(self, *keys: np.ndarray) -> None:
        """Give one unit to rows that agree on these keys, the cell, stimulus and response."""
        common = (self.cells, self.stimulus, self.response)
        self.units, self.unit_rows = share_units(self.scored, *keys, *common)

    def check_data(self, space: Space, counts: np.ndarray) -> list[str]:
        if not space.names:
            return []
        rows, counts = self.unit_rows[counts > 0], counts[counts > 0]
        stimulus, response = self.stimulus[rows], self.response[rows]
        if np.unique(response).size < 2:
            raise InputError("Every response is the same, so there is nothing to fit.")
        if np.ptp(stimulus) == 0:
            return []
        moments = np.cov(stimulus, response, aweights=counts, bias=True)
        trend = moments[0, 1] * np.sqrt(counts.sum() / (moments[0, 0] * moments[1, 1]))
        if trend < -_CLEAR_TREND and not self.can_fall:
            raise InputError(REVERSED)
        if trend < -_ANY_TREND:
            return [REVERSED]
        if trend < _ANY_TREND:
            return ["The responses do not clearly rise with the stimulus."]
        return []


def stimulus_spread(trials: pd.DataFrame | None) -> float:
    """The stimuli's standard deviation. Priors scale with it, so units change no conclusion."""
    if trials is None:
        return 1.0
    stimulus = numbers(trials, "stimulus")
    return float(stimulus.std() if np.ptp(stimulus) else abs(stimulus[0])) or 1.0


def example_sigma(model: Model, trials: pd.DataFrame) -> dict[str, float]:
    """The paper's simulated noise, 2° at high contrast and else 5°, scaled to other stimuli."""
    unit = float(f"{stimulus_spread(trials) / 5:.1g}")
    space = model.space(trials)
    levels = [name for name in space.names if bare(name) in ("sigma", "w_stimulus")]
    return {name: unit * (2.0 if "high" in name else 5.0) for name in levels}

"""Whether chains have converged: rank-normalised R-hat and effective sample sizes."""

from typing import NamedTuple

import numpy as np

from dynobs.inference.settings import Settings

TAIL_SHARE = 0.4  # of `min_ess`, which the 5% and 95% quantiles must reach


class Diagnostics(NamedTuple):
    """Each has a value a parameter."""

    r_hat: np.ndarray
    ess: np.ndarray
    ess_tail: np.ndarray

    def shortfalls(self, settings: Settings) -> np.ndarray:
        """About how many times longer the chains must run for each parameter; 1 or less passes."""
        with np.errstate(divide="ignore", invalid="ignore"):
            needs = [
                (self.r_hat - 1) / (settings.max_r_hat - 1),
                settings.min_ess / self.ess,
                TAIL_SHARE * settings.min_ess / self.ess_tail,
            ]
        return np.nan_to_num(np.max(needs, axis=0), nan=1e6, posinf=1e6)

    def shortfall(self, settings: Settings) -> float:
        return float(self.shortfalls(settings).max(initial=0))


def diagnose(draws: np.ndarray) -> Diagnostics:
    """Diagnostics of draws (chains, draws, parameters)."""
    from arviz_stats.base import array_stats

    chains = np.ascontiguousarray(draws.transpose(2, 0, 1))
    return Diagnostics(
        array_stats.rhat(chains),
        array_stats.ess(chains, method="bulk"),
        array_stats.ess(chains, method="tail", prob=(0.05, 0.95)),
    )

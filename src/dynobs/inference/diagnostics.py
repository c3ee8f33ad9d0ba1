"""Whether chains have converged: rank-normalised R-hat and effective sample sizes.

These follow Vehtari et al. (2021), and the tests hold them to ArviZ's. That library takes a second
to import, and longer over its diagnostics than a small model takes over its draws.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dynobs.inference.settings import Settings

TAIL_SHARE = 0.4  # of `min_ess`, which the 5% and 95% quantiles must reach
_AT_ONCE = 1 << 17  # draws, over parameters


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
    chains = np.ascontiguousarray(draws.transpose(2, 0, 1))
    size = max(1, _AT_ONCE // chains[0].size)
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain that never moves has no R-hat
        found = [_diagnose(chains[first : first + size]) for first in range(0, len(chains), size)]
    return Diagnostics(*np.hstack(found))


def _diagnose(chains: np.ndarray) -> np.ndarray:
    """From here on, arrays are (..., chains, draws)."""
    half = chains.shape[2] // 2
    halves = np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)
    bulk, ordered = _normal_scores(halves), np.sort(chains.reshape(len(chains), -1))
    # Sorting is quicker than NumPy's own search for quantiles.
    folded = _normal_scores(
        np.abs(halves - _quantile(np.sort(halves.reshape(len(chains), -1)), 0.5))
    )
    tails = [halves <= _quantile(ordered, share) for share in (0.05, 0.95)]
    ess, *ess_tails = _effective_size(np.array([bulk, *tails]))
    return np.array([np.maximum(_r_hat(bulk), _r_hat(folded)), ess, np.minimum(*ess_tails)])


def _quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    """That of each sorted row, as an array (rows, 1, 1)."""
    below, part = divmod(share * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below) : int(below) + 2].T[..., None, None]
    return (low + high) / 2 if part == 0.5 else low + part * (high - low)


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    """Each draw's rank among all chains, as a z-score. Equal draws share their mean rank."""
    flat = chains.reshape(len(chains), -1)
    scores, table = np.empty(flat.shape), _scores_by_twice_the_rank(flat.shape[1])
    is_edge = np.ones(flat.shape[1] + 1, bool)
    for own, values, order in zip(scores, flat, flat.argsort(axis=1), strict=True):
        ordered = values[order]
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        own[order] = np.repeat(table[edges[:-1] + edges[1:] - 1], edges[1:] - edges[:-1])
    return scores.reshape(chains.shape)


@lru_cache(maxsize=2)
def _scores_by_twice_the_rank(n: int) -> np.ndarray:
    """Blom's scores, for ranks that count from 0."""
    return ndtri((np.arange(2 * n - 1) / 2 + 5 / 8) / (n + 1 / 4))


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the target's that adds their differences."""
    within, n = chains.var(axis=-1, ddof=1).mean(axis=-1), chains.shape[-1]
    return within, within * (n - 1) / n + chains.mean(axis=-1).var(axis=-1, ddof=1)


def _r_hat(chains: np.ndarray) -> np.ndarray:
    within, overall = _variances(chains)
    return np.sqrt(overall / within)


def _effective_size(chains: np.ndarray) -> np.ndarray:
    n, size = chains.shape[-1], chains.shape[-1] * chains.shape[-2]
    within, overall = (each[..., None] for each in _variances(chains))
    length = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=-1, keepdims=True), length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=-2))[..., :n] / n
    correlation = 1 - (within - covariance) / overall
    correlation[..., 0] = 1
    time = np.maximum(_correlation_time(correlation), 1 / np.log10(size))
    return np.where(overall[..., 0] > 0, size / time, size)


def _correlation_time(correlation: np.ndarray) -> np.ndarray:
    """Geyer's sum over pairs of lags, made to fall and cut before the first that is not above 0."""
    count = (correlation.shape[-1] - 1) // 2
    even = correlation[..., : 2 * count : 2]
    pairs = even + correlation[..., 1 : 2 * count : 2]
    summed = np.logical_and.accumulate(pairs > 0, axis=-1)
    summed[..., -1] = False
    cut = summed.sum(axis=-1, keepdims=True)
    last = np.take_along_axis(np.where(pairs >= 0, even, np.maximum(even, 0)), cut, axis=-1)
    return 2 * np.minimum.accumulate(pairs, axis=-1).sum(axis=-1, where=summed) - 1 + last[..., 0]

"""One integral for many continuous reports of one condition: the fast Gauss transform.

Measure the estimate s and a report r from the middle of some close reports, in motor SDs. Then

    exp(−(s − r)²/2) = exp(−r²/2) · Σ rᵏ/k! · sᵏ exp(−s²/2).

The means of the last factor, or *moments*, serve all of those reports. A task computes them when
`run` asks it for further results. The job's own borders are then its lowest and highest report.
"""

from typing import Any

import numpy as np

from dynobs.models.causal.cues import INPUTS, run
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, store
from dynobs.numerics.special import exp

_WIDEST = 6.0  # motor SDs between reports that share an integral
_OTHER_SD, _MOTOR = INPUTS.index("other_sd"), INPUTS.index("own_motor_sd")


@inline
def add_moments(moments: Any, term: Lanes, slip: Lanes, term_2: Lanes, slip_2: Lanes) -> None:
    """Add term·slipᵏ to row k, for two nodes, since the time goes in reading and writing rows."""
    for row in range(0, len(moments) * WIDTH, WIDTH):
        store(moments, row, load(moments, row) + (term + term_2))
        term, term_2 = term * slip, term_2 * slip_2


class Conditions:
    """Jobs, each a continuous report, that are sorted by their inputs and then by the report."""

    def __init__(self, index: np.ndarray, borders: np.ndarray) -> None:
        self._index, self._borders = index, borders
        self._starts, self._sizes = runs(np.diff(index, axis=0).any(axis=1))
        self._condition = np.repeat(np.arange(len(self._sizes)), self._sizes)

    def share(self, task: Any, table: np.ndarray, seeds: np.ndarray, result: Any) -> None:
        """Fill in `result` (jobs, sets) where reports lie close."""
        if self._sizes.max() < 4:
            return
        # The least motor noise says what is close, so sets with far more are taken apart.
        motor = np.log(table[self._index[0, _MOTOR], : seeds.shape[1]])
        kinds = np.floor(1.5 * (motor - motor.min()))
        if not kinds.any():
            self._share(task, table, seeds, result)
            return
        for sets in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds[kinds >= 0])):
            own = result.take(sets, axis=1)
            self._share(task, table.take(sets, axis=1), seeds.take(sets, axis=1), own)
            result[:, sets] = own

    def _share(self, task: Any, table: np.ndarray, seeds: np.ndarray, result: Any) -> None:
        reports, condition, index = self._borders[:, 0], self._condition, self._index[self._starts]
        motor, other_sd = (table[index[:, k], : seeds.shape[1]] for k in (_MOTOR, _OTHER_SD))
        # Cut each condition's reports into equal stretches.
        least, lowest = motor.min(axis=1), reports[self._starts]
        span = reports[self._starts + self._sizes - 1] - lowest + 1e-6 * least
        length = span / np.ceil(span / (_WIDEST * least))
        stretch = np.floor((reports - lowest[condition]) / length[condition])
        first, sizes = runs((np.diff(stretch) != 0) | (np.diff(condition) != 0))
        low, high = reports[first], reports[first + sizes - 1]
        half = (high - low) / (2 * least[condition[first]])
        # Sharing needs an even grid of the other measurement that resolves the motor noise.
        worth = (30 * motor > other_sd).all(axis=1)[condition[first]] & (sizes > 1.5 + half)
        shared = np.repeat(worth, sizes)
        if worth.any():
            borders, sizes, half = self._borders[first[worth]], sizes[worth], half[worth].max()
            borders[:, 1] = high[worth]
            count = int(half**2 + 9 * half + 11)  # for an error of 1e-10
            moments = np.full((len(sizes), seeds.shape[1], 1 + count), np.nan, seeds.dtype)
            run(task, table, seeds, self._index[first[worth]], borders, moments)
            offsets = reports[shared] - np.repeat(borders[:, :2].mean(axis=1), sizes)
            offsets = offsets * (1 / (motor + seeds[_MOTOR])).T.take(condition[shared], axis=1)
            result[shared] = _densities(moments, np.r_[0, np.cumsum(sizes)], offsets).T


def runs(changes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of runs, given whether each item differs from the next."""
    starts = np.flatnonzero(np.r_[True, changes, True])
    return starts[:-1], np.diff(starts)


@kernel
def _densities(moments: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(sets, reports), for the reports r in `offsets`. Each job has those from its start on."""
    result, n_sets, count = np.empty_like(offsets), len(offsets), moments.shape[2] - 1
    lanes, terms = np.zeros(WIDTH, offsets.dtype), np.empty((count, WIDTH), offsets.dtype)
    per_factorial = 1.0 / np.cumprod(np.maximum(np.arange(count), 1.0))
    for job in range(len(starts) - 1):
        for chosen in range(n_sets):
            for power in range(count):
                term = moments[job, chosen, 1 + power] * per_factorial[power]
                for each in range(WIDTH):
                    terms[power, each] = term
            for start in range(starts[job], starts[job + 1], WIDTH):
                size = min(WIDTH, starts[job + 1] - start)
                for each in range(size):
                    lanes[each] = offsets[chosen, start + each]
                r, found = load(lanes, 0), broadcast(0.0)
                for power in range(count - 1, -1, -1):
                    found = found * r + load(terms, power * WIDTH)
                store(lanes, 0, found * exp(-0.5 * r * r))
                for each in range(size):
                    result[chosen, start + each] = lanes[each]
    return result

"""WAIC = −2 (lppd − Σ variance), from sums that grow draw by draw in bounded memory."""

from typing import NamedTuple

import numpy as np

from dynobs.inference.criteria import distinct, thinned
from dynobs.models import Likelihood
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded, parameter
from dynobs.numerics.compiling import kernel
from dynobs.numerics.lanes import broadcast, load, total, where
from dynobs.numerics.special import exp

_MOST_HELD = 1 << 21  # pointwise values, unless that would leave threads without a block each
_FEWEST_SETS = 8 * WIDTH


class _Scored(NamedTuple):
    values: np.ndarray  # (sets, free)
    terms: np.ndarray  # their pointwise log-likelihoods (units, sets)


class Waic:
    """Draws that were scored through `total`, up to `at_once` of them, are not scored again."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, units = likelihood, len(likelihood.counts)
        self.at_once = _FEWEST_SETS * max(1, _MOST_HELD // (_FEWEST_SETS * units))
        self._count, self._centre, self._sums = 0, np.empty(0), np.zeros((3, units))
        self._scored: list[_Scored] = []
        # Once it has freed one such array, glibc reuses what we hold and does not fault it in anew.
        np.empty(_MOST_HELD)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The likelihood's `total`, with the pointwise values kept until the next `add`."""

        def score(block: slice, terms: np.ndarray) -> tuple[_Scored, np.ndarray]:
            # A view would keep the whole table, with the learner's states.
            terms = terms.copy() if self.likelihood.scoring.program.size > 2 * len(terms) else terms
            return _Scored(values[block], terms), self.likelihood.summed(terms)

        blocks = list(self.likelihood.map_blocks(score, values))
        self._scored += [scored for scored, _ in blocks]
        return np.concatenate([np.empty(0), *(sums for _, sums in blocks)])

    def add(self, draws: np.ndarray) -> None:
        """Take in the next draws (chains, draws, free)."""
        states, repeats = distinct(draws)
        if not self._count:
            self._centre = self.likelihood.pointwise(states[:1])[:, 0].copy()
        self._count += int(repeats.sum())
        new = self._add_scored(states, repeats)
        weights = repeats[new].astype(float)
        self._sums += sum(
            self.likelihood.map_blocks(lambda b, own: self._moments(own, weights[b]), states[new])
        )
        self._keep_only(draws[:, -1])  # a chain may stay where it is

    def scores(self) -> dict[str, float]:
        mass, mean, square = self._sums / self._count
        counts, correction = self.likelihood.counts, self._count / max(self._count - 1, 1)
        penalty = float(counts @ (square - mean**2)) * correction
        lppd = float(counts @ (self._centre + np.log(mass)))
        return {"waic": -2 * (lppd - penalty), "p_waic": penalty}

    def _add_scored(self, states: np.ndarray, repeats: np.ndarray) -> np.ndarray:
        """Add the states whose pointwise values are at hand, and mark the rest."""
        at_hand = np.vstack([states[:0], *(each.values for each in self._scored)])
        place, first = _find_rows(states, at_hand), 0
        weights = np.bincount(place + 1, repeats, len(at_hand) + 1)[1:]
        for values, terms in self._scored:
            self._sums += self._moments(terms, weights[first : first + len(values)])
            first += len(values)
        return place < 0

    def _keep_only(self, states: np.ndarray) -> None:
        marks = (np.isin(each.values[:, 0], states[:, 0]) for each in self._scored)
        self._scored = [
            _Scored(values[kept], terms[:, kept])
            for (values, terms), kept in zip(self._scored, marks, strict=True)
            if kept.any()
        ]

    def _moments(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if len(weights) % WIDTH or not terms.flags.c_contiguous:
            terms, weights = padded(terms), np.pad(weights, (0, -len(weights) % WIDTH))
        return _sum_moments(terms.reshape(len(terms), 1, -1), weights, self._centre)


def waic(likelihood: Likelihood, draws: np.ndarray) -> dict[str, float]:
    """The scores of finished draws (chains, draws, free)."""
    tally = Waic(likelihood)
    tally.add(thinned(draws))
    return tally.scores()


def _find_rows(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each row stands `among` others, or −1. One row with its first value is tried."""
    if not among.size:
        return np.full(len(rows), -1)
    order = among[:, 0].argsort()
    place = order[np.searchsorted(among[order[:-1], 0], rows[:, 0])]
    return np.where((among[place] == rows).all(axis=1), place, -1)


@kernel
def _sum_moments(terms: np.ndarray, weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each unit's weighted sums (3, units) of eᵈ, d and d², for d = terms − centre.

    The centre is one of the draws, so d neither overflows nor loses digits.
    """
    sums = np.empty((3, len(centre)))
    for unit in range(len(centre)):
        mass = linear = square = broadcast(0.0)
        for first in range(0, len(weights), WIDTH):
            weight = load(weights, first)  # a rejected proposal has none, and may be impossible
            apart = where(weight > 0.0, parameter(terms, unit, 0, first) - centre[unit], 0.0)
            mass, linear = mass + weight * exp(apart), linear + weight * apart
            square += weight * apart * apart
        sums[0, unit], sums[1, unit], sums[2, unit] = total(mass), total(linear), total(square)
    return sums

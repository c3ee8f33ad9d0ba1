"""A proposal for parameters that the data bound on one side only, as they often do a lapse.

No normal approximation suits such a likelihood. This move needs none: it stretches one parameter's
population about a pivot, with the subjects on the centre's side, and leaves the others in place.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynobs.inference.pooled.population import Population

_ABOUT_THE_CENTRE = 0.3  # the share of moves that change the spread alone
_MOST_PIVOTS = 4000


class Position(NamedTuple):
    spreads: np.ndarray  # (chains, spreads)
    centres: np.ndarray  # (chains, centres)
    points: np.ndarray  # (chains, subjects, size)


@dataclass(frozen=True, eq=False)
class Stretch:
    chances: np.ndarray  # of choosing each parameter
    pivots: np.ndarray  # (n, size): places near the bound, whatever the chains' present position
    trades: np.ndarray  # the others' shift for each unit of a parameter's mean

    @classmethod
    def fitted(
        cls, population: Population, visited: np.ndarray, rng: np.random.Generator
    ) -> "Stretch":
        """`visited` holds points (draws, subjects, size) from the warm-up."""
        apart, flat = visited - visited.mean(axis=0), visited.reshape(-1, population.size)
        vagueness = (apart**2).mean(axis=(0, 1)) + 1e-12
        bounded_side = -np.sign((apart * apart * apart).mean(axis=(0, 1)))
        offsets = bounded_side + rng.standard_normal((_MOST_PIVOTS, 1))
        pivots = rng.choice(flat, _MOST_PIVOTS) + flat.std(axis=0) * offsets
        # A trade-off, such as that of lapse and noise, is nearly straight in a parameter's units.
        means = population.values(visited).mean(axis=1)
        means -= means.mean(axis=0)
        squares = (means**2).sum(axis=0)[:, None] + 1e-300
        trades = means.T @ apart.mean(axis=1) / squares * (1 - np.eye(population.size))
        return cls(vagueness / vagueness.sum(), pivots, trades)

    def propose(
        self, population: Population, now: Position, rng: np.random.Generator
    ) -> tuple[Position, np.ndarray]:
        """A new position, and the log Jacobian. The opposite step, as likely, undoes the move."""
        chains, index = len(now.centres), rng.choice(population.size, p=self.chances)
        centre, before = now.centres[:, index], now.points[:, :, index]
        central = rng.random(chains) < _ABOUT_THE_CENTRE
        pivot = np.where(central, centre, rng.choice(self.pivots[:, index], chains))
        step = rng.standard_normal(chains) * np.exp(central - rng.random(chains))
        arms, growth = before - pivot[:, None], np.expm1(step)
        moved = arms * (centre - pivot)[:, None] >= 0
        after = before + moved * arms * growth[:, None]
        change = population.value(index, after) - population.value(index, before)
        traded = change.mean(axis=1)[:, None] * self.trades[index]
        new = Position(now.spreads.copy(), now.centres.copy(), now.points + traded[:, None])
        new.spreads[:, index] += step
        new.centres[:, : population.size] += traded
        new.centres[:, index] += (centre - pivot) * growth
        new.points[:, :, index] = after
        return new, (moved.sum(axis=1) + ~central) * step

"""Proposals that change one part of the population, and carry the subjects along with it.

They need no normal approximation, so they suit a parameter that the data bound on one side only,
as they often do a lapse. A *stretch* scales its population about a pivot, with the subjects on the
centre's side, and leaves the others in place. In each proposal, the opposite step undoes the move.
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
        """A new position, and the log Jacobian."""
        chains, index = len(now.centres), rng.choice(population.size, p=self.chances)
        centre, before = now.centres[:, index], now.points[:, :, index]
        central = rng.random(chains) < _ABOUT_THE_CENTRE
        pivot = np.where(central, centre, rng.choice(self.pivots[:, index], chains))
        step = rng.standard_normal(chains) * np.exp(central - rng.random(chains))
        arms, growth = before - pivot[:, None], np.expm1(step)
        moved = arms * (centre - pivot)[:, None] >= 0
        after = before + moved * arms * growth[:, None]
        new = self._with_trades(population, now, index, after)
        new.spreads[:, index] += step
        new.centres[:, index] += (centre - pivot) * growth
        return new, (moved.sum(axis=1) + ~central) * step

    def shifted(
        self, population: Population, now: Position, index: int, steps: np.ndarray
    ) -> Position:
        """One centre and its subjects, each moved by its chain's step. The Jacobian is 1."""
        new = self._with_trades(population, now, index, now.points[..., index] + steps[:, None])
        new.centres[:, index] += steps
        return new

    def _with_trades(
        self, population: Population, now: Position, index: int, after: np.ndarray
    ) -> Position:
        """A copy with the subjects' parameter at `after`, and the others moved to make up."""
        change = population.value(index, after) - population.value(index, now.points[..., index])
        traded = change.mean(axis=1)[:, None] * self.trades[index]
        new = Position(now.spreads.copy(), now.centres.copy(), now.points + traded[:, None])
        new.centres[:, : population.size] += traded
        new.points[..., index] = after
        return new


def recorrelated(
    population: Population, now: Position, place: int, steps: np.ndarray
) -> tuple[Position, np.ndarray]:
    """A step of the correlation at a place in the spreads, and the log Jacobian.

    The subjects keep their whitened deviations from the centres.
    """
    spreads, means = now.spreads.copy(), population.expected(now.centres)
    spreads[:, place] += steps
    sd = np.exp(spreads[:, : population.size, None])
    old, new = (sd * np.linalg.cholesky(population.correlations(k)) for k in (now.spreads, spreads))
    turn = new @ np.linalg.inv(old)
    points = means + (now.points - means) @ turn.mT
    return Position(spreads, now.centres, points), points.shape[1] * np.linalg.slogdet(turn)[1]

"""A proposal for parameters that the data bound on one side only, as they often do a lapse.

No normal stand-in suits such a likelihood. This move needs none: it stretches one parameter's
population about a pivot, with the subjects on the centre's side, and leaves the others in place.
"""

from typing import NamedTuple

import numpy as np

from dynobs.inference.pooled.population import Population

_ABOUT_THE_CENTRE = 0.3  # the share of moves that change the spread alone


class Position(NamedTuple):
    spreads: np.ndarray  # (chains, spreads)
    centres: np.ndarray  # (chains, size)
    points: np.ndarray  # (chains, subjects, size)


class Stretch:
    def __init__(self, population: Population, visited: np.ndarray) -> None:
        """`visited` holds points (draws, subjects, size) from the warm-up."""
        self.population, self._visited = population, visited.reshape(-1, population.size)
        apart = visited - visited.mean(axis=0)
        vagueness = (apart**2).mean(axis=(0, 1)) + 1e-12
        self._chances = vagueness / vagueness.sum()
        self._bounded_side = -np.sign((apart**3).mean(axis=(0, 1)))
        self._width = self._visited.std(axis=0)
        # A trade-off, such as that of lapse and noise, is nearly straight in a parameter's units.
        means = population.values(visited).mean(axis=1)
        means -= means.mean(axis=0)
        squares = (means**2).sum(axis=0)[:, None] + 1e-300
        self._trades = means.T @ apart.mean(axis=1) / squares * (1 - np.eye(population.size))

    def propose(self, now: Position, rng: np.random.Generator) -> tuple[Position, np.ndarray]:
        """A new position, and the log Jacobian. The opposite step, as likely, undoes the move."""
        chains, size = now.centres.shape
        central = rng.random((chains, 1)) < _ABOUT_THE_CENTRE
        pivots = np.where(central, now.centres, self._pivots(chains, rng))
        steps = rng.standard_normal((chains, 1)) * np.exp(central - rng.random((chains, 1)))
        steps = steps * np.eye(size)[rng.choice(size, chains, p=self._chances)]
        arms, centre_arms = now.points - pivots[:, None], now.centres - pivots
        moved = arms * centre_arms[:, None] >= 0
        points = now.points + moved * arms * np.expm1(steps)[:, None]
        change = self.population.values(points) - self.population.values(now.points)
        traded = change.mean(axis=1) @ self._trades
        spreads = now.spreads.copy()
        spreads[:, :size] += steps
        centres = now.centres + centre_arms * np.expm1(steps) + traded
        log_jacobian = ((moved.sum(axis=1) + ~central) * steps).sum(axis=1)
        return Position(spreads, centres, points + traded[:, None]), log_jacobian

    def _pivots(self, chains: int, rng: np.random.Generator) -> np.ndarray:
        """Places near the bound, which do not depend on where the chains are now."""
        offsets = self._bounded_side + rng.standard_normal((chains, 1))
        return self._visited[rng.integers(len(self._visited), size=chains)] + self._width * offsets

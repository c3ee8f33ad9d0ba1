"""Metropolis–Hastings on one population and its subjects, with a chain in each vector lane.

A sweep has three moves, each of which leaves the true posterior unchanged:

1. each subject, given the population;
2. the population, given the subjects, which needs no likelihood. Where that mixes slowly, each
   subject is summed over a pool of fresh candidates, itself among them, and then drawn from it;
3. the population with its subjects' scores held (see `surrogate`). The proposal is reversible
   under the stand-in, so it is accepted by the change in true over stand-in likelihood.

Chains that mix slowly add a fourth (see `stretching`).

The sites and step sizes adapt in a warm-up, and are frozen before any draw is kept.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from dynobs.inference.pooled.population import Population
from dynobs.inference.pooled.spreads import Pools, Sites, evaluate, walk
from dynobs.inference.pooled.stretching import Position, Stretch
from dynobs.inference.pooled.surrogate import Conditional, fit_site, site_heights
from dynobs.inference.proposal import Mixture, refit
from dynobs.numerics import WIDTH

CHAINS = WIDTH

Score = Callable[[np.ndarray], np.ndarray]  # values (sets, subjects, size) → (sets, subjects)

_SUBJECT_ACCEPTANCE = 0.35
_MISFIT = 4.0  # the variance of move 3's log ratio, which its coordinates share
_PASSES = 6  # of each walk through the spreads

_FRESH = 15  # candidates for each subject and chain
_THOROUGH_STRETCHES = 3


class Chains:
    def __init__(
        self,
        population: Population,
        score: Score,
        held: Sequence[np.ndarray],
        samples: Sequence[tuple[np.ndarray, np.ndarray]],
        rng: np.random.Generator,
    ) -> None:
        """Each subject has the parameters `held`, and points with their log-likelihoods.

        A level that a subject lacks is drawn like any other, with a flat likelihood.
        """
        self.population, self._score, self.held, self.rng = population, score, held, rng
        size, n = population.size, len(held)
        self.points = np.full((CHAINS, n, size), np.nan)
        self.sites = np.zeros((n, size + 1, size + 1))
        self._alone, self._mixtures = [points for points, _ in samples], list[Mixture]()
        self.stretches = 0  # in a sweep
        for subject, (points, heights) in enumerate(samples):
            self.points[:, subject, held[subject]] = points[rng.choice(len(points), CHAINS)]
            self._fit_site(subject, points, heights)
        self.centres = np.nanmedian(self.points, axis=1)
        self.spreads = np.zeros((CHAINS, population.n_spreads))
        self.spreads[:, :size] = np.log(np.nanstd(self.points, axis=1) + 0.05)
        filler = self.centres[:, None] + 0.05 * rng.standard_normal(self.points.shape)
        self.points = np.where(np.isnan(self.points), filler, self.points)
        self.heights = self._heights(self.points)
        self._set_strides(self._state())
        # From 0 to 1: the share of a full move that each subject, and each coordinate, takes.
        self._reach, self._boldness = np.ones(n), np.ones(size + population.n_spreads)

    def sweep(self) -> np.ndarray:
        """Make the moves. Returns each subject's chance of acceptance."""
        accepted = self._move_subjects()
        self._move_population()
        self._move_together(np.tile(self._boldness, (CHAINS, 1)))
        for _ in range(self.stretches):
            self._move_by_stretch()
        return accepted

    def adapt(self, sweeps: int, thorough: bool = False) -> None:
        """Tune the steps over some sweeps, and then fit the sites to where the chains have been.

        The stretch is fitted there too. If `thorough`, later sweeps use it, and fresh candidates.
        """
        count, history = len(self._boldness), []
        for step in range(sweeps):
            wanted = 2 * ndtr(-0.5 * math.sqrt(_MISFIT / (2 + (self._boldness < 1).sum())))
            rate = 2 / math.sqrt(4 + step)
            self._reach = _nudged(self._reach, rate * (self.sweep() - _SUBJECT_ACCEPTANCE))
            # Moving one coordinate alone shows how well the sites serve it.
            alone = np.eye(count)[(step * CHAINS + np.arange(CHAINS)) % count]
            surplus = (self._move_together(alone * self._boldness) - wanted) @ alone
            self._boldness = _nudged(self._boldness, rate * surplus / np.maximum(1, alone.sum(0)))
            history.append((self.points, self.heights, self._state()))
        points, heights, states = map(np.concatenate, zip(*history[sweeps // 4 :], strict=True))
        self._set_strides(states)
        for subject, own in enumerate(self.held):
            self._fit_site(subject, points[:, subject, own], heights[:, subject])
        visited = (points[:, subject, own] for subject, own in enumerate(self.held))
        self._mixtures = list(map(self._mixture, visited, self._alone)) if thorough else []
        self._stretch = Stretch(self.population, points)
        self.stretches = _THOROUGH_STRETCHES * thorough

    def _state(self) -> np.ndarray:
        return np.hstack([self.spreads, self.centres])

    def _set_strides(self, states: np.ndarray) -> None:
        """2.4 SDs of each coordinate: if the subjects were known, and as the chains found it."""
        size, families = self.population.size, len(self.population.families)
        usual = np.exp(np.median(states[:, :size], axis=0))
        known = np.r_[[0.5**0.5] * size, [2.0] * families, usual] / math.sqrt(len(self.held))
        self._short, self._long = 2.4 * known, 2.4 * np.maximum(states.std(axis=0), known)

    def _mixture(self, visited: np.ndarray, alone: np.ndarray) -> Mixture:
        """A tenth of its mass follows the subject's own data, which may know of another mode."""
        points = np.vstack([visited, alone])
        shares = np.repeat([0.9 / len(visited), 0.1 / len(alone)], [len(visited), len(alone)])
        scale = np.cov(points.T) + 1e-10 * np.eye(points.shape[1])
        mixture = Mixture(np.ones(1), points.mean(axis=0)[None], scale[None])
        for _ in range(3):
            mixture = refit(mixture, points, np.log(shares), self.rng)
        return mixture.guarded()

    def _fit_site(self, subject: int, points: np.ndarray, heights: np.ndarray) -> None:
        places = np.r_[self.held[subject], -1]
        self.sites[subject, places[:, None], places] = fit_site(points, heights)

    def _heights(self, points: np.ndarray) -> np.ndarray:
        return np.fmax(self._score(self.population.values(points)), -1e100)

    def _change_of_misfit(self, points: np.ndarray, heights: np.ndarray) -> np.ndarray:
        promised = site_heights(self.sites, points) - site_heights(self.sites, self.points)
        return heights - self.heights - promised

    def _accepts(self, log_ratio: np.ndarray) -> np.ndarray:
        return log_ratio > -self.rng.exponential(size=log_ratio.shape)

    def _move_subjects(self) -> np.ndarray:
        """An autoregressive step that is reversible under Student's t, for its heavy tails."""
        given, size = self._given_spreads(), self.population.size
        scores, freedom = given.scores(self.centres, self.points), 6 + 2 * size
        length = (scores**2).sum(axis=2)
        scale = np.sqrt((freedom + length) / self.rng.chisquare(freedom + size, length.shape))
        scores = self._refreshed(scores, np.minimum(self._reach, 1)[:, None], scale[..., None])
        points = given.points(self.centres, scores)
        heights, new_length = self._heights(points), (scores**2).sum(axis=2)
        ratio = self._change_of_misfit(points, heights)
        ratio += 0.5 * (freedom + size) * np.log((freedom + new_length) / (freedom + length))
        accepted = self._accepts(ratio - 0.5 * (new_length - length))
        self.points = np.where(accepted[..., None], points, self.points)
        self.heights = np.where(accepted, heights, self.heights)
        return accepted.mean(axis=0)

    def _refreshed(
        self, scores: np.ndarray, share: np.ndarray, scale: np.ndarray | float = 1
    ) -> np.ndarray:
        noise = self.rng.standard_normal(scores.shape)
        return np.sqrt(1 - share**2) * scores + share * scale * noise

    def _move_population(self) -> None:
        points, heights, log_weights = self._candidates()
        pools = Pools.of(points, log_weights)
        strides = self._short * (self._long / self._short) ** self.rng.random((CHAINS, 1)) ** 2
        self.spreads, self.centres, _ = self._walk(pools, strides, _PASSES)
        chosen = (pools.log_chances + self.rng.gumbel(size=pools.log_chances.shape)).argmax(axis=1)
        where = chosen.T, np.arange(CHAINS)[:, None], np.arange(len(self.held))
        self.points, self.heights = points[where], heights[where]

    def _candidates(self) -> tuple[np.ndarray, ...]:
        """Points (candidates, chains, subjects, size), their log-likelihoods and log weights."""
        if not self._mixtures:
            return self.points[None], self.heights[None], np.zeros((1, *self.heights.shape))
        points, densities = np.tile(self.points, (1 + _FRESH, 1, 1)), []
        for subject, (own, mixture) in enumerate(zip(self.held, self._mixtures, strict=True)):
            points[CHAINS:, subject, own] = mixture.draw(_FRESH * CHAINS, self.rng)
            densities.append(mixture.log_density(points[:, subject, own]))
        heights = np.vstack([self.heights, self._heights(points[CHAINS:])])
        found = points, heights, heights - np.transpose(densities)
        return tuple(each.reshape(-1, CHAINS, *each.shape[1:]) for each in found)

    def _move_together(self, step_scale: np.ndarray) -> np.ndarray:
        """`step_scale` (chains, centres and spreads) may be 0. Gives the acceptance rates."""
        before, step_scale = self._given_spreads(), np.minimum(step_scale, 1)
        for_centres, for_spreads = np.split(step_scale, [self.population.size], axis=1)
        sites = Sites.of(self.sites)
        spreads, _, roots = self._walk(
            sites, for_spreads * self._long[: for_spreads.shape[1]], _PASSES
        )
        after = _conditional(roots, sites)
        centres = after.centres(self._refreshed(before.centre_scores(self.centres), for_centres))
        points = after.points(centres, before.scores(self.centres, self.points))
        heights = self._heights(points)
        ratio = self._change_of_misfit(points, heights).sum(axis=1)
        self._consider(Position(spreads, centres, points), heights, ratio)
        return np.exp(np.minimum(np.fmax(ratio, -np.inf), 0))

    def _move_by_stretch(self) -> None:
        now = Position(self.spreads, self.centres, self.points)
        proposed, log_jacobian = self._stretch.propose(now, self.rng)
        heights = self._heights(proposed.points)
        ratio = log_jacobian + self._log_prior(proposed) - self._log_prior(now)
        self._consider(proposed, heights, ratio + (heights - self.heights).sum(axis=1))

    def _consider(self, proposed: Position, heights: np.ndarray, log_ratio: np.ndarray) -> None:
        accepted = self._accepts(log_ratio)[:, None]
        self.spreads = np.where(accepted, proposed.spreads, self.spreads)
        self.centres = np.where(accepted, proposed.centres, self.centres)
        self.points = np.where(accepted[..., None], proposed.points, self.points)
        self.heights = np.where(accepted, heights, self.heights)

    def _log_prior(self, position: Position) -> np.ndarray:
        pools = Pools.of(position.points[None], np.zeros((1, *self.heights.shape)))
        return evaluate(pools, self.population.layout, np.hstack(position[:2]))[1]

    def _walk(self, known: Sites | Pools, strides: np.ndarray, passes: int) -> list[np.ndarray]:
        """The spreads, centres and roots after steps on each coordinate that has a stride.

        The steps' order is random, so the whole is reversible.
        """
        order = self.rng.permutation(np.repeat(np.arange(strides.shape[1]), passes))
        state, shape = self._state().T[None].copy(), (1, len(order), CHAINS)
        steps = np.ascontiguousarray(strides.T[order] * self.rng.standard_normal(shape))
        bars = -self.rng.exponential(size=shape)
        root, _ = walk(known, self.population.layout, state, order, steps, bars)
        return [*np.split(state[0].T, [self.population.n_spreads], axis=1), root.transpose(2, 0, 1)]

    def _given_spreads(self) -> Conditional:
        sites = Sites.of(self.sites)
        return _conditional(evaluate(sites, self.population.layout, self._state())[0], sites)


def _conditional(roots: np.ndarray, sites: Sites) -> Conditional:
    return Conditional(
        roots, *(np.moveaxis(each, -1, 0) for each in (sites.subjects, sites.population))
    )


def _nudged(shares: np.ndarray, change: np.ndarray) -> np.ndarray:
    """A share may pass 1 a little, so that noise does not hold a full move back."""
    return np.clip(shares * np.exp(change), 0.01, 1.5)

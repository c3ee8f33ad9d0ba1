"""Metropolis–Hastings on one population and its subjects, with a chain in each vector lane.

There are four moves. Each is reversible, and so leaves the posterior unchanged:

1. each subject, given the population;
2. the population, given the subjects, which needs no likelihood. Where that mixes slowly, each
   subject is summed over a pool of fresh candidates, itself among them, and then drawn from it;
3. the population with its subjects' scores held (see `surrogate`). The proposal is reversible
   under the sites, so it is accepted by the change in true over approximate likelihood;
4. a stretch (see `stretching`).

Where an `Emulator` is accurate, the moves run on it, forwards or backwards at random. That is
reversible too, so the change in true over emulated likelihood accepts it (a surrogate transition).
Coordinates that move 2 is slow to change then get a fifth, non-centred move: spreads by
`interweaving`, and centres and correlations by the other proposals of `stretching`.

Everything that adapts does so in a warm-up, and is frozen before any draw is kept.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from dynobs.inference.pooled.emulator import Emulator
from dynobs.inference.pooled.interweaving import interweave
from dynobs.inference.pooled.population import Population
from dynobs.inference.pooled.spreads import Pools, Sites, evaluate, walk
from dynobs.inference.pooled.stretching import Position, Stretch, recorrelated
from dynobs.inference.pooled.surrogate import Conditional, fit_site, in_lanes, site_log_likelihoods
from dynobs.inference.proposal import Mixture, refit
from dynobs.numerics import WIDTH
from dynobs.numerics.noise import standard_normal

CHAINS = WIDTH

Score = Callable[[np.ndarray], np.ndarray]  # values (sets, subjects, size) → (sets, subjects)

_SUBJECT_ACCEPTANCE = 0.35
_MISFIT = 4.0  # the variance of move 3's log ratio, which its coordinates share
_PASSES = 6  # of each walk through the spreads
_DIRECT_SHARE = 0.15
_FRESH = 15  # candidates for each subject and chain
_THOROUGH_STRETCHES = 3
_VAGUE = 1.5  # a spread's posterior SD, over what it would be if the subjects were known
_VERY_VAGUE = 5.0  # the same ratio, where the subjects are far more alike than their data can tell
_MOST_CYCLES = 16  # of interweaving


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
        points = np.full((CHAINS, n, size), np.nan)
        self.sites = np.zeros((n, size + 1, size + 1))
        self._alone = [own for own, _ in samples]
        for subject, (own, log_likelihoods) in enumerate(samples):
            points[:, subject, held[subject]] = own[rng.choice(len(own), CHAINS)]
            self._fit_site(subject, own, log_likelihoods)
        self.centres = np.zeros((CHAINS, population.n_centres))
        self.centres[:, :size] = np.nanmedian(points, axis=1)
        self.spreads = np.zeros((CHAINS, population.n_spreads))
        self.spreads[:, :size] = np.log(np.nanstd(points, axis=1) + 0.05)
        filler = self.centres[:, None, :size] + 0.05 * rng.standard_normal(points.shape)
        self.points = np.where(np.isnan(points), filler, points)
        self._target: Callable[[np.ndarray], np.ndarray] = self._true
        self.log_likelihoods = self._true(self.points)
        self._set_strides(self._state())
        # From 0 to 1: the share of a full move that each subject, and each coordinate, takes.
        self._reach, self._step_scales = np.ones(n), np.ones(len(self._short))
        self._mixtures: list[Mixture] = []
        self._stretch = Stretch.fitted(population, self.points, rng)
        self._visited = self.points  # in the last window of the warm-up
        self._scored: list[np.ndarray] = []  # what it proposed there, and the true log-likelihoods
        self.emulator: Emulator | None = None
        self.stretches = 0  # in a sweep
        self.rounds = 1  # of the moves, in a sweep on the emulator

    def sweep(self) -> float:
        """Make the moves. Returns the share of chains in which the true likelihoods accept them."""
        self._lay_out()
        # Now and then without the emulator, lest a chain stick where that is far too low.
        if self.emulator is None or self.rng.random() < _DIRECT_SHARE:
            for move in self._moves():
                move()
        if self.emulator is None:
            return 1.0
        moves = (self._moves(on_emulator=True) * self.rounds)[:: self.rng.choice([-1, 1])]
        return self._checked(moves)[0]

    def _checked(self, moves: Sequence[Callable[[], Any]]) -> tuple[float, np.ndarray, np.ndarray]:
        """Make moves on the emulator, which the true likelihoods accept or reject together.

        Returns the share of chains that accept, and the proposed points with their true values.
        """
        assert self.emulator
        start, true = self._position(), self.log_likelihoods
        self._target, self.log_likelihoods = self.emulator, self.emulator(self.points)
        misfit = true - self.log_likelihoods
        for move in moves:
            move()
        end, emulated = self._position(), self.log_likelihoods
        (self.spreads, self.centres, self.points), self.log_likelihoods = start, true
        self._target, found = self._true, self._true(end.points)
        accepted = self._consider(end, found, (found - emulated - misfit).sum(axis=1))
        return float(accepted.mean()), end.points, found

    def _tune(self, step: int) -> None:
        """Make moves 1 and 3, and nudge their sizes towards the wanted rates of acceptance."""
        wanted = 2 * ndtr(-0.5 * math.sqrt(_MISFIT / (2 + (self._step_scales < 1).sum())))
        count, rate = len(self._step_scales), 2 / math.sqrt(4 + step)
        self._reach = _nudged(self._reach, rate * (self._move_subjects() - _SUBJECT_ACCEPTANCE))
        # Moving one coordinate alone shows how well the sites serve it.
        alone = np.eye(count)[(step * CHAINS + np.arange(CHAINS)) % count]
        surplus = (self._move_together(alone) - wanted) @ alone / np.maximum(1, alone.sum(0))
        self._step_scales = _nudged(self._step_scales, rate * surplus)

    def adapt(self, sweeps: int, thorough: bool = False) -> np.ndarray:
        """Tune the steps over some sweeps, and then fit the sites to where the chains have been.

        The stretch is fitted there too. If `thorough`, later sweeps use it, and fresh candidates.
        Returns the population's states (chains, sweeps, spreads and centres).
        """
        history, scored = [], []
        self._lay_out()
        for step in range(sweeps):
            moves = self._moves(self.emulator is not None)
            moves[0] = partial(self._tune, step)
            if self.emulator:
                scored.append(self._checked(moves)[1:])
            else:
                for move in moves:
                    move()
            history.append((self.points, self.log_likelihoods, self._state()))
        self._scored = [np.concatenate(each) for each in zip(*scored, strict=True)]
        points, found, states = map(np.concatenate, zip(*history[sweeps // 4 :], strict=True))
        self._set_strides(states)
        for subject, own in enumerate(self.held):
            self._fit_site(subject, points[:, subject, own], found[:, subject])
        visited = (points[:, subject, own] for subject, own in enumerate(self.held))
        self._mixtures = list(map(self._mixture, visited, self._alone)) if thorough else []
        self._stretch, self._visited = Stretch.fitted(self.population, points, self.rng), points
        self.stretches = _THOROUGH_STRETCHES * thorough
        return states.reshape(-1, CHAINS, states.shape[1]).swapaxes(0, 1)

    def emulate(self) -> None:
        """Fit an emulator to where the chains went in the last window of the warm-up."""
        known = self._visited, self._alone, self._scored
        self.emulator = Emulator.fitted(
            self.population.middles, *known, self.held, self._true, self.rng
        )

    def saved(self) -> dict[str, Any]:
        """All that has changed since the start, as values that a runner can store."""
        given = "population", "_score", "_target", "held", "_alone"
        found = {name: value for name, value in vars(self).items() if name not in given}
        return found | {"rng": self.rng.bit_generator.state}

    def restore(self, saved: dict[str, Any]) -> None:
        self.rng.bit_generator.state = saved["rng"]
        vars(self).update({name: saved[name] for name in self.saved() if name != "rng"})
        self._mixtures = [Mixture(**each) for each in saved["_mixtures"]]
        self._stretch = Stretch(**saved["_stretch"])
        self.emulator = saved["emulator"] and Emulator(**saved["emulator"])

    def _lay_out(self) -> None:
        """Put the points in the kernels' order in memory, and the rest in a fixed order too.

        That order changes how sums are rounded, and a checkpoint does not keep it.
        """
        self.points = in_lanes(self.points).transpose(2, 0, 1)
        rest = self.spreads, self.centres, self.log_likelihoods
        self.spreads, self.centres, self.log_likelihoods = map(np.asfortranarray, rest)

    def _true(self, points: np.ndarray) -> np.ndarray:
        return np.fmax(self._score(self.population.values(points)), -1e100)

    def _position(self) -> Position:
        return Position(self.spreads, self.centres, self.points)

    def _state(self) -> np.ndarray:
        return np.hstack([self.spreads, self.centres])

    def _set_strides(self, states: np.ndarray) -> None:
        """2.4 SDs of each coordinate: if the subjects were known, and as the chains found it."""
        size, families = self.population.size, len(self.population.families)
        usual = np.exp(np.median(states[:, :size], axis=0))[self.population.layout.acts_on]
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

    def _fit_site(self, subject: int, points: np.ndarray, log_likelihoods: np.ndarray) -> None:
        places = np.r_[self.held[subject], -1]
        self.sites[subject, places[:, None], places] = fit_site(points, log_likelihoods)

    def _change_of_misfit(self, points: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
        after, before = (site_log_likelihoods(self.sites, each) for each in (points, self.points))
        return log_likelihoods - self.log_likelihoods - (after - before)

    def _accepts(self, log_ratio: np.ndarray) -> np.ndarray:
        return log_ratio > -self.rng.exponential(size=log_ratio.shape)

    def _moves(self, on_emulator: bool = False) -> list[Callable[[], Any]]:
        usual = [self._move_subjects, self._move_population, self._move_together]
        size, n_spreads = self.population.size, self.population.n_spreads
        slowness = (self._long / self._short).tolist()
        vague = [k for k in range(size) if slowness[k] > _VAGUE and on_emulator]
        woven = [partial(self._interweave, k) for k in vague]
        rest = range(size, n_spreads + size)  # the correlations and the centres, without slopes
        carried = [partial(self._carry, k) for k in rest if slowness[k] > _VERY_VAGUE]
        return [*usual, *woven, *carried, *[self._move_by_stretch] * self.stretches]

    def _move_subjects(self) -> np.ndarray:
        """An autoregressive step that is reversible under Student's t, for its heavy tails.

        Returns each subject's rate of acceptance.
        """
        given, size = self._given_spreads(), self.population.size
        means, freedom = self.population.expected(self.centres), 6 + 2 * size
        scores = given.scores(means, self.points)
        length = np.einsum("csi,csi->cs", scores, scores)
        scale = np.sqrt((freedom + length) / self.rng.chisquare(freedom + size, length.shape))
        scores = self._refreshed(scores, np.minimum(self._reach, 1)[:, None], scale[..., None])
        points = given.points(means, scores)
        found, new_length = self._target(points), np.einsum("csi,csi->cs", scores, scores)
        ratio = self._change_of_misfit(points, found)
        ratio += 0.5 * (freedom + size) * np.log((freedom + new_length) / (freedom + length))
        accepted = self._accepts(ratio - 0.5 * (new_length - length))
        self.points = np.where(accepted[..., None], points, self.points)
        self.log_likelihoods = np.where(accepted, found, self.log_likelihoods)
        return accepted.mean(axis=0)

    def _refreshed(
        self, scores: np.ndarray, share: np.ndarray, scale: np.ndarray | float = 1
    ) -> np.ndarray:
        noise = standard_normal(scores.size, self.rng).reshape(*scores.shape[1:], CHAINS)
        noise = np.moveaxis(noise, -1, 0)
        return np.sqrt(1 - share**2) * scores + share * scale * noise

    def _move_population(self) -> None:
        strides = self._short * (self._long / self._short) ** self.rng.random((CHAINS, 1)) ** 2
        if not self._mixtures:
            self.spreads, self.centres, _ = self._walk(_known(self.points), strides, 2)
            return
        points, found, log_weights = self._candidates()
        pools = Pools.of(points, log_weights)
        self.spreads, self.centres, _ = self._walk(pools, strides, _PASSES)
        chosen = (pools.log_chances + self.rng.gumbel(size=pools.log_chances.shape)).argmax(axis=1)
        where = chosen.T, np.arange(CHAINS)[:, None], np.arange(len(self.held))
        self.points, self.log_likelihoods = points[where], found[where]

    def _candidates(self) -> tuple[np.ndarray, ...]:
        """Points (candidates, chains, subjects, size), their log-likelihoods and log weights."""
        points, densities = np.tile(self.points, (1 + _FRESH, 1, 1)), []
        for subject, (own, mixture) in enumerate(zip(self.held, self._mixtures, strict=True)):
            points[CHAINS:, subject, own] = mixture.draw(_FRESH * CHAINS, self.rng)
            densities.append(mixture.log_density(points[:, subject, own]))
        log_likelihoods = np.vstack([self.log_likelihoods, self._true(points[CHAINS:])])
        found = points, log_likelihoods, log_likelihoods - np.transpose(densities)
        return tuple(each.reshape(-1, CHAINS, *each.shape[1:]) for each in found)

    def _move_together(self, moving: np.ndarray | None = None) -> np.ndarray:
        """`moving` (chains, centres and spreads) may hold some still. Gives acceptance rates."""
        population, before = self.population, self._given_spreads()
        scales = np.minimum(self._step_scales, 1) * (
            np.ones((CHAINS, 1)) if moving is None else moving
        )
        for_centres, for_spreads = np.split(scales, [population.n_centres], axis=1)
        sites = Sites.of(self.sites, population.n_centres)
        long, short = self._long[: population.n_spreads], self._short[: population.n_spreads]
        # Most steps go to the spreads that move 2 is slow to change.
        # On the emulator they take most of the time, and the fifth move does much of their work.
        wanted = np.floor(np.minimum(1.5 * long / short, _PASSES))
        if self._target is self.emulator:
            wanted = np.minimum(wanted - 1, 2) * (long < _VERY_VAGUE * short)
        # One long step goes as far as several short ones.
        passes = np.ceil(wanted * np.minimum(self._step_scales[population.n_centres :], 1) ** 2)
        strides = for_spreads * long * np.sqrt(wanted / np.maximum(passes, 1))
        spreads, _, root = self._walk(sites, strides, passes.astype(int))
        after = Conditional(root, sites.subjects, sites.population)
        centres = after.centres(self._refreshed(before.centre_scores(self.centres), for_centres))
        scores = before.scores(population.expected(self.centres), self.points)
        points = after.points(population.expected(centres), scores)
        found = self._target(points)
        ratio = self._change_of_misfit(points, found).sum(axis=1)
        self._consider(Position(spreads, centres, points), found, ratio)
        return np.exp(np.minimum(np.fmax(ratio, -np.inf), 0))

    def _interweave(self, index: int) -> None:
        assert self.emulator
        population, sd = self.population, np.exp(self.spreads[:, None, : self.population.size])
        means, places = population.expected(self.centres), [population.n_spreads + index, index]
        strides, state = np.array([self._short[places], self._long[places]]), self._state()
        cycles = min(_MOST_CYCLES, math.ceil(1.5 * (strides[1, 1] / strides[0, 1]) ** 2))
        offsets, points = means[..., index] - self.centres[:, index, None], self.points.copy("K")
        subjects = (points - means) / sd, offsets, population.correlations(self.spreads)
        curves, steps = self.emulator.along(index, points), (strides, cycles, self.rng)
        own, points[..., index] = interweave(curves, index, *subjects, state.T[places], *steps)
        state[:, places] = own.T
        self.spreads, self.centres = np.split(state, [population.n_spreads], axis=1)
        self.points, self.log_likelihoods = points, self.emulator(points)

    def _carry(self, coordinate: int) -> None:
        """Change a correlation or a centre, and carry the subjects along."""
        population, now = self.population, self._position()
        steps = self.rng.standard_normal(CHAINS) * np.exp(0.5 - self.rng.random(CHAINS))
        steps, index = steps * self._long[coordinate], coordinate - population.n_spreads
        if index < 0:
            self._try(*recorrelated(population, now, coordinate, steps))
        else:
            self._try(self._stretch.shifted(population, now, index, steps), 0.0)

    def _move_by_stretch(self) -> None:
        self._try(*self._stretch.propose(self.population, self._position(), self.rng))

    def _try(self, proposed: Position, log_jacobian: np.ndarray | float) -> None:
        found = self._target(proposed.points)
        ratio = log_jacobian + self._log_prior(proposed) - self._log_prior(self._position())
        self._consider(proposed, found, ratio + (found - self.log_likelihoods).sum(axis=1))

    def _consider(
        self, proposed: Position, log_likelihoods: np.ndarray, log_ratio: np.ndarray
    ) -> np.ndarray:
        accepted = self._accepts(log_ratio)[:, None]
        self.spreads = np.where(accepted, proposed.spreads, self.spreads)
        self.centres = np.where(accepted, proposed.centres, self.centres)
        self.points = np.where(accepted[..., None], proposed.points, self.points)
        self.log_likelihoods = np.where(accepted, log_likelihoods, self.log_likelihoods)
        return accepted

    def _log_prior(self, position: Position) -> np.ndarray:
        return evaluate(_known(position.points), self.population.layout, np.hstack(position[:2]))[1]

    def _walk(
        self, known: Sites | Pools, strides: np.ndarray, passes: int | np.ndarray
    ) -> list[np.ndarray]:
        """The spreads, centres and root after steps on each coordinate that has a stride.

        The steps' order is random, so the whole is reversible.
        """
        order = self.rng.permutation(np.repeat(np.arange(strides.shape[1]), passes))
        state, shape = self._state().T[None].copy(), (1, len(order), CHAINS)
        steps = np.ascontiguousarray(strides.T[order] * self.rng.standard_normal(shape))
        bars = -self.rng.exponential(size=shape)
        root, _ = walk(known, self.population.layout, state, order, steps, bars)
        return [*np.split(state[0].T, [self.population.n_spreads], axis=1), root]

    def _given_spreads(self) -> Conditional:
        sites = Sites.of(self.sites, self.population.n_centres)
        root, _ = evaluate(sites, self.population.layout, self._state())
        return Conditional(root, sites.subjects, sites.population)


def _known(points: np.ndarray) -> Pools:
    """Pools that hold nothing but each subject's present point."""
    return Pools.of(points[None], np.zeros((1, *points.shape[:2])))


def _nudged(shares: np.ndarray, change: np.ndarray) -> np.ndarray:
    """A share may pass 1 a little, so that noise does not hold a full move back."""
    return np.clip(shares * np.exp(change), 0.01, 1.5)

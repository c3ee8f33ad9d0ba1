"""Metropolis–Hastings on any log-density that can be scored in batches.

Most proposals are independent draws from a mixture that is fitted, in a warm-up, by importance
sampling; they can be scored all at once. Random-walk steps are mixed in, to move a chain that
the mixture serves badly. The proposals are frozen before any draw is kept.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from dynobs.inference.diagnostics import Diagnostics, diagnose
from dynobs.inference.evidence import Evidence, by_importance
from dynobs.inference.newton import Peaks
from dynobs.inference.proposal import Mixture, effective_size, log_sum, refit
from dynobs.inference.settings import CHAINS, Settings

LogTarget = Callable[[np.ndarray], np.ndarray]

_GOOD_SHARE = 0.55  # of effective draws among proposals, which ends the warm-up
_WALK_EVERY = 250  # steps, at first; ten times as often after each failed attempt
_MOST_ROUNDS = 9
_ATTEMPTS = 3


class Sample(NamedTuple):
    draws: np.ndarray  # (chains, draws, dimensions)
    diagnostics: Diagnostics
    steps: int  # of each chain, before thinning
    evidence: Evidence | None = None
    divergent: float = 0.0  # the share of the steps of NUTS that failed


class Witness(Protocol):
    """Scores the chains' first steps and sees their states: all the draws, if none is thinned."""

    at_once: int  # points that it can score between two calls of `see`

    def start_again(self) -> None: ...

    def score(self, points: np.ndarray) -> np.ndarray: ...

    def see(self, states: np.ndarray) -> None: ...


def sample(
    target: LogTarget,
    modes: Peaks,
    settings: Settings,
    rng: np.random.Generator,
    witness: Witness | None = None,
) -> Sample:
    """Draw on until the diagnostics pass, or until a chain has taken `max_steps`."""
    warm_up = WarmUp(target, laplace(modes), rng)
    most_thinning = settings.max_steps // settings.kept
    for attempt in range(_ATTEMPTS):
        warm_up.improve(effort=2**attempt)
        chains = _Chains(warm_up, max(2, _WALK_EVERY // 10**attempt), rng)
        if witness:
            witness.start_again()
            while (left := settings.kept - chains.steps) > 0:
                witness.see(chains.advance(min(left, witness.at_once // CHAINS), witness.score))
        # A proposal that needs much thinning is worth fitting again, with the chains begun anew.
        patience = most_thinning if attempt == _ATTEMPTS - 1 else min(most_thinning, 4 * 3**attempt)
        found = _run(chains, target, settings, patience, give_up=patience < most_thinning)
        if found.diagnostics.shortfall(settings) <= 1 or patience == most_thinning:
            break
        warm_up.add(*chains.proposed())
    return found._replace(evidence=by_importance(np.concatenate(chains.log_ratios)))


def _run(
    chains: "_Chains", target: LogTarget, settings: Settings, most_thinning: int, give_up: bool
) -> Sample:
    thinning = 1
    while True:
        if left := thinning * settings.kept - chains.steps:
            chains.advance(left, target)
        draws = np.concatenate(chains.history, axis=1)[:, thinning - 1 :: thinning]
        diagnostics = diagnose(draws)
        shortfall = diagnostics.shortfall(settings)
        wanted = thinning * shortfall
        if shortfall <= 1 or thinning >= most_thinning or (give_up and wanted > 2 * most_thinning):
            return Sample(draws.copy(), diagnostics, thinning * settings.kept)
        thinning = min(most_thinning, 3 * thinning, math.ceil(1.1 * wanted))


def laplace(modes: Peaks) -> Mixture:
    """A component at each mode that holds some of the mass."""
    eigenvalues, axes = np.linalg.eigh(modes.curvatures)
    eigenvalues = np.maximum(np.abs(eigenvalues), 0.25)  # coordinates are scaled like the priors
    log_mass = modes.values - 0.5 * np.log(eigenvalues).sum(axis=1)
    kept = log_mass > log_mass.max() - 12
    weights = np.maximum(np.exp(log_mass[kept] - log_mass.max()), 0.1)
    scales = (axes / eigenvalues[:, None]) @ axes.transpose(0, 2, 1)
    return Mixture(weights / weights.sum(), modes.points[kept], 1.2 * scales[kept])


class WarmUp:
    """Rounds of importance sampling. Every round's points weigh in each refit."""

    def __init__(self, target: LogTarget, mixture: Mixture, rng: np.random.Generator) -> None:
        self.target, self.mixture, self.rng = target, mixture, rng
        self._rounds: list[tuple[Mixture, np.ndarray, np.ndarray]] = []

    def add(self, proposal: Mixture, points: np.ndarray, log_density: np.ndarray) -> None:
        """Take in scored draws from a proposal, and refit."""
        self._rounds.append((proposal, points, log_density))
        self.points, self.log_density = (
            np.concatenate([r[i] for r in self._rounds]) for i in (1, 2)
        )
        parts = [q.log_density(self.points) + math.log(len(own)) for q, own, _ in self._rounds]
        self.log_weights = self.log_density - log_sum(np.array(parts))
        self.mixture = refit(self.mixture, self.points, self.log_weights, self.rng)

    def improve(self, effort: int) -> None:
        """Refit until the proposal is good. Each round is larger and asks less than the last."""
        count, good = 128 * effort * max(3, self.mixture.means.shape[1] - 1), _GOOD_SHARE
        for _ in range(_MOST_ROUNDS):
            proposal = self.mixture.guarded()
            points = proposal.draw(count, self.rng)
            log_density = self.target(points)
            self.add(proposal, points, log_density)
            ratios = log_density - proposal.log_density(points)
            if effective_size(np.exp(ratios - ratios.max())) > good * count:
                break
            count, good = count + count // 64 * 16, 0.96 * good

    def evidence(self, count: int) -> Evidence:
        """The target's integral, from so many new draws."""
        proposal = self.mixture.guarded()
        points = proposal.draw(count, self.rng)
        return by_importance(self.target(points) - proposal.log_density(points))

    def resample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Different points, drawn by importance, and their log-densities."""
        keys = self.log_weights + self.rng.gumbel(size=len(self.points))
        chosen = np.argsort(-keys)[:count]
        return self.points[chosen], self.log_density[chosen]


class _Chains:
    def __init__(self, warm_up: WarmUp, walk_every: int, rng: np.random.Generator) -> None:
        self.walk_every, self.rng, self.proposal = walk_every, rng, warm_up.mixture.guarded()
        self.points, self.log_density = warm_up.resample(CHAINS)
        within = np.einsum("k,kij->ij", warm_up.mixture.weights, warm_up.mixture.scales)
        self._stride = np.linalg.cholesky(within).T * 2.38 / math.sqrt(self.points.shape[1])
        self.steps, self.history = 0, list[np.ndarray]()
        self.log_ratios: list[np.ndarray] = []  # of target to proposal, at each independent offer
        self._offered: list[tuple[np.ndarray, np.ndarray]] = []

    def advance(self, count: int, target: LogTarget) -> np.ndarray:
        """The states (chains, count, dimensions) of so many more steps."""
        points = self.proposal.draw(count * CHAINS, self.rng)
        log_density = target(points)
        self._offered.append((points, log_density))
        ratios = log_density - self.proposal.log_density(points)
        self.log_ratios.append(ratios)
        offers = [each.reshape(CHAINS, count, -1) for each in (points, log_density, ratios)]
        walks, states = range(-self.steps % self.walk_every, count, self.walk_every), []
        for first, last in pairwise(sorted({0, *walks, count})):
            if first in walks:
                self._walk(target)
            states.append(self._jump(*(each[:, first:last] for each in offers)))
        self.steps += count
        self.history.append(np.concatenate(states, axis=1))
        return self.history[-1]

    def proposed(self) -> tuple[Mixture, np.ndarray, np.ndarray]:
        points, log_density = map(np.concatenate, zip(*self._offered, strict=True))
        return self.proposal, points, log_density

    def _jump(self, points: np.ndarray, log_density: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """Offer each chain its independent proposals, in turn."""
        held = self.log_density - self.proposal.log_density(self.points)
        bars = ratios[..., 0] + self.rng.exponential(size=ratios.shape[:2])
        taken = [_accept(*each) for each in zip(held, ratios[..., 0], bars, strict=True)]
        chosen = np.arange(CHAINS)[:, None], np.array(taken)
        states = np.concatenate([self.points[:, None], points], axis=1)[chosen]
        self.log_density = np.column_stack([self.log_density, log_density[..., 0]])[chosen][:, -1]
        self.points = states[:, -1]
        return states

    def _walk(self, target: LogTarget) -> None:
        points = self.points + self.rng.standard_normal(self.points.shape) @ self._stride
        log_density = target(points)
        accepted = log_density + self.rng.exponential(size=CHAINS) > self.log_density
        self.points = np.where(accepted[:, None], points, self.points)
        self.log_density = np.where(accepted, log_density, self.log_density)


def _accept(held: float, ratios: np.ndarray, bars: np.ndarray) -> list[int]:
    """After each offer, which one the chain holds (from 1; 0 is its starting state)."""
    held, current, taken = float(held), 0, []
    for number, (ratio, bar) in enumerate(zip(ratios.tolist(), bars.tolist(), strict=True), 1):
        if bar > held:
            held, current = ratio, number
        taken.append(current)
    return taken

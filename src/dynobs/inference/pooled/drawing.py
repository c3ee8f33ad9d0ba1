"""Running a group's chains: the warm-up, and evenly spaced draws in bounded memory."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from dynobs.inference.diagnostics import diagnose
from dynobs.inference.pooled.emulator import MOST_EMULATED
from dynobs.inference.pooled.members import Start
from dynobs.inference.pooled.population import Covariate, Population
from dynobs.inference.pooled.sampler import Chains
from dynobs.inference.pooled.scoring import Scorer
from dynobs.inference.pooled.summary import GroupDraws
from dynobs.parameters import Parameter

# A warm-up is a list of windows: how to sweep, and for how many sweeps before adapting again.
_FIRST = [("true", 8), ("true", 12)]
_EMULATED = [("emulated", 16), ("emulated", 40), ("test", 10)]
_AGAIN = [("emulated", 40), ("settle", 10)]  # a polynomial can have a false peak by chance
_DIRECT = [("true", 32), ("true", 48), ("settle", 10)]
_THOROUGH = [("thorough", 48), ("thorough", 48), ("thorough", 96), ("settle", 10)]
# Below these shares of accepted sweeps, an emulator is fitted again, given up, or given up at once.
_GOOD_ACCEPTANCE, _LEAST_ACCEPTANCE, _HOPELESS = 0.5, 0.25, 0.05
_MOST_ROUNDS = 10


class Group:
    """Subjects who share a population."""

    def __init__(
        self,
        records: Mapping[str, Parameter],
        covariates: Sequence[Covariate],
        scorer: Scorer,
        starts: Mapping[Hashable, Start],
        rng: np.random.Generator,
    ) -> None:
        self.names = {subject: each.space.names for subject, each in scorer.likelihoods.items()}
        names = list(self.names.values())
        present = [name for name in records if any(name in own for own in names)]
        covariates = [each for each in covariates if each.parameter in present]
        self.population = Population([records[name] for name in present], names, covariates)
        self.held = [np.array([present.index(name) for name in own]) for own in names]
        samples = [
            (self.population.points(starts[subject].values, own), starts[subject].log_likelihoods)
            for subject, own in zip(self.names, self.held, strict=True)
        ]
        owners = np.repeat(np.arange(len(names)), list(map(len, names)))
        columns = np.concatenate(self.held)

        def score(values: np.ndarray) -> np.ndarray:
            return scorer(values[:, owners, columns])

        self.chains = Chains(self.population, score, self.held, samples, rng)
        self._begin(_FIRST + (_EMULATED if self.population.size <= MOST_EMULATED else _DIRECT))

    def _begin(self, windows: list[tuple[str, int]]) -> None:
        self.windows = list(windows)  # those still to come
        self.steps, self._stride, self._states = 0, 1, list[Sequence[np.ndarray]]()

    def start_again(self) -> None:
        """Forget all draws, and warm up the slower moves that cope with harder posteriors."""
        self.chains.emulator = None
        self._begin(_THOROUGH)

    def warm_up(self) -> None:
        """Run the next window. More parameters need more points."""
        (kind, sweeps), chains, size = self.windows.pop(0), self.chains, self.population.size
        if kind in ("test", "settle"):
            acceptance = np.mean([chains.sweep() for _ in range(sweeps)])
            if kind == "test" and _HOPELESS < acceptance < _GOOD_ACCEPTANCE:
                self.windows = list(_AGAIN)
            elif acceptance < _LEAST_ACCEPTANCE:
                chains.emulator, self.windows = None, list(_DIRECT)
            return
        if kind == "emulated":
            chains.emulate()
        states = chains.adapt(sweeps * (1 + size // 10), kind == "thorough")
        # A sweep on the emulator is about as long as the slowest coordinate takes to decorrelate.
        slowness = states[..., 0].size / diagnose(states).ess.min()
        moving = np.diff(states, axis=1).any(axis=2).mean()  # more rounds do not cure rejections
        chains.rounds = min(_MOST_ROUNDS, max(1, math.ceil(0.7 * slowness * moving)))

    def step(self, kept: int) -> None:
        self.chains.sweep()
        self.steps += 1
        if self.steps % self._stride == 0:
            self._states.append((self.chains.centres, self.chains.spreads, self.chains.points))
        if len(self._states) == 4 * kept:
            self._states, self._stride = self._states[1::2], 2 * self._stride

    def saved(self) -> list[Any]:
        return [self.windows, self.steps, self._stride, self._states, self.chains.saved()]

    def restore(self, saved: list[Any]) -> None:
        self.windows, self.steps, self._stride, self._states, chains = saved
        self.chains.restore(chains)

    def _draws(self, part: int, kept: int) -> np.ndarray:
        chosen = np.arange(1, kept + 1) * len(self._states) // kept - 1
        return np.stack([self._states[index][part] for index in chosen], axis=1)

    def population_draws(self, kept: int) -> GroupDraws:
        return GroupDraws(self.population, self._draws(0, kept), self._draws(1, kept))

    def subject_draws(self, kept: int) -> dict[Hashable, np.ndarray]:
        """Values (chains, draws, the subject's free parameters)."""
        values = self.population.values(self._draws(2, kept))
        pairs = enumerate(zip(self.names, self.held, strict=True))
        return {subject: values[:, :, index, held] for index, (subject, held) in pairs}

"""Running a group's chains, and keeping evenly spaced draws in bounded memory."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping

import numpy as np

from dynobs.inference.pooled.members import Start
from dynobs.inference.pooled.population import Population
from dynobs.inference.pooled.sampler import Chains
from dynobs.inference.pooled.summary import GroupDraws
from dynobs.models import Likelihood
from dynobs.parameters import Parameter

_WINDOWS, _THOROUGH_WINDOWS = (12, 16, 24, 48), (48, 48, 96)  # sweeps between fits of the sites
_WORTH_A_THREAD = 3e-4  # seconds of one likelihood, below which threads only queue for the GIL


class Group:
    """Subjects who share a population."""

    def __init__(
        self,
        records: Mapping[str, Parameter],
        likelihoods: Mapping[Hashable, Likelihood],
        starts: Mapping[Hashable, Start],
        each: Callable[..., Iterable[np.ndarray]],
        rng: np.random.Generator,
    ) -> None:
        """`each` is a `map` that may use threads."""
        self.likelihoods, self._each = dict(likelihoods), each
        # For each count of sets, the last few times of a likelihood without threads.
        self._seconds = defaultdict[int, deque[float]](lambda: deque([0.0], maxlen=3))
        names = [likelihood.space.names for likelihood in likelihoods.values()]
        present = [name for name in records if any(name in own for own in names)]
        self.population = Population([records[name] for name in present], names)
        self.held = [np.array([present.index(name) for name in own]) for own in names]
        samples = [
            (self.population.points(starts[subject].values, own), starts[subject].heights)
            for subject, own in zip(likelihoods, self.held, strict=True)
        ]
        self.chains = Chains(self.population, self._score, self.held, samples, rng)

    def _score(self, values: np.ndarray) -> np.ndarray:
        own = [values[:, index, held] for index, held in enumerate(self.held)]
        seconds = self._seconds[len(values)]
        each = self._each if min(seconds) > _WORTH_A_THREAD else map
        started = time.perf_counter()
        found = list(each(Likelihood.total, self.likelihoods.values(), own))
        if each is map:
            seconds.append((time.perf_counter() - started) / len(own))
        return np.column_stack(found)

    def warm_up(self, thorough: bool) -> None:
        """Adapt the proposals, and forget all draws. More parameters need more points."""
        for window in _THOROUGH_WINDOWS if thorough else _WINDOWS:
            self.chains.adapt(window * (1 + self.population.size // 10), thorough)
        for _ in range(10):
            self.chains.sweep()
        self.steps, self._stride, self._states = 0, 1, list[tuple[np.ndarray, ...]]()

    def step(self, kept: int) -> None:
        self.chains.sweep()
        self.steps += 1
        if self.steps % self._stride == 0:
            self._states.append((self.chains.centres, self.chains.spreads, self.chains.points))
        if len(self._states) == 8 * kept:
            self._states, self._stride = self._states[1::2], 2 * self._stride

    def _draws(self, part: int, kept: int) -> np.ndarray:
        chosen = np.arange(1, kept + 1) * len(self._states) // kept - 1
        return np.stack([self._states[index][part] for index in chosen], axis=1)

    def population_draws(self, kept: int) -> GroupDraws:
        return GroupDraws(self.population, self._draws(0, kept), self._draws(1, kept))

    def subject_draws(self, kept: int) -> dict[Hashable, np.ndarray]:
        """Values (chains, draws, the subject's free parameters)."""
        values = self.population.values(self._draws(2, kept))
        pairs = enumerate(zip(self.likelihoods, self.held, strict=True))
        return {subject: values[:, :, index, held] for index, (subject, held) in pairs}

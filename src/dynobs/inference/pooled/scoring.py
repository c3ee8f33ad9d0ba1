"""Every subject's likelihood at each step of the chains: here, on threads, or on Dask workers."""

import time
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from functools import cached_property
from typing import Any

import numpy as np

from dynobs.inference.plan import Task
from dynobs.inference.workers import LOST_SCHEDULER, on_equal_workers
from dynobs.models import Likelihood

_WORTH_A_THREAD = 3e-4  # seconds of one subject, below which threads only queue for the GIL
_WORTH_A_CLUSTER = 0.05  # seconds of all subjects, below which the messages take as long


class _Share:
    """Some subjects' likelihoods. It travels as their tasks, and is prepared once on a worker."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks

    def __reduce__(self) -> tuple:
        return _Share, (self.tasks,)

    @cached_property
    def likelihoods(self) -> list[Likelihood]:
        return [task.likelihood() for task in self.tasks]

    def totals(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [each.total(own) for each, own in zip(self.likelihoods, values, strict=True)]


class Scorer:
    """It times itself to choose where the work is quickest. That choice changes no number."""

    def __init__(
        self, tasks: Mapping[Hashable, Task], threads: Executor | None, client: Any
    ) -> None:
        self._all, self._threads, self._client = _Share(list(tasks.values())), threads, client
        self.likelihoods = dict(zip(tasks, self._all.likelihoods, strict=True))
        self._seconds_a_set = deque([0.0], maxlen=3)  # the last few times here, without threads

    def __call__(self, values: list[np.ndarray]) -> np.ndarray:
        """Log-likelihoods (sets, subjects) for each subject's values (sets, free parameters)."""
        seconds = min(self._seconds_a_set) * len(values[0])
        if self._client and seconds > _WORTH_A_CLUSTER:
            found = self._on_workers(values)
        elif self._threads and seconds > _WORTH_A_THREAD * len(values):
            found = list(
                self._threads.map(lambda each, own: each.total(own), self._all.likelihoods, values)
            )
        else:
            started = time.perf_counter()
            found = self._all.totals(values)
            self._seconds_a_set.append((time.perf_counter() - started) / len(values[0]))
        return np.column_stack(found)

    def _on_workers(self, values: list[np.ndarray]) -> list[np.ndarray]:
        totals, shares = self._remote
        futures = [
            self._client.submit(totals, each, values[own], pure=False) for own, each in shares
        ]
        try:
            return [each for part in self._client.gather(futures) for each in part]
        except CancelledError:
            raise ConnectionError(LOST_SCHEDULER) from None

    @cached_property
    def _remote(self) -> tuple[Any, list[tuple[slice, Any]]]:
        """A share for each thread of the cluster. Dask makes it again if its worker dies."""
        tasks, client = self._all.tasks, self._client
        size = -(-len(tasks) // max(1, sum(client.nthreads().values())))
        parts = [slice(first, first + size) for first in range(0, len(tasks), size)]
        shares = [
            client.submit(lambda share: share, _Share(tasks[own]), pure=False) for own in parts
        ]
        return on_equal_workers(_Share.totals, client), list(zip(parts, shares, strict=True))

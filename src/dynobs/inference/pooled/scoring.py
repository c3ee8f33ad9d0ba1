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
from dynobs.models.cohort import Cohort

_WORTH_A_THREAD = 2e-4  # seconds of one call, below which threads only queue for the GIL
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

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.likelihoods)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return self.cohort.totals(values)


class Scorer:
    """It times itself to choose where the work is quickest. That choice changes no number."""

    def __init__(
        self, tasks: Mapping[Hashable, Task], threads: Executor | None, client: Any
    ) -> None:
        self._all, self._threads, self._client = _Share(list(tasks.values())), threads, client
        self.likelihoods = dict(zip(tasks, self._all.likelihoods, strict=True))
        self._seconds_a_set = deque([0.0], maxlen=3)  # the last few times here, without threads

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """As `Cohort.totals`."""
        seconds, cohort = min(self._seconds_a_set) * len(values), self._all.cohort
        if self._client and seconds > _WORTH_A_CLUSTER:
            return self._on_workers(values)
        if self._threads and seconds > _WORTH_A_THREAD * cohort.n_parts:
            return cohort.totals(values, self._threads.map)
        started = time.perf_counter()
        found = cohort.totals(values)
        self._seconds_a_set.append((time.perf_counter() - started) / len(values))
        return found

    def _on_workers(self, values: np.ndarray) -> np.ndarray:
        totals, shares = self._remote
        futures = [
            self._client.submit(totals, each, values[:, own], pure=False) for own, each in shares
        ]
        try:
            return np.hstack(self._client.gather(futures))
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
        ends = np.cumsum([0, *(len(each.space.names) for each in self._all.likelihoods)])
        columns = [slice(ends[own.start], ends[min(own.stop, len(tasks))]) for own in parts]
        return on_equal_workers(_Share.totals, client), list(zip(columns, shares, strict=True))

"""Running many independent tasks, on threads or on a Dask cluster, and resuming them.

There is one rule for failure. A task's error is its outcome: the other tasks go on, nothing is
stored for it, and the next run tries it again.
"""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.version import identify, package_digest, versions

LOST_SCHEDULER = "The Dask scheduler was lost, or it cancelled a task"
Task = TypeVar("Task")
Progress = Callable[[str, int, int], None]  # what is being done, how many are, and of how many


class Store(Protocol):
    """Where finished work is kept, such as a dict or a `dbm` file."""

    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...


class Batch(NamedTuple):
    label: str  # batches with one label share a progress bar
    tasks: Iterable[Any]
    size: int
    facts: Callable[[Any], Any] = repr  # all that a task's result depends on, for `identify`


@dataclass(frozen=True)
class Runner:
    """Where work is done, shown and kept. None of it changes a number."""

    jobs: int | None = None
    client: Any = None
    progress: Progress | None = None
    store: Store | None = None

    def run(
        self,
        function: Callable[[Any], Any],
        batches: Sequence[Batch],
        restore: Callable[[Any], Any] = lambda stored: stored,
    ) -> list[list[Any]]:
        """Each batch's outcomes, in order: the function's result for a task, or its error.

        `restore` turns what `unpack` gives into a result.
        """
        outcomes = [[None] * batch.size for batch in batches]
        done, totals = Counter[str](), Counter[str]()
        for batch in batches:
            totals[batch.label] += batch.size
        name, waiting = function.__name__, dict[int, tuple[int, int, str]]()

        def finish(number: int, position: int, outcome: Any) -> None:
            outcomes[number][position], label = outcome, batches[number].label
            done[label] += 1
            self.report(label, done[label], totals[label])

        def unfinished() -> Iterator[Any]:
            for number, batch in enumerate(batches):
                for position, task in enumerate(batch.tasks):
                    key = "" if self.store is None else identify(name, batch.facts(task))
                    if (stored := self.load(key)) is not None:
                        finish(number, position, restore(stored))
                    else:
                        waiting[id(task)] = number, position, key
                        yield task

        for task, future in as_finished(function, unfinished(), self.jobs, self.client):
            number, position, key = waiting.pop(id(task))
            error = future.exception()
            if error is None:
                self.save(key, future.result())
            finish(number, position, future.result() if error is None else error)
        return outcomes

    def load(self, key: str) -> Any:
        """What was saved under this key, or None."""
        stored = None if self.store is None else self.store.get(key)
        return None if stored is None else unpack(stored)

    def save(self, key: str, value: Any) -> None:
        if self.store is not None:
            self.store[key] = pack(value)

    def report(self, label: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(label, done, total)


def pack(value: Any) -> bytes:
    """JSON values, arrays and dataclasses as bytes. Unlike a pickle, they cannot hold code."""
    arrays = bytearray()

    def describe(part: Any) -> Any:
        if isinstance(part, np.generic):
            return part.item()
        if not isinstance(part, np.ndarray):
            return {each.name: getattr(part, each.name) for each in fields(part)}
        described = {"__array__": [part.shape, part.dtype.str, len(arrays)]}
        arrays.extend(part.tobytes())
        return described

    return json.dumps(value, default=describe).encode() + b"\n" + arrays


def unpack(stored: bytes) -> Any:
    """The value that was packed, with a dict for each dataclass and a list for each tuple."""
    header, _, arrays = stored.partition(b"\n")

    def rebuild(part: dict[str, Any]) -> Any:
        if "__array__" not in part:
            return part
        shape, kind, start = part["__array__"]
        return np.frombuffer(arrays, kind, math.prod(shape), start).reshape(shape).copy()

    return json.loads(header, object_hook=rebuild)


def thread_count(jobs: int | None) -> int:
    """`jobs`, or else the cores that this process may use."""
    if jobs is not None:
        return whole_number("jobs", jobs, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_finished(
    function: Callable[[Task], Any],
    tasks: Iterable[Task],
    jobs: int | None = None,
    client: Any = None,
) -> Iterator[tuple[Task, Future]]:
    """Each task with its finished future. Few are in flight at once, so memory stays flat."""
    executor: Executor
    if client is None:
        executor, window = ThreadPoolExecutor(thread_count(jobs)), 2 * thread_count(jobs)
    else:
        executor, function = client.get_executor(pure=False), on_equal_workers(function, client)
        window = max(64, 4 * sum(client.nthreads().values()))
    waiting, running = iter(tasks), dict[Future, Task]()
    try:
        while True:
            for task in islice(waiting, window - len(running)):
                running[executor.submit(function, task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if future.cancelled():
                    raise ConnectionError(LOST_SCHEDULER)
                yield running.pop(future), future
            if client is not None and client.scheduler_comm:
                # Dask keeps its last thousand batches of messages, with every table in them.
                client.scheduler_comm.recent_message_log.clear()
    finally:
        for future in running:
            future.cancel()
        executor.shutdown(wait=False)


def on_equal_workers(function: Callable[..., Any], client: Any) -> Callable[..., Any]:
    """The function, refusing to run on a worker whose dynobs or libraries differ from ours.

    The present workers are checked at once, and any that join later by each task.
    """
    ours = versions() | {"dynobs source": package_digest()}

    # Nested functions travel by value, so they also run where dynobs is older.
    def check() -> None:
        from dynobs import version

        theirs = version.versions() | {"dynobs source": version.package_digest()}
        for name in ours:
            if name != "python" and ours[name] != theirs.get(name):
                raise InputError(
                    f"A Dask worker has {name} {theirs.get(name)}, and this process has "
                    f"{ours[name]}. The numbers could differ: install the same on both."
                )

    def checked(*arguments: Any) -> Any:
        check()
        return function(*arguments)

    try:
        client.run(check)
    except ImportError as error:
        raise InputError(f"A Dask worker cannot import dynobs: {error}.") from None
    return checked

"""Running many independent tasks: on threads, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from dynobs.checks import whole_number

Task = TypeVar("Task")
Progress = Callable[[str, int, int], None]  # what is being done, how many are, and of how many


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
        executor = client.get_executor(pure=False)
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
                    raise ConnectionError("The Dask scheduler was lost, or it cancelled a task")
                yield running.pop(future), future
            if client is not None and client.scheduler_comm:
                # Dask keeps its last thousand batches of messages, with every table in them.
                client.scheduler_comm.recent_message_log.clear()
    finally:
        for future in running:
            future.cancel()
        executor.shutdown(wait=False)

"""Running a study's tasks, and taking up those that a store already holds."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from dynobs.errors import reason
from dynobs.inference.workers import Progress, as_finished

Task = TypeVar("Task")
Store = MutableMapping[str, bytes]
Record = dict[str, Any]  # JSON values; `failures` holds a reason by model, or under WHOLE
WHOLE = ""  # the task itself failed, and not one model's fit


@dataclass(frozen=True)
class Runner:
    """Where the work is done, shown and kept. None of it changes a number."""

    jobs: int | None = None
    client: Any = None
    progress: Progress | None = None
    store: Store | None = None

    def run(
        self, label: str, function: Callable[[Task], Record], tasks: Iterable[Task], total: int
    ) -> list[Record]:
        """A record for each task, in order, with the task's `place` among its fields."""
        records: dict[int, Record] = {}
        positions: dict[int, int] = {}

        def keep(position: int, task: Any, encoded: bytes) -> None:
            records[position] = task.place | json.loads(encoded)
            if self.progress:
                self.progress(label, len(records), total)

        def unfinished() -> Iterator[Task]:
            for position, task in enumerate(tasks):
                stored = None if self.store is None else self.store.get(_key(function, task))
                if stored is None:
                    positions[id(task)] = position
                    yield task
                else:
                    keep(position, task, stored)

        for task, future in as_finished(function, unfinished(), self.jobs, self.client):
            error = future.exception()
            record = future.result() if error is None else {"failures": {WHOLE: reason(error)}}
            encoded = json.dumps(record).encode()
            # What broke off, perhaps with its worker, is tried again next time.
            if self.store is not None and error is None:
                self.store[_key(function, task)] = encoded
            keep(positions.pop(id(task)), task, encoded)
        return [records[position] for position in range(len(records))]

    def run_batches(
        self,
        label: str,
        function: Callable[[Task], Record],
        batches: Mapping[Any, tuple[Iterable[Task], int]],
    ) -> dict[Any, list[Record]]:
        """Several sets of tasks, each with its count, as one run that keeps all workers busy."""
        tasks = (task for batch, _ in batches.values() for task in batch)
        records = iter(self.run(label, function, tasks, sum(n for _, n in batches.values())))
        return {key: list(islice(records, n)) for key, (_, n) in batches.items()}


def _key(function: Callable, task: object) -> str:
    """Safe as a file's name, and different for other models, trials, values or settings."""
    return hashlib.sha256(f"{function.__name__} {task!r}".encode()).hexdigest()[:32]

"""What every benchmark shares: a stopwatch and a result."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """`ours` and `baseline` are seconds; `target` is the least `baseline / ours` that we aim at."""

    job: str
    ours: float
    baseline_name: str
    baseline: float
    target: float
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of several runs, so that the first may compile or fill caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")

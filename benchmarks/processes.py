"""Timing whole processes, with their peak memory (Linux and macOS)."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def python(*arguments, **environment) -> Usage:
    """Run Python afresh. Status 1 (a subject who could not be fitted) still counts as a run."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in printed:
        raise RuntimeError(printed)
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Usage(time.perf_counter() - start, usage.ru_maxrss / per_megabyte, printed)


def command(*arguments, **environment) -> Usage:
    return python("-m", "dynobs", *arguments, **environment)

"""Timing whole processes, with their peak memory (Linux and macOS)."""

import os
import subprocess
import sys
from typing import NamedTuple

_MOST_SECONDS = 600
# A child inherits its parent's peak memory, so a small process stands between us and the job.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], timeout=float(sys.argv[1]))
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class FailedError(RuntimeError):
    """A process that was refused, broke off or ran out of time."""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def python(*arguments, **environment) -> Usage:
    """Run Python afresh. Status 1 (a subject who could not be fitted) still counts as a run."""
    call = [sys.executable, "-c", _WATCHER, *map(str, [_MOST_SECONDS, sys.executable, *arguments])]
    done = subprocess.run(call, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise FailedError(f"over {_MOST_SECONDS} s")
    printed, _, last = done.stdout.rstrip().rpartition("\n")
    status, seconds, peak = last.split()
    if status not in ("0", "1") or "Traceback" in done.stderr:
        raise FailedError(done.stderr.strip().rpartition("\n")[2][:150])
    return Usage(
        float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10), printed
    )


def command(*arguments, **options) -> Usage:
    return python("-m", "dynobs", *arguments, **options)

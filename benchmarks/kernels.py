"""Whether the kernels use vector instructions, and how far they are from the processor's limit.

The limit is the time of a trial's exponentials, logarithms, divisions and square roots alone, each
timed in a loop that does nothing else. To see AVX2 alone on a machine that has AVX-512, set
NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import json
import re
import sys
import tempfile
from functools import partial

import numba
import numpy as np

from benchmarks.operations import likelihoods
from benchmarks.processes import python
from benchmarks.timing import best_time, print_header, print_row
from dynobs.numerics import WIDTH, special
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import load, sqrt, store


def run() -> None:
    """A kernel from the cache can neither count nor show its assembly, so both compile afresh."""
    with tempfile.TemporaryDirectory() as counting, tempfile.TemporaryDirectory() as timing:
        counts = python("-m", "benchmarks.operations", NUMBA_CACHE_DIR=counting).printed
        print(python("-m", "benchmarks.kernels", counts, NUMBA_CACHE_DIR=timing).printed)


@inline
def reciprocal(x):
    return 1.0 / x


def nanoseconds_each(function) -> float:
    @numba.njit(error_model="numpy")
    def repeat(values, out):
        for _ in range(2000):
            for first in range(0, len(values), WIDTH):
                store(out, first, function(load(values, first)))

    values = np.random.default_rng(0).uniform(0.5, 3, 64 * WIDTH)
    return 1e9 * best_time(partial(repeat, values, values.copy()), 7) / (2000 * len(values))


def print_limits(counts: dict[str, list[float]]) -> None:
    costs = [nanoseconds_each(each) for each in (special.exp, special.log, reciprocal, sqrt)]
    print_header("Model", "exp", "log", "Divisions", "Roots", "Their time", "A trial", "Share")
    print_row("Each takes", *(f"{cost:.2f} ns" for cost in costs), "", "", "")
    for name, score, trials in likelihoods():
        each, limit = 1e9 * best_time(score, 5) / trials, np.dot(counts[name], costs)
        times = f"{limit:,.1f} ns", f"{each:,.1f} ns", f"{limit / each:.0%}"
        print_row(name, *(f"{count:,.1f}" for count in counts[name]), *times)


def print_instructions() -> None:
    print_header("Kernel", "Packed arithmetic", "Scalar", "Widest register")
    for module_name, module in sorted(sys.modules.items()):
        for name, kernel in vars(module).items() if module_name.startswith("dynobs.models") else ():
            if getattr(kernel, "signatures", None) and kernel.__module__ == module_name:
                code = "\n".join(kernel.inspect_asm().values())
                packed, scalar = (
                    len(re.findall(rf"\bv?(?:f\w+|mul|add|sub|div){kind}\b", code))
                    for kind in ("pd", "sd")
                )
                widest = next((each for each in ("zmm", "ymm", "xmm") if each in code), "not x86")
                print_row(f"{module_name.rpartition('.')[2]}.{name}", packed, scalar, widest)


if __name__ == "__main__":
    print_limits(json.loads(sys.argv[1]))
    print_instructions()

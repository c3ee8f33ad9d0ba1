"""Whether the kernels use vector instructions, and how far they are from the processor's limit.

`python -m benchmarks.kernels`. The limit is the time of a trial's exponentials, logarithms, normal
tails and divisions alone, each measured here in a loop that does nothing else. The counts are those
of a typical trial, read from the source. To see AVX2 alone on a machine that has AVX-512, set
NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import os
import re
import sys
import tempfile
from functools import partial

# A kernel that comes from the cache cannot show its assembly.
_FRESH = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = _FRESH.name

import numba  # noqa: E402
import numpy as np  # noqa: E402

import dynobs  # noqa: E402
from benchmarks.bench_learners import BATCH, LEARNERS, posterior_like_batch  # noqa: E402
from benchmarks.inputs import simulated  # noqa: E402
from benchmarks.timing import best_time  # noqa: E402
from dynobs.numerics import WIDTH, special  # noqa: E402
from dynobs.numerics.compiling import inline  # noqa: E402
from dynobs.numerics.lanes import load, store  # noqa: E402

# A trial has 1.6 borders; a closed-form search takes 2 steps, and a variational one 1 + 2.
COUNTS = {
    "exponential-learner": {"exp": 3.2, "log": 2, "tail": 1.6, "division": 8.4},
    "bayesian-learner": {"exp": 26.2, "log": 8.2, "tail": 1.6, "division": 59},
}


@inline
def reciprocal(x):
    return 1.0 / x


def nanoseconds_each(function):
    @numba.njit(error_model="numpy")
    def repeat(values, out):
        for _ in range(2000):
            for first in range(0, len(values), WIDTH):
                store(out, first, function(load(values, first)))

    values = np.random.default_rng(0).uniform(0.5, 3, 64 * WIDTH)
    return 1e9 * best_time(partial(repeat, values, values.copy()), 7) / (2000 * len(values))


def print_limits():
    functions = {
        "exp": special.exp,
        "log": special.log,
        "tail": special.normal_tail,
        "division": reciprocal,
    }
    costs = {name: nanoseconds_each(function) for name, function in functions.items()}
    print("Nanoseconds each:", ", ".join(f"{name} {cost:.2f}" for name, cost in costs.items()))
    print(
        "\n| Model | A trial | Its exponentials, divisions and so on | Share |\n|---|---|---|---|"
    )
    for name, counts in COUNTS.items():
        model, params = dynobs.model(name, fixed={"lapse": 0}), LEARNERS[name][0]
        trials = model.simulate(dynobs.design("sinusoid", seed=11), params, seed=11)
        density = dynobs.log_density(model, trials, prior=False)
        batch = posterior_like_batch(density.names, params)
        each = 1e9 * best_time(partial(density, batch), 7) / (BATCH * len(trials))
        limit = sum(count * costs[kind] for kind, count in counts.items())
        print(f"| {name} | {each:.0f} ns | {limit:.0f} ns | {limit / each:.0%} |")


def print_instructions():
    for name in ("causal-inference", "sdt", "dynamic-glm", "ideal-observer", "exponential-prior"):
        trials = simulated(name, 1, 300)
        density = dynobs.log_density(name, trials)
        density(density.start)
    dynobs.log_density(
        dynobs.model("causal-inference", strategy="matching"), simulated("causal-inference", 1, 50)
    )(np.full(7, 0.5))
    print("\n| Kernel | Packed arithmetic | Scalar | Widest register |\n|---|---|---|---|")
    for module_name, module in sorted(sys.modules.items()):
        for name, kernel in vars(module).items() if module_name.startswith("dynobs.models") else ():
            if getattr(kernel, "signatures", None) and kernel.__module__ == module_name:
                code = "\n".join(kernel.inspect_asm().values())
                packed, scalar = (
                    len(re.findall(rf"\bv?(?:f\w+|mul|add|sub|div){kind}\b", code))
                    for kind in ("pd", "sd")
                )
                widest = next((each for each in ("zmm", "ymm", "xmm") if each in code), "not x86")
                print(
                    f"| {module_name.rpartition('.')[2]}.{name} | {packed} | {scalar} | {widest} |"
                )


if __name__ == "__main__":
    print_limits()
    print_instructions()

"""How many exponentials, logarithms, divisions and square roots a likelihood takes.

`python -m benchmarks.operations` prints the counts for one trial as JSON. It compiles the kernels
with a counter beside each such instruction, so NUMBA_CACHE_DIR must name an empty folder.
"""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
from llvmlite import ir

import dynobs
from benchmarks.bench_causal import MODEL, TRUTH, reported
from benchmarks.inputs import simulated
from dynobs.models import BUILT_IN
from dynobs.numerics import WIDTH

SETS = 256


def likelihoods() -> Iterator[tuple[str, partial, int]]:
    """Each model's name, a call that scores a batch, and the distinct trials that it scores."""
    rng = np.random.default_rng(0)
    cases = {name: (dynobs.model(name), simulated(name, 1, 1676)) for name in BUILT_IN}
    for name in ("sdt", "dynamic-glm", "static-glm"):  # or few of their trials would be distinct
        cases[name][1]["stimulus"] += rng.normal(0, 0.1, 1676)
    cases["causal-inference, continuous"] = MODEL, reported(1, distinct=True)
    for name, (model, trials) in cases.items():
        model = model.with_data_defaults(trials)
        likelihood = model.likelihood(trials)
        given = TRUTH | {"sigma_motor": 2} if "continuous" in name else {}
        values = likelihood.space.vector(model.completed(trials, given))
        batch = values * np.exp(rng.normal(0, 0.05, (SETS, len(values))))
        yield name, partial(likelihood.total, batch), SETS * len(likelihood.counts)


def count_on_lanes(instruction: str, counter: np.ndarray, named: str = "") -> None:
    """Make compiled code add to `counter` whenever it runs this instruction on lanes."""
    emit, whole = getattr(ir.IRBuilder, instruction), ir.IntType(64)

    def counting(builder, first, *rest, **options):
        result = emit(builder, first, *rest, **options)
        if isinstance(result.type, ir.VectorType) and named in getattr(first, "name", ""):
            address = builder.inttoptr(whole(counter.ctypes.data), whole.as_pointer())
            builder.store(builder.add(builder.load(address), whole(WIDTH)), address)
        return result

    setattr(ir.IRBuilder, instruction, counting)


def main() -> None:
    counters, found = np.zeros((4, 1), np.int64), {}
    # Both exp and log shift bits left, once; log alone shifts them right.
    kinds = [("shl", ""), ("lshr", ""), ("fdiv", ""), ("call", "llvm.sqrt")]
    for (instruction, named), counter in zip(kinds, counters, strict=True):
        count_on_lanes(instruction, counter, named)
    for name, score, trials in likelihoods():
        counters[:] = 0
        score()
        shifts, logs, divisions, roots = counters[:, 0] / trials
        found[name] = [shifts - logs, logs, divisions - logs, roots]  # a log's own division aside
    print(json.dumps(found))


if __name__ == "__main__":
    main()

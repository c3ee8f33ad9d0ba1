import os
import subprocess
import sys

import numba
import pytest

from dynobs.numerics.compiling import kernel

SCRIPT = """
import sys, dynobs, pandas as pd
trials = pd.DataFrame({"auditory": 0, "visual": 0, "visual_sd": [1, 2], "n_dots": 5})
for name in sys.argv[1:]:
    model = dynobs.model(f"{name}-learner", buttons=[-1, 1])
    observer = model.likelihood(trials).observer
    values = observer.space.quantiles([0.5])[0]
    print(observer.graph.evaluate(values, observer["dot_precision"])[0][1])
"""


def test_learners_compiled_in_different_processes_stay_apart(tmp_path):
    def run(*names):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        call = [sys.executable, "-c", SCRIPT, *names]
        return subprocess.check_output(call, env=environment, text=True).split()

    # Each process loads what the last one compiled, and then compiles one more.
    names = ["exponential", "variance", "instantaneous"]
    for count in (1, 2, 3, 3):
        assert run(*names[:count]) == ["0.625", "0.4", "0.25"][:count]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def cache_hits():
        compiled = kernel(double)
        assert compiled(21) == 42
        return sum(compiled.stats.cache_hits.values())

    assert [cache_hits(), cache_hits()] == [0, 1]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content if damage == "flip" else content[:10])
    assert [cache_hits(), cache_hits()] == [0, 1]


def double(number):
    return 2 * number

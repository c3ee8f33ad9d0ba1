import os
import subprocess
import sys

SCRIPT = """
import sys, numpy as np
from dynobs.models.localisation import learners
columns, starts, cells = {"visual_sd": np.array([1.0, 2.0])}, [True, False], [0, 0]
for name in sys.argv[1:]:
    beliefs = getattr(learners, name).learner.bind(columns, starts, cells)
    print(beliefs({"gamma": np.array([[0.5]])})[1, 0, 0])
"""


def test_learners_compiled_in_different_processes_stay_apart(tmp_path):
    def run(*names):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        call = [sys.executable, "-c", SCRIPT, *names]
        return subprocess.check_output(call, env=environment, text=True).split()

    # Each process loads what the last one compiled, and then compiles one more.
    names = ["ExponentialLearner", "VarianceLearner", "InstantaneousLearner"]
    for count in (1, 2, 3, 3):
        assert run(*names[:count]) == ["0.625", "0.4", "0.25"][:count]

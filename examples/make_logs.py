"""Write the tutorial's log files to the folder logs/. They are simulated, in PsychoPy's style."""

from pathlib import Path

import numpy as np
import pandas as pd

import dynobs

PRACTICE, MAIN = 10, 500
observer = dynobs.model("sdt", formulas={"bias": "lag(response)"})
rng = np.random.default_rng(1)
Path("logs").mkdir(exist_ok=True)

for number in range(1, 9):
    truth = {
        "sigma": rng.lognormal(np.log(2.5), 0.2),
        "bias": rng.normal(0, 0.4),
        "bias:lag(response)": rng.normal(0.8, 0.25),
        "lapse": 0.02,
    }
    tilt = rng.choice([-8, -4, -2, -1, 1, 2, 4, 8], PRACTICE + MAIN)
    response = observer.simulate(pd.DataFrame({"stimulus": tilt}), truth, seed=number)["response"]
    too_slow = rng.random(len(tilt)) < 0.02
    log = {
        "participant": f"P{number:02}",
        "block_type": ["practice"] * PRACTICE + ["main"] * MAIN,
        "trials.thisN": np.arange(len(tilt)),
        "tilt": tilt,
        "key_resp.keys": response.map({0: "f", 1: "j"}).mask(too_slow, "None"),
        "key_resp.rt": np.where(too_slow, np.nan, rng.lognormal(-0.5, 0.3, len(tilt)).round(3)),
        "simulated_by": "examples/make_logs.py",
    }
    pd.DataFrame(log).to_csv(f"logs/P{number:02}_tilt.csv", index=False)

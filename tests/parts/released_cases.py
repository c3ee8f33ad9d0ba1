"""Models, tables and parameter values whose log-likelihoods release 0.1.0 recorded.

`released.json` has, for each case, the parameters' names, eight sets of values (the last four with
some at the 0.1% or 99.9% quantile of their priors), and the total log-likelihood of each set.
The release got the last total of the exponential learner's continuous reports wrong, so that one
comes from the literal equations in `reference`.
"""

import numpy as np
import pandas as pd

CLOUDS = ["instantaneous", "exponential", "variance", "bayesian", "grid", "change-point"]
CASES = [
    *(("sdt", {"variant": variant}, "levels") for variant in (1, 2, 3, 4)),
    ("static-glm", {}, "levels"),
    ("dynamic-glm", {}, "levels"),
    ("dynamic-glm", {"shape": "power", "vary": {"gamma": "contrast"}}, "levels"),
    *(("ideal-observer", {"variant": variant}, "levels") for variant in (1, 2, 3, 4)),
    ("ideal-observer", {"learn_from": "both", "zero_follows_context": True}, "levels"),
    ("ideal-observer", {"learn_from": "feedback"}, "overlapping"),
    ("exponential-prior", {"shared": ["sigma"]}, "levels"),
    ("exponential-prior", {"with_bias": True, "shared": ["sigma"]}, "overlapping"),
    ("distribution-learner", {}, "levels"),
    *((f"{name}-learner", {}, "clouds") for name in CLOUDS),
    *(
        (name, {"strategy": strategy}, "clouds")
        for name in ("exponential-learner", "bayesian-learner", "causal-inference")
        for strategy in ("selection", "matching", "fusion", "segregation")
    ),
    *(
        ("causal-inference", {"strategy": k}, "mixed")
        for k in ("averaging", "selection", "matching")
    ),
    *(
        (name, {"buttons": "continuous", "response_range": [-40, 40]}, "pointed")
        for name in ("exponential-learner", "causal-inference")
    ),
]


def table(kind, n=120):
    rng = np.random.RandomState(0)  # its stream never changes
    rows = pd.DataFrame({"session": np.arange(n) // 70})
    missed = rng.rand(n) < 0.05
    if kind in ("levels", "overlapping"):
        context = np.repeat(rng.randint(-1, 2, n // 4), 4)
        stimulus = 2.5 * np.clip(rng.randint(-3, 4, n) + context, -3, 3)
        category = (stimulus + rng.uniform(-1, 1, n) > 0) * 1
        stimulus = stimulus + rng.normal(0, 4, n) * (kind == "overlapping")
        response = np.where(missed, np.nan, stimulus + rng.normal(0, 4, n) > 0)
        given = {"stimulus": stimulus, "context": context, "cue": context, "category": category}
        return rows.assign(contrast=rng.choice(["low", "high"], n), response=response, **given)
    visual = 5.0 * rng.randint(-2, 3, n)
    auditory = visual + rng.choice([-5, 5], n)
    response = 0.4 * auditory + 0.5 * visual + rng.normal(0, 2, n)
    response = response if kind == "pointed" else 5 * np.clip(np.round(response / 5), -2, 2)
    if kind == "mixed":
        rows["report"] = rng.choice(["auditory", "visual", "unity"], n)
        response = np.where(rows["report"] == "unity", rng.rand(n) < 0.6, response)
    clouds = {
        "visual_sd": rng.uniform(2, 18, n),
        "n_dots": 20,
        "visual_level": rng.randint(2, size=n),
    }
    response = np.where(missed, np.nan, response)
    return rows.assign(auditory=auditory, visual=visual, response=response, **clouds)

"""Simulated trials for any built-in model."""

import numpy as np
import pandas as pd

import dynobs


def design_for(name: str) -> str:
    return "jumps" if "auditory" in dynobs.model(name).columns else "context-training"


def simulated(name: str, subjects: int, trials: int, seed: int = 2027) -> pd.DataFrame:
    return dynobs.model(name).simulate(*design_and_truth(name, subjects, trials, seed), seed)


def design_and_truth(
    name: str, subjects: int, trials: int, seed: int
) -> tuple[pd.DataFrame, dict[str, float]]:
    model, table = dynobs.model(name), dynobs.design(design_for(name), subjects, trials, seed)
    if name == "causal-inference":
        level = np.digitize(table["visual_sd_nominal"], [5, 12])
        table = table.assign(visual=table["visual_nominal"], visual_level=level)
    params = model.with_data_defaults(table).completed(table, {})
    params |= {key: 0.02 for key in params if key.startswith("lapse")}
    # The examples' high contrast is so easy that 200 trials often have no maximum likelihood.
    params |= {key: params[key.replace("high", "low")] for key in params if "[high]" in key}
    return table, params

"""Simulated trials for any built-in model."""

import numpy as np
import pandas as pd

import dynobs


def design_for(name: str) -> str:
    return "jumps" if "auditory" in dynobs.model(name).columns else "context-training"


def simulated(name: str, subjects: int, trials: int, seed: int = 2027) -> pd.DataFrame:
    model, table = dynobs.model(name), dynobs.design(design_for(name), subjects, trials, seed)
    if name == "causal-inference":
        level = np.digitize(table["visual_sd_nominal"], [5, 12])
        table = table.assign(visual=table["visual_nominal"], visual_level=level)
    return model.simulate(table, model.settled(table).completed(table, {}), seed)

"""Bootstrap replicates of a maximum. Resampling weights the rows, so histories stay intact."""

import numpy as np
import pandas as pd

from dynobs.inference.ml import Search, maximise
from dynobs.models import Likelihood, Model

MOST_COUNTS = 1 << 22  # held at once, over units and replicates


def resample_trials(
    likelihood: Likelihood, values: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Maxima (n, free) after drawing the scored trials with replacement."""
    rows, n_units = likelihood.scored, len(likelihood.counts)
    pairs = np.column_stack([likelihood.observer.units[rows], likelihood.weights[rows]])
    kinds, sizes = np.unique(pairs, axis=0, return_counts=True)
    search, at_once, found = Search(likelihood), max(1, MOST_COUNTS // len(kinds)), []
    for done in range(0, n, at_once):
        drawn = rng.multinomial(len(rows), sizes / len(rows), min(at_once, n - done)) * kinds[:, 1]
        counts = [np.bincount(kinds[:, 0].astype(np.intp), each, n_units) for each in drawn]
        found.append(search.reweighted(values, np.column_stack(counts)))
    return np.vstack(found)


def resample_model(
    model: Model,
    trials: pd.DataFrame,
    likelihood: Likelihood,
    values: np.ndarray,
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Maxima (n, free) of data simulated at the estimates, with the same trials missed."""
    space, observer, weights = likelihood.space, likelihood.observer, likelihood.weights
    found = observer.refit_simulated(space, values, weights, n, rng)
    if found is not None:
        return found
    theta, replicates = space.expand(values[None]), []
    for _ in range(n):
        response = np.where(observer.units >= 0, observer.simulate(theta, rng), np.nan)
        again = model.prepare(trials.assign(response=response), space.cells)
        simulated = Likelihood(space, again, weights, likelihood.threads)
        replicates.append(maximise(simulated, values[None]).values)
    return np.array(replicates)

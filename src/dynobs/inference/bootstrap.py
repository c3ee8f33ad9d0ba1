"""Bootstrap replicates of a maximum. Resampling weights the rows, so histories stay intact."""

import numpy as np

from dynobs.inference.ml import Search, maximise
from dynobs.models import Likelihood

MOST_COUNTS = 1 << 22  # held at once, over units and replicates


def resample_trials(
    likelihood: Likelihood, values: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Maxima (n, free) after drawing the scored trials with replacement."""
    rows, n_units = likelihood.scored, len(likelihood.counts)
    pairs = np.column_stack([likelihood.units[rows], likelihood.weights[rows]])
    kinds, sizes = np.unique(pairs, axis=0, return_counts=True)
    search, at_once, found = Search(likelihood), max(1, MOST_COUNTS // len(kinds)), []
    for done in range(0, n, at_once):
        drawn = rng.multinomial(len(rows), sizes / len(rows), min(at_once, n - done)) * kinds[:, 1]
        counts = [np.bincount(kinds[:, 0].astype(np.intp), each, n_units) for each in drawn]
        found.append(search.reweighted(values, np.column_stack(counts)))
    return np.vstack(found)


def resample_model(
    likelihood: Likelihood, values: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Maxima (n, free) of data simulated at the estimates, with the same trials missed."""
    found = likelihood.refit_simulated(values, n, rng)
    if found is not None:
        return found
    simulated = (likelihood.simulated(values, rng) for _ in range(n))
    return np.array([maximise(each, values[None]).values for each in simulated])

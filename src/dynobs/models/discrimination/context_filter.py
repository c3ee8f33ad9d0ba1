"""The belief about the current context (Charlton et al. 2023, steps 1 and 6).

The helpers work in place on a belief (contexts, WIDTH).
"""

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter, store_at
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, load, store
from dynobs.numerics.special import exp

_SURPRISE = 1e-100  # the likelihood of feedback that a context rules out


def directions(angles: np.ndarray) -> np.ndarray:
    """Unit vectors (..., 2)."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def context_angles(n_contexts: int) -> np.ndarray:
    """The contexts sit evenly round a circle."""
    return np.arange(n_contexts) * (2 * np.pi / n_contexts)


@inline
def fill(state: np.ndarray, value: float) -> None:
    for context in range(len(state)):
        store(state, context * WIDTH, value)


@inline
def normalise(belief: np.ndarray) -> None:
    mass = broadcast(0.0)
    for context in range(len(belief)):
        mass += load(belief, context * WIDTH)
    per_mass = 1.0 / mass
    for context in range(len(belief)):
        store(belief, context * WIDTH, load(belief, context * WIDTH) * per_mass)


@inline
def see_cue(belief: np.ndarray, places: np.ndarray, x: Lanes, y: Lanes, kappa: Lanes) -> None:
    """Weigh by exp(κ·cos(cue − context)), for a cue in the direction (x, y)."""
    for context in range(len(belief)):
        cosine = x * places[context, 0] + y * places[context, 1]
        store(belief, context * WIDTH, load(belief, context * WIDTH) * exp(kappa * (cosine - 1.0)))
    normalise(belief)


@inline
def _see_feedback(belief: np.ndarray, p_positive: np.ndarray, category: float) -> None:
    for context in range(len(belief)):
        chance = p_positive[context] if category == 1 else 1.0 - p_positive[context]
        store(belief, context * WIDTH, load(belief, context * WIDTH) * max(chance, _SURPRISE))
    normalise(belief)


@inline
def drift(belief: np.ndarray, hazard: Lanes) -> None:
    """Stay with probability 1 − h, and move to each other context with h/(N − 1)."""
    arrival = hazard * (1.0 / (len(belief) - 1))
    for context in range(len(belief)):
        here = load(belief, context * WIDTH)
        store(belief, context * WIDTH, here * (1.0 - hazard) + abs(1.0 - here) * arrival)


@kernel
def filter_contexts(
    starts: np.ndarray,
    cues: np.ndarray,
    category: np.ndarray,
    places: np.ndarray,
    p_positive: np.ndarray,
    cells: np.ndarray,
    values: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill in the belief (rows, contexts, sets) after each row's cue and before its feedback.

    `cues` (rows, 2) and `places` (contexts, 2) are directions. NaN in `cues` or `category` is no
    news. `values` holds the hazard and the cue's concentration for each cell.
    """
    n_contexts, n_sets = len(places), values.shape[2]
    belief = np.empty((n_contexts, WIDTH))
    for first in range(0, n_sets, WIDTH):
        for row in range(len(starts)):
            if starts[row]:
                fill(belief, 1.0 / n_contexts)
            else:
                drift(belief, parameter(values, cells[row], 0, first))
            if not np.isnan(cues[row, 0]):
                kappa = parameter(values, cells[row], 1, first)
                see_cue(belief, places, cues[row, 0], cues[row, 1], kappa)
            for context in range(n_contexts):
                store_at(result, row, context, first, load(belief, context * WIDTH))
            if not np.isnan(category[row]):
                _see_feedback(belief, p_positive, category[row])


@kernel
def learn_distributions(
    starts: np.ndarray,
    belief: np.ndarray,
    category: np.ndarray,
    cells: np.ndarray,
    rate: np.ndarray,
) -> np.ndarray:
    """P(positive) (rows, sets) of an observer who learns each context's odds from feedback.

    Each context's estimate starts at ½ and moves by rate·belief·(category − estimate).
    """
    _, n_contexts, n_sets = belief.shape
    result, estimates = np.empty((len(starts), n_sets)), np.empty((n_contexts, WIDTH))
    for first in range(0, n_sets, WIDTH):
        for row in range(len(starts)):
            if starts[row]:
                fill(estimates, 0.5)
            expected = broadcast(0.0)
            for context in range(n_contexts):
                weight = parameter(belief, row, context, first)
                estimate = load(estimates, context * WIDTH)
                expected += weight * estimate
                if not np.isnan(category[row]):
                    gain = weight * parameter(rate, cells[row], 0, first)
                    store(estimates, context * WIDTH, estimate + gain * (category[row] - estimate))
            store(result, row * n_sets + first, expected)
    return result

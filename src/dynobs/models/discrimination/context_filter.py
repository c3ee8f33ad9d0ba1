"""The belief about the current context (Charlton et al. 2023, steps 1 and 6).

The helpers work on a belief (contexts, WIDTH).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.discrimination.priors import moved
from dynobs.models.graph import Quantity
from dynobs.models.learning import Learner
from dynobs.models.loops import item
from dynobs.models.observer import Observer
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, broadcast, empty_lanes, load, store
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
def _see_feedback(
    belief: np.ndarray, p_positive: np.ndarray, category: float, result: np.ndarray
) -> None:
    for context in range(len(belief)):
        chance = p_positive[context] if category == 1 else 1.0 - p_positive[context]
        chance = 1.0 if math.isnan(category) else max(chance, _SURPRISE)
        store(result, context * WIDTH, load(belief, context * WIDTH) * chance)
    if not math.isnan(category):
        normalise(result)


@inline
def drift(belief: np.ndarray, hazard: Lanes, result: np.ndarray) -> None:
    """Stay with probability 1 − h, and move to each other context with h/(N − 1)."""
    arrival = hazard * (1.0 / (len(belief) - 1))
    for context in range(len(belief)):
        here = load(belief, context * WIDTH)
        store(result, context * WIDTH, here * (1.0 - hazard) + abs(1.0 - here) * arrival)


class _Contexts(NamedTuple):
    places: np.ndarray  # directions (contexts, 2)
    p_positive: np.ndarray
    remembers: bool  # if not, each trial starts with a flat belief


def _flat(hazard: Lanes, constants: _Contexts) -> np.ndarray:
    """Room for the belief after a trial's cue, and below it the one after its feedback."""
    state = empty_lanes(2 * len(constants.places), hazard)
    fill(state, 1.0 / len(constants.places))
    return state


def _follow(
    state: np.ndarray,
    cue_x: float,
    cue_y: float,
    category: float,
    hazard: Lanes,
    cue_concentration: Lanes,
    constants: _Contexts,
) -> tuple[np.ndarray, np.ndarray]:
    belief, later = state[: len(constants.places)], state[len(constants.places) :]
    drift(later, hazard if constants.remembers else 0.0 * hazard + (1 - 1 / len(belief)), belief)
    if not math.isnan(cue_x):
        see_cue(belief, constants.places, cue_x, cue_y, cue_concentration)
    _see_feedback(belief, constants.p_positive, category, later)
    return state, belief


_FILTER = Learner(_flat, _follow, reports=("belief",), steps_through_gaps=True)


def follow_contexts(
    observer: Observer, cues: Any, category: Any, p_positive: np.ndarray, remembers: bool
) -> Quantity:
    """The belief after each row's cue and before its feedback. Cues are angles; NaN is no news."""
    count = len(p_positive)
    contexts = _Contexts(directions(context_angles(count)), p_positive.copy(), remembers)
    news = {"cue_x": np.cos(cues), "cue_y": np.sin(cues), "category": category}
    return observer.learn(_FILTER, contexts, {"belief": count}, **news)["belief"]


def _even_odds(learning_rate: Lanes, constants: int) -> np.ndarray:
    estimates = empty_lanes(constants, learning_rate)
    fill(estimates, 0.5)
    return estimates


def _learn_odds(
    estimates: np.ndarray, belief: Any, category: float, learning_rate: Lanes
) -> tuple[np.ndarray, Lanes]:
    """Each context's estimate of P(positive) moves at a rate that is scaled by the belief in it."""
    expected = broadcast(0.0)
    for context in range(len(estimates)):
        weight, estimate = item(belief, context), load(estimates, context * WIDTH)
        expected += weight * estimate
        store(estimates, context * WIDTH, moved(estimate, category, weight * learning_rate))
    return estimates, expected


ODDS_LEARNER = Learner(_even_odds, _learn_odds, reports=("p_positive",))

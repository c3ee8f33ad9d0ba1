"""The ideal observer on `WIDTH` endless sessions at once, whose trials are tallied, not stored.

The filter and the decision rule are the ones that the likelihood uses.
"""

import math
from typing import NamedTuple

import numpy as np

from dynobs.models.discrimination.context_filter import drift, see_cue
from dynobs.models.discrimination.decision import Sides, find_threshold, log_odds, mix_levels
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    copysign,
    floor,
    gather,
    load,
    minimum,
    spread,
    sqrt,
    store,
    where,
)
from dynobs.numerics.special import exp


class World(NamedTuple):
    """The true task."""

    hazard: float
    miscue: float  # the chance that the cue names another context
    places: np.ndarray  # the contexts' directions (contexts, 2)
    levels: np.ndarray
    cumulative: np.ndarray  # of the stimulus distributions (levels, contexts)
    sigma: np.ndarray  # at each of the equally likely contrasts


class Mind(NamedTuple):
    """What the observer assumes."""

    hazard: float
    cue_concentration: float
    sides: Sides
    sigma: np.ndarray


@inline
def _perhaps_another(context: Lanes, chance: float, uniform: Lanes, n_contexts: int) -> Lanes:
    """With this chance, one of the other contexts. A draw below it is uniform again, and picks."""
    moved = context + 1.0 + minimum(floor(uniform * ((n_contexts - 1) / chance)), n_contexts - 2)
    return where(uniform < chance, where(moved < n_contexts, moved, moved - n_contexts), context)


@kernel
def run_sessions(
    world: World,
    mind: Mind,
    state: np.ndarray,
    uniform: np.ndarray,
    normal: np.ndarray,
    turns: np.ndarray,
    counts: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Advance the sessions by len(normal)/WIDTH trials, and add to the tallies.

    `state` (3 + contexts, WIDTH) is the context, S − 1, the previous run's length − 1 and the
    belief. `uniform` has rows for the switch, the stimulus and, if it can be wrong, the cue.
    `turns` (2 or 0, trials) has the cosine and sine of the cue's noise. `counts` is (previous run,
    S, context, contrast, level, response), where the last run and the last S stand for all longer
    ones. `thresholds` is empty, or sums the thresholds by the first four of those, flattened.
    """
    n_runs, n_ages, n_contexts, n_contrasts, n_levels, _ = counts.shape
    prior, scratch = np.empty((len(mind.sides.levels), WIDTH)), np.empty((2, WIDTH))
    belief, tallies = state[3:], counts.reshape(-1)
    context, age, run = load(state, 0), load(state, WIDTH), load(state, 2 * WIDTH)
    for first in range(0, len(normal), WIDTH):
        before = context
        cue = context = _perhaps_another(context, world.hazard, load(uniform, first), n_contexts)
        run, age = where(context == before, run, age), where(context == before, age + 1.0, 0.0)
        if len(uniform) > 2:
            cue = _perhaps_another(cue, world.miscue, load(uniform[2], first), n_contexts)
        x, y = gather(world.places, 2.0 * cue), gather(world.places, 2.0 * cue + 1.0)
        if len(turns):
            cos, sin = load(turns[0], first), load(turns[1], first)
            x, y = x * cos - y * sin, x * sin + y * cos

        # One draw gives the contrast, and what is left of it gives the stimulus.
        draw = load(uniform[1], first) * n_contrasts
        contrast, level = floor(draw), spread(0.0)
        for k in range(n_levels - 1):
            level += where(draw - contrast < gather(world.cumulative[k], context), 0.0, 1.0)
        noise = gather(world.sigma, contrast) * load(normal, first)
        assumed = gather(mind.sigma, contrast)

        see_cue(belief, world.places, x, y, spread(mind.cue_concentration))
        mix_levels(belief, 0, mind.sides, prior)
        drift(belief, spread(mind.hazard))
        measurement, variance = gather(world.levels, level) + noise, assumed * assumed
        odds, _, _ = log_odds(measurement, 1.0 / variance, mind.sides, prior)

        cell = minimum(run, n_runs - 1) * n_ages + minimum(age, n_ages - 1)
        cell = (cell * n_contexts + context) * n_contrasts + contrast
        store(scratch, 0, (cell * n_levels + level) * 2.0 + where(odds > 0.0, 1.0, 0.0))
        for lane in range(WIDTH):
            tallies[int(scratch[0, lane])] += 1
        if len(thresholds):
            store(scratch, 0, cell)
            store(scratch, WIDTH, find_threshold(spread(0.0), variance, mind.sides, prior))
            for lane in range(WIDTH):
                thresholds[int(scratch[0, lane])] += scratch[1, lane]
    for index, lanes in enumerate((context, age, run)):
        store(state, index * WIDTH, lanes)


@kernel
def von_mises_turns(kappa: float, uniform: np.ndarray, turns: np.ndarray, filled: int) -> int:
    """Append cosines and sines of von Mises angles to `turns` (2, n), and say how many it has.

    This is Best and Fisher's rejection sampler. A point of `uniform` (2, proposals) within the
    unit circle gives the proposal by its direction and the test by its squared distance.
    """
    half = 0.5 / max(kappa, 1e-9)
    r, scratch = half + math.sqrt(1 + half * half), np.empty((3, WIDTH))
    for first in range(0, uniform.shape[1], WIDTH):
        x, y = 2.0 * load(uniform[0], first) - 1.0, load(uniform[1], first)
        distance = x * x + y * y
        z = (x * x - y * y) / distance
        cos = (1.0 + r * z) / (r + z)
        c = (r - cos) * (0.5 / half)
        store(scratch, 0, cos)
        store(scratch, WIDTH, copysign(sqrt(abs(1.0 - cos * cos)), x))
        store(scratch, 2 * WIDTH, where(distance < c * exp(1.0 - c), 1.0, 0.0))
        for lane in range(WIDTH):
            if filled == turns.shape[1]:
                return filled
            turns[0, filled], turns[1, filled] = scratch[0, lane], scratch[1, lane]
            filled += int(scratch[2, lane])
    return filled

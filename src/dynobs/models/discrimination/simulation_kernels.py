"""The ideal observer on `WIDTH` endless sessions at once, whose trials are tallied, not stored.

The filter and the decision rule are the ones that the likelihood uses.
"""

from typing import NamedTuple

import numpy as np

from dynobs.models.discrimination.context_filter import drift, normalise, see_cue
from dynobs.models.discrimination.decision import Sides, level_threshold, log_odds
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import (
    Lanes,
    broadcast,
    floor,
    lane_numbers,
    load,
    minimum,
    store,
    where,
)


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
def _pick(table: np.ndarray, index: Lanes) -> Lanes:
    """Each lane's entry of a short table. Comparing is faster than a load for each lane."""
    result = broadcast(table[0])
    for place in range(1, len(table)):
        result = where(index == place, table[place], result)
    return result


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
    belief, scratch, tallies = state[3:], np.empty((2, WIDTH)), counts.reshape(-1)
    # Without noise a cue has few possible likelihoods. Lane k works out those of cue k, once.
    kappa, by_cue, cue = broadcast(mind.cue_concentration), np.ones(belief.shape), lane_numbers()
    x, y = _pick(world.places[:, 0], cue), _pick(world.places[:, 1], cue)
    see_cue(by_cue, world.places, x, y, kappa)
    context, age, run = load(state, 0), load(state, WIDTH), load(state, 2 * WIDTH)
    for first in range(0, len(normal), WIDTH):
        before = context
        cue = context = _perhaps_another(context, world.hazard, load(uniform, first), n_contexts)
        run, age = where(context == before, run, age), where(context == before, age + 1.0, 0.0)
        if len(uniform) > 2:
            cue = _perhaps_another(cue, world.miscue, load(uniform[2], first), n_contexts)
        if len(turns):
            x, y = _pick(world.places[:, 0], cue), _pick(world.places[:, 1], cue)
            cos, sin = load(turns[0], first), load(turns[1], first)
            see_cue(belief, world.places, x * cos - y * sin, x * sin + y * cos, kappa)
        else:
            for each in range(n_contexts):
                weight = _pick(by_cue[each, :n_contexts], cue)
                store(belief, each * WIDTH, load(belief, each * WIDTH) * weight)
            normalise(belief)

        # One draw gives the contrast, and what is left of it gives the stimulus.
        draw = load(uniform[1], first) * n_contrasts
        contrast, level = floor(draw), broadcast(0.0)
        for k in range(n_levels - 1):
            level += where(draw - contrast < _pick(world.cumulative[k], context), 0.0, 1.0)
        noise = _pick(world.sigma, contrast) * load(normal, first)
        assumed = _pick(mind.sigma, contrast)

        measurement, variance = _pick(world.levels, level) + noise, assumed * assumed
        odds = log_odds(measurement, 1.0 / variance, (belief, WIDTH), mind.sides, False)[0]

        cell = minimum(run, n_runs - 1) * n_ages + minimum(age, n_ages - 1)
        cell = (cell * n_contexts + context) * n_contrasts + contrast
        store(scratch, 0, (cell * n_levels + level) * 2.0 + where(odds > 0.0, 1.0, 0.0))
        for lane in range(WIDTH):
            tallies[np.uint32(scratch[0, lane])] += 1
        if len(thresholds):
            store(scratch, 0, cell)
            store(scratch, WIDTH, level_threshold((belief, WIDTH), assumed, mind.sides))
            for lane in range(WIDTH):
                thresholds[int(scratch[0, lane])] += scratch[1, lane]
        drift(belief, broadcast(mind.hazard), belief)
    for index, lanes in enumerate((context, age, run)):
        store(state, index * WIDTH, lanes)

"""The variational observer's belief about the log precision, from row to row."""

from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.rule import (
    NOISE,
    PRECISION,
    PRIOR_ODDS,
    PRIOR_PRECISION,
    SHRINK,
    rule_at,
)
from dynobs.models.localisation.variational import (
    Branch,
    Clouds,
    Solution,
    branch_of,
    common_cause,
    first_guess,
    solve,
    start_from,
)
from dynobs.models.localisation.variational_rule import VariationalRule
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter, store_at
from dynobs.numerics.compiling import implements, inline, kernel
from dynobs.numerics.lanes import Lanes, broadcast, store
from dynobs.numerics.special import log

# What the filter keeps of each row: the belief before it, the log-odds less the common cause's
# free energy, and the common-cause solution at the first node of the sound.
KEPT = 8
_MEAN, _STIFFNESS, _OFFSET, _SHIFT, _DISTANCE, _DRIFT, _PULL, _ODDS = range(KEPT)


class Filtered(NamedTuple):
    clouds: Clouds
    states: np.ndarray  # (rows, KEPT, sets)
    after: np.ndarray  # the first set's mean and variance of θ after each row, (2, rows)


@kernel
def run_filter(
    beliefs: Filtered,
    starts: np.ndarray,
    cells: np.ndarray,
    ears: np.ndarray,
    walk_variance: np.ndarray,
    auditory: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill the `states` and `after` of `beliefs`, which are about θ = log λ.

    The belief handed on is the weighted mean over internal sounds `auditory + σ_A·noise`. `noise`
    (1 or rows, nodes) holds quadrature nodes for a likelihood, or one draw a row for a simulation.
    """
    (clouds, states, after), lanes = beliefs, np.empty((2, WIDTH))
    for first in range(0, ears.shape[2], WIDTH):
        mean, variance = broadcast(0.0), broadcast(1.0)
        for row in range(len(starts)):
            cell, visual = cells[row], clouds.visual[row]
            if starts[row]:
                mean, variance = broadcast(clouds.own[row]), broadcast(1.0)
            stiffness = 1.0 / (parameter(walk_variance, cell, 0, first) + variance)
            prior_precision = parameter(ears, cell, PRIOR_PRECISION, first)
            branch = branch_of(clouds, row, mean, stiffness, prior_precision)
            apart = solve(
                branch, broadcast(visual * visual), first_guess(branch, clouds.alone[row]), False
            )
            shift, variance = apart.shift, apart.variance
            if not np.isnan(auditory[row]):
                precision = parameter(ears, cell, PRECISION, first)
                branch = branch_of(clouds, row, mean, stiffness, precision)
                offset = parameter(ears, cell, PRIOR_ODDS, first) - apart.energy - log(apart.width)
                centre = parameter(ears, cell, SHRINK, first) * auditory[row] - visual
                known = apart
                for node in range(len(weights)):
                    draw = noise[min(row, len(noise) - 1), node]
                    gap = centre + parameter(ears, cell, NOISE, first) * draw
                    start = start_from(branch, known, gap * gap) if node else apart.shift
                    fused = solve(branch, gap * gap, start, True)
                    # Eqs. 124 and 125: the moments of the two branches' mixture.
                    common = common_cause(offset + fused.energy, fused.width)
                    apart_by = fused.shift - apart.shift
                    wider = fused.variance - apart.variance + (1.0 - common) * apart_by * apart_by
                    shift += weights[node] * common * apart_by
                    variance += weights[node] * common * wider
                    if node == 0:
                        known = fused
                _keep_rule(states, row, first, branch, offset, known)
            mean += shift
            if first == 0:
                store(lanes, 0, mean)
                store(lanes, WIDTH, variance)
                after[0, row], after[1, row] = lanes[0, 0], lanes[1, 0]


@inline
def _keep_rule(
    states: np.ndarray, row: int, first: int, branch: Branch, offset: Lanes, known: Solution
) -> None:
    store_at(states, row, _MEAN, first, branch.mean)
    store_at(states, row, _STIFFNESS, first, branch.stiffness)
    store_at(states, row, _OFFSET, first, offset)
    store_at(states, row, _SHIFT, first, known.shift)
    store_at(states, row, _DISTANCE, first, known.distance)
    store_at(states, row, _DRIFT, first, known.drift)
    store_at(states, row, _PULL, first, known.pull)
    store_at(states, row, _ODDS, first, offset + known.energy + log(known.width))


@implements(rule_at, Filtered)
def _rule_at(beliefs: Any, ears: np.ndarray, cell: int, row: int, first: int) -> Any:
    states = beliefs.states
    mean, stiffness = (
        parameter(states, row, _MEAN, first),
        parameter(states, row, _STIFFNESS, first),
    )
    branch = branch_of(
        beliefs.clouds, row, mean, stiffness, parameter(ears, cell, PRECISION, first)
    )
    known = Solution(
        parameter(states, row, _SHIFT, first),
        parameter(states, row, _DISTANCE, first),
        parameter(states, row, _DRIFT, first),
        parameter(states, row, _PULL, first),
        parameter(states, row, _ODDS, first),
        broadcast(1.0),
        broadcast(0.0),
    )
    return VariationalRule(branch, parameter(states, row, _OFFSET, first), known)

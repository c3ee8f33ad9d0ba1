"""The Bayesian learner's model, solved on a grid of θ, the dots' log precision.

At each point of the grid the light's reliability is known, so `rule` applies. With the source's
prior precision ρ and the squared distance D of the light from that prior's mean, the light has
the likelihood √c exp(−cD/2), where c = ρk and k is the pull. The pull and the odds of a common
cause are sums of these over the grid.

The state is one array: `FACTS` numbers, and then four of the grid's length. Those are the belief
once the dots' spread is seen (the *weights*), the posterior, and room for working.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.localisation.bayesian import Sounds
from dynobs.models.localisation.rule import (
    Assessment,
    KnownReliability,
    Scene,
    assessment,
    crossing,
    rough_crossing,
    rule_at,
)
from dynobs.models.loops import item
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import (
    Lanes,
    any_lane,
    broadcast,
    copysign,
    empty_lanes,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    total,
    value_of,
    where,
)
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import exp, log, logistic

# Floors, far below any mass that a cloud can revive, keep clear of slow subnormal numbers.
_NOTHING, _DEEPEST, _MOST_EXPONENT = 1e-250, 575.0, 200.0
# A point takes part in the decision above these masses. A wide gap favours the low precisions.
_FAINT_BELOW, _FAINT_ABOVE = 1e-25, 1e-12

FACTS = 6
_FIRST, _STOP, _RELIABILITY, _OFFSET, _PEAK, _TRUST = range(FACTS)


class Grid(NamedTuple):
    """The points are θ = lowest + spacing·k, for k below `size`."""

    lowest: float
    spacing: float
    size: int


class Filtering(NamedTuple):
    grid: Grid
    sounds: Sounds
    length: int  # of the state's part that is reported


class _Branch(NamedTuple):
    grid: Grid
    belief: Any  # a vector of the facts and the weights
    first: int  # the points that matter
    stop: int
    share: Lanes
    precision: Lanes  # ρ
    prior_odds: Lanes
    offset: Lanes  # from the branch's log evidence to the log-odds


@inline
def _usual_pull(branch: _Branch) -> Lanes:
    reliability = item(branch.belief, _RELIABILITY)
    return reliability / (branch.precision + reliability)


@inline
def _weigh(branch: _Branch, square: Lanes, parts: Any) -> tuple[Assessment, Lanes]:
    """The rule at a squared gap, and the sum of the points' `parts`, which may be None."""
    grid, rate, usual = branch.grid, 0.5 * branch.precision * square, _usual_pull(branch)
    reliability = branch.share * math.exp(grid.lowest + grid.spacing * branch.first)
    mass = linear = squared = 0.0 * usual
    ratio = math.exp(grid.spacing)
    for point in range(branch.first, branch.stop):
        pull = reliability / (branch.precision + reliability)
        fit = exp(maximum(-_MOST_EXPONENT, minimum(_MOST_EXPONENT, rate * (usual - pull))))
        part = item(branch.belief, FACTS + point) * sqrt(pull) * fit
        mass, linear, squared = mass + part, linear + part * pull, squared + part * pull * pull
        reliability *= ratio
        if parts is not None:
            store(parts, point * WIDTH, part)
    mean, evidence = linear / mass, log(mass * sqrt(branch.precision)) - rate * usual
    fall, odds = -0.5 * branch.precision, branch.prior_odds + (branch.offset + evidence)
    return Assessment(mean, odds, fall * (squared / mass - mean * mean), fall * mean), mass


@inline
def _drift(
    grid: Grid, kappa: Lanes, last: np.ndarray, steps: np.ndarray, prior: np.ndarray
) -> None:
    """Fill `prior` with the last belief after a step of the random walk, up to a factor."""
    chance, factor, reach = broadcast(1.0), exp(-0.5 * grid.spacing**2 * kappa), 0
    squared = factor * factor
    while reach < grid.size and any_lane(chance > 0.0):
        store(steps, reach * WIDTH, chance)
        chance = where(chance * factor > _NOTHING, chance * factor, 0.0)
        factor, reach = maximum(factor * squared, _NOTHING), reach + 1
    for point in range(grid.size):
        found = broadcast(_NOTHING)
        for other in range(max(0, point - reach + 1), min(grid.size, point + reach)):
            found += load(steps, abs(point - other) * WIDTH) * load(last, other * WIDTH)
        store(prior, point * WIDTH, found)


@inline
def _see_spread(grid: Grid, state: np.ndarray, own: float, half: float, share: float) -> None:
    """Weigh the prior by the likelihood of a spread whose own θ is given, and note the facts."""
    top, ratio, misfit = broadcast(-1e300), math.exp(grid.spacing), math.exp(grid.lowest - own)
    for point in range(grid.size):
        at, apart = (FACTS + point) * WIDTH, grid.lowest + grid.spacing * point - own
        log_weight = log(load(state, at)) + half * (apart - misfit)
        store(state, at, log_weight)
        top, misfit = maximum(top, log_weight), misfit * ratio
    mass, mean, precision = broadcast(0.0), broadcast(0.0), math.exp(grid.lowest)
    for point in range(grid.size):
        weight = exp(maximum(load(state, (FACTS + point) * WIDTH) - top, -_DEEPEST))
        store(state, (FACTS + point) * WIDTH, weight)
        mass, mean, precision = mass + weight, mean + weight * precision, precision * ratio
    first, stop, per_mass = grid.size, 0, 1.0 / mass
    for point in range(grid.size):
        weight = load(state, (FACTS + point) * WIDTH) * per_mass
        store(state, (FACTS + point) * WIDTH, weight)
        first = min(first, point) if any_lane(weight > _FAINT_BELOW) else first
        stop = point + 1 if any_lane(weight > _FAINT_ABOVE) else stop
    store(state, _FIRST * WIDTH, broadcast(first))
    store(state, _STOP * WIDTH, broadcast(stop))
    store(state, _RELIABILITY * WIDTH, share * mean * per_mass)


@inline
def _add(belief: np.ndarray, kept: float, parts: np.ndarray, gain: Lanes) -> None:
    for at in range(0, belief.size, WIDTH):
        store(belief, at, maximum(kept * load(belief, at) + gain * load(parts, at), _NOTHING))


def no_belief(constants: Filtering, kappa: Lanes) -> tuple[np.ndarray, bool]:
    state = empty_lanes(FACTS + 4 * constants.grid.size, kappa)
    state[:] = 1.0
    return state, False


def update(
    last: tuple[np.ndarray, bool],
    constants: Filtering,
    kappa: Lanes,
    visual_sd: float,
    n_dots: float,
    noise: float,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
) -> tuple[tuple[np.ndarray, bool], np.ndarray]:
    """As `bayesian.update`."""
    (state, has_seen), (grid, sounds, length), size = last, constants, constants.grid.size
    weights, posterior = state[FACTS : FACTS + size], state[FACTS + size : FACTS + 2 * size]
    apart, fused = state[FACTS + 2 * size : FACTS + 3 * size], state[FACTS + 3 * size :]
    unseen, own, zero = math.isnan(visual_sd), -2 * math.log(visual_sd), 0.0 * kappa
    if has_seen:
        _drift(grid, kappa, posterior, fused, weights)
    for point in range(0 if has_seen or unseen else size):
        distance = grid.lowest + grid.spacing * point - own
        store(weights, point * WIDTH, exp(-0.5 * distance**2 / (1.0 + 1.0 / kappa)))
    if unseen:
        _see_spread(grid, state, 0.0, 0.0, 1.0)
        _add(posterior, 0.0, weights, broadcast(1.0))
        return last, state[:length]
    share, seen, belief = n_dots / (n_dots + 1), light - prior_mean, (state, WIDTH)
    _see_spread(grid, state, own, (n_dots - 1) / 2, share)
    branch = _Branch(grid, belief, 0, size, share, prior_precision, zero, zero)
    alone, apart_mass = _weigh(branch, seen * seen, apart)
    store(state, _OFFSET * WIDTH, -alone.odds)
    store(state, _TRUST * WIDTH, alone.pull)
    branch = _Branch(grid, belief, 0, size, share, precision, zero, -alone.odds)
    centre, separate, kept = shrink * (sound - prior_mean) - seen, broadcast(1.0), 0.0
    for node in range(0 if math.isnan(noise) else len(sounds.nodes)):
        gap = centre + gap_sd * (noise + sounds.nodes[node])
        at, mass = _weigh(branch, gap * gap, fused)
        common = sounds.weights[node] * logistic(maximum(prior_odds + at.odds, -_MOST_EXPONENT))
        _add(posterior, kept, fused, common / mass)
        separate, kept = separate - common, 1.0
        if node == 0:
            store(state, _PEAK * WIDTH, at.odds + 0.5 * precision * _usual_pull(branch) * gap * gap)
    _add(posterior, kept, apart, maximum(separate, 0.0) / apart_mass)
    return (state, True), state[:length]


@implements(rule_at, Grid)
def _rule_at(kind: Any, belief: Any, scene: Scene) -> Any:
    first = int(total(value_of(item(belief, _FIRST)))) // WIDTH
    stop = int(total(value_of(item(belief, _STOP)))) // WIDTH
    odds, offset = scene.prior_odds, item(belief, _OFFSET)
    rule = _Branch(kind, belief, first, stop, scene.share, scene.precision, odds, offset)
    return rule, item(belief, _TRUST)


@implements(assessment, _Branch)
def _assessment(rule: Any, square: Lanes) -> Any:
    return _weigh(rule, square, None)[0]


class _Crossing(NamedTuple):
    rule: _Branch
    target: Lanes
    boost: float


@implements(newton_step, _Crossing)
def _crossing_step(problem: Any, gap: Lanes, count: int) -> Step:
    """Newton's step for u (1 − kπ) = target."""
    at = assessment(problem.rule, gap * gap)
    common, twice = logistic(at.odds + problem.boost), 2.0 * gap * gap
    kept = 1.0 - at.pull * common
    excess = gap * kept - problem.target
    turning = at.pull_slope + at.pull * at.odds_slope * (1.0 - common)
    step = excess / (kept - twice * common * turning)
    return Step(excess, step, abs(step) * (1.0 - twice * at.odds_slope * common) > 1e-4 * gap, None)


@implements(crossing, _Branch)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """The search starts from the answer for a known reliability."""
    usual, low, grid = _usual_pull(rule), abs(target), rule.grid
    peak = rule.prior_odds + item(rule.belief, _PEAK)
    nearly = KnownReliability(usual, 1.0 / (1.0 - usual), rule.precision * usual, peak)
    high = low * (1.0 + math.exp(grid.lowest + grid.spacing * (grid.size - 1)) / rule.precision)
    start = minimum(rough_crossing(nearly, low, boost), high)
    gap, step = find_root(_Crossing(rule, low, boost), start, low, high)
    return copysign(gap - step.size, target)

"""Where the averaged visual estimate passes a border, as the gap u varies (see `rule`).

With d the segregated estimate, it is d + π(u) f(u), where f = (1 − k) u − d. A distant sound has no
pull, so on each side of d it swings out to a peak and comes back. The lower side is worked as the
mirror image of the upper, on which log(π f) is concave for a known reliability.
"""

from typing import Any, NamedTuple

from dynobs.models.localisation.rule import CERTAIN, assessment
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, broadcast, maximum, minimum, sqrt, value_of, where
from dynobs.numerics.roots import Step, find_root, newton_step
from dynobs.numerics.special import log, log_add, logistic

_TINY = 1e-100
_EDGE = 38.0  # SDs of the gap, beyond which no float holds the probability


class _Swing(NamedTuple):
    rule: Any
    alone: Lanes  # d
    height: Lanes  # of the border above d
    direction: float  # 0 to find the peak, 1 for the crossing below it, −1 for the one above
    wanted: Any  # the lanes that have such a point
    edge: Lanes
    sd: Lanes


@implements(newton_step, _Swing)
def _swing_step(problem: Any, gap: Lanes, count: int) -> Step:
    """It also finds log(π f/height). At the peak, f′ = f·rate·u·(1 − π)."""
    at, direction = assessment(problem.rule, gap * gap), problem.direction
    swing, rate = (1.0 - at.pull) * gap - problem.alone, maximum(-2.0 * at.odds_slope, _TINY)
    rise, above = maximum(1.0 - at.pull - 2.0 * gap * gap * at.pull_slope, _TINY), swing > _TINY
    positive, log_common = maximum(swing, _TINY), -log_add(broadcast(0.0), -at.odds)
    level = where(above, log_common + log(positive / problem.height), -CERTAIN)
    if direction:
        slope = direction * (rise / positive - logistic(-at.odds) * rate * gap)
        excess, jump = direction * level, (swing - problem.height) / rise
    else:
        slope = rise / positive + 1.0 / gap + logistic(at.odds) * rate * gap
        excess = log(maximum(positive * rate * gap / rise, _TINY)) + (log_common - at.odds)
        excess, jump = where(above, excess, -1.0), swing / rise - 1.0 / sqrt(rate)
    step = where(above, excess / value_of(maximum(slope, _TINY)), jump)
    step = minimum(gap + problem.edge, maximum(gap - problem.edge, step))
    large = abs(step) * maximum(slope, 1.0 / problem.sd) > 1e-6
    return Step(excess, step, problem.wanted & large & (abs(step) > 1e-13 * abs(gap)), level)


@inline
def visual_crossing(
    rule: Any, alone: Lanes, border: Lanes, piece: int, mean: Lanes, sd: Lanes
) -> Lanes:
    """The gap below the lower peak (piece 0), between the peaks (1), or above the upper (2)."""
    side = where(border < alone, -1.0, 1.0) if piece == 1 else broadcast(piece - 1.0)
    height, edge = maximum(side * (border - alone), _TINY), value_of(abs(mean) + _EDGE * sd)
    at = assessment(rule, broadcast(0.0))
    width = value_of(1.0 / sqrt(maximum(-2.0 * at.odds_slope, _TINY)))
    start = value_of(width * sqrt(1.0 + 2.0 * maximum(at.odds, 0.0)))
    found, low, high, wanted, direction = start, broadcast(0.0), 2.0 * edge, edge > 0.0, 0.0
    for _ in range(2):  # the peak and then the crossing, so that the search is compiled once
        problem = _Swing(rule, side * alone, height, direction, wanted, edge, sd)
        gap, step = find_root(problem, minimum(start, edge), low, high)
        # The variational rule can jump. A search that is still going has closed in on that jump.
        found = where(wanted, where(step.going, gap, gap - step.size), found)
        if direction == 0.0:
            peak, wanted = value_of(found), step.found > 0.0
            fused = value_of((height + side * alone) / (1.0 - at.pull))
            inner = maximum(-edge, minimum(peak - 0.1 * width, fused))
            found, direction, start = peak, -1.0, peak + 2.0 * width
            low, high = peak, high
            if piece == 1:
                direction, start, low, high = 1.0, inner, -high, peak
    unreached = (border < alone) if piece == 2 else ~(border < alone)
    return side * (found if piece == 1 else where(unreached, edge, found))

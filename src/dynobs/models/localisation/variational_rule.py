"""The variational observer's inference rule on one row: its odds, and its crossings."""

from typing import Any, NamedTuple

from dynobs.models.localisation.rule import (
    MOST_STEPS,
    KnownReliability,
    assess,
    bracketed,
    crossing,
    rough_crossing,
)
from dynobs.models.localisation.variational import (
    FAR,
    Branch,
    Solution,
    ceiling_of,
    common_cause,
    energy_at,
    point_at,
    slope_at,
    solve,
    start_from,
)
from dynobs.numerics.compiling import implements
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, copysign, maximum, minimum, where
from dynobs.numerics.special import log


class VariationalRule(NamedTuple):
    branch: Branch
    offset: Lanes
    known: Solution  # a start for searches, with the log-odds as its energy


@implements(assess, VariationalRule)
def _assess(rule: Any, gap: Lanes) -> Any:
    fused = solve(rule.branch, gap * gap, start_from(rule.branch, rule.known, gap * gap), False)
    return fused.pull, rule.offset + fused.energy + log(fused.width)


@implements(crossing, VariationalRule)
def _crossing(rule: Any, target: Lanes, boost: float) -> Lanes:
    """D is explicit in x, so one bracketed search over x solves D (1 − kπ)² = target²."""
    branch, known = rule.branch, rule.known
    curvature = branch.precision * known.pull
    peak = known.energy + 0.5 * curvature * known.distance
    nearly = KnownReliability(known.pull, 1.0 / (1.0 - known.pull), curvature, peak)
    gap = rough_crossing(nearly, abs(target), boost)
    shift = start_from(branch, known, gap * gap)
    low, high = broadcast(-FAR), ceiling_of(branch)
    for _ in range(MOST_STEPS):
        point = point_at(branch, shift)
        per_cost = 1.0 / point.cost
        distance = point.room * per_cost
        distance_slope = slope_at(point, distance) * per_cost
        energy, odds_slope = energy_at(branch, point, distance)
        odds_slope -= 0.5 * branch.precision * point.pull * distance_slope
        common = common_cause(rule.offset + energy + boost, point.width)
        taken = point.pull * common
        kept = 1.0 - taken
        turning = (1.0 - common) * odds_slope
        kept_slope = -taken * ((1.0 - point.pull) * (1.0 + point.creep) + turning)
        half_bend = taken * turning * (common - 0.5) * odds_slope  # the logistic's, by far the most
        # Halley's step for D·kept² − target².
        excess = distance * kept * kept - target * target
        swing = distance * kept_slope
        fall = maximum(
            -kept * (distance_slope * kept + swing + swing), 1e-3 * per_cost * kept * kept
        )
        bend = (
            swing + 2.0 * kept * distance_slope
        ) * kept_slope + 2.0 * distance * kept * half_bend
        step = excess * fall / maximum(fall * fall - excess * bend, 0.25 * fall * fall)
        step = maximum(-2.0, minimum(2.0, step))
        reach = abs(step) * (1.0 + abs(odds_slope))
        going = (reach > 0.5) | (reach * reach * taken > 3e-6 * kept)
        if not any_lane(going):
            break
        low, high = where(excess > 0.0, shift, low), where(excess > 0.0, high, shift)
        shift = where(going, bracketed(shift + step, low, high), shift)
    return copysign(target / (kept + (kept_slope + half_bend * step) * step), target)

"""The bracketed root search, on lanes.

A problem is a NamedTuple whose class `implements` `newton_step`.
"""

from typing import Any, NamedTuple

from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, any_lane, has_tangents, minimum, value_of, where

MOST_STEPS = 100  # bisection alone needs about 50


class Step(NamedTuple):
    """What a problem says of a point x. The root is near x − `size`."""

    excess: Lanes  # below 0 if x is below the root
    size: Lanes
    going: Any  # the lanes in which this step is too large to be the last
    found: Any  # whatever else the caller wants of this point


def newton_step(problem: Any, x: Lanes, count: int) -> Any:
    """The `Step` at x, by Newton's or Halley's method. `count` steps came before it."""


@inline
def bracketed(proposal: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """The proposal, or the bracket's middle where that would leave the bracket."""
    return where(minimum(proposal - low, high - proposal) > 0.0, proposal, 0.5 * (low + high))


@inline
def find_root(problem: Any, start: Lanes, low: Lanes, high: Lanes) -> tuple[Lanes, Step]:
    """The last point x and its step, so that the root is x − step.size.

    A lane stops when it has converged, so its result does not depend on its neighbours. The
    search carries no tangents. One more step, at the root, then has the root's exact ones by the
    implicit function theorem.
    """
    x, low, high = value_of(start), value_of(low), value_of(high)
    for count in range(MOST_STEPS):
        step = newton_step(problem, x, count)
        if not any_lane(step.going):
            break
        below = step.excess < 0.0
        low, high = where(below, x, low), where(below, high, x)
        x = where(step.going, bracketed(x - value_of(step.size), low, high), x)
    if has_tangents(step.size):
        x = where(step.going, x, x - value_of(step.size))
        step = newton_step(problem, x, MOST_STEPS)
    return x, step

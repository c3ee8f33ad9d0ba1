"""The Bayesian learner's variational inference (Beierholm et al. 2020, Appendix 2).

Both causal branches are one problem: the source has a normal prior of precision ρ whose mean is
a distance √D from the light. With a common cause that prior is the posterior given the sound,
so D is the squared gap; with two causes it is the spatial prior, so D = V².

Let x = μ_θ − μ_θ,t−1, c = n/(n + 1) and Q = (n − 1) s². Eqs. 48 and 56 make all explicit in x:

    w = (n + 1)/2 − κ′x,    τ_θ = κ′ + w,    ε = 1/(2 τ_θ),
    E = E[λ] = exp(μ_θ + ε),    k = cE/(ρ + cE)

and leave one equation, linear in D:

    2 w exp(ε) − EQ − 1 − E/(ρ + E) = D ρ k (1 − k).

The free energy of eqs. 107 and 119 is then, up to terms that the branches share,

    F = [n x − ε − EQ − Dρk − κ′(x² + 2ε)]/2 + log √(ερ/(ρ + E)).

Its first term is the *energy* and the square root the *width*. Odds need no logarithm of that.
"""

from typing import NamedTuple

import numpy as np

from dynobs.models.localisation.rule import (
    MOST_STEPS,
    bracketed,
)
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, maximum, minimum, sqrt, where
from dynobs.numerics.special import exp, exp_of_small

FAR = 1e3  # beyond any change of log precision


class Clouds(NamedTuple):
    visual: np.ndarray
    n_dots: np.ndarray
    scatter: np.ndarray  # Q
    own: np.ndarray  # −log s², where a session's belief starts
    alone: np.ndarray  # about where μ_θ would be if the dots alone spoke


class Branch(NamedTuple):
    mean: Lanes  # μ_θ,t−1
    stiffness: Lanes  # κ′
    precision: Lanes  # ρ
    n_dots: float
    scatter: float  # Q


class Point(NamedTuple):
    """The equation at one x: it reads `room` = D·`cost`."""

    shift: Lanes  # x
    half_variance: Lanes  # ε
    creep: Lanes  # dε/dx
    misfit: Lanes  # EQ
    trust: Lanes  # E/(ρ + E)
    width: Lanes
    pull: Lanes
    room: Lanes
    room_slope: Lanes
    cost: Lanes


class Solution(NamedTuple):
    shift: Lanes
    distance: Lanes
    drift: Lanes  # dx/dD
    pull: Lanes
    energy: Lanes
    width: Lanes
    variance: Lanes  # 1/τ_θ


@inline
def point_at(branch: Branch, shift: Lanes) -> Point:
    stiffness, precision, n = branch.stiffness, branch.precision, branch.n_dots
    weight = 0.5 * (n + 1) - stiffness * shift
    half_variance = 0.5 / (stiffness + weight)
    creep = 2.0 * stiffness * half_variance * half_variance
    inflation, expected = (
        2.0 * exp_of_small(half_variance),
        exp(branch.mean + shift + half_variance),
    )
    cloud = expected * (n / (n + 1))
    per_source, per_cloud = 1.0 / (precision + expected), 1.0 / (precision + cloud)
    trust, pull = expected * per_source, cloud * per_cloud
    misfit = expected * branch.scatter
    room = weight * inflation - misfit - 1.0 - trust
    growth = (1.0 + creep) * (misfit + trust - trust * trust)
    slope = inflation * (weight * creep - stiffness) - growth
    cost, width = (
        precision * precision * pull * per_cloud,
        sqrt(half_variance * precision * per_source),
    )
    return Point(shift, half_variance, creep, misfit, trust, width, pull, room, slope, cost)


@inline
def slope_at(point: Point, distance: Lanes) -> Lanes:
    """d(room − D·cost)/dx."""
    return point.room_slope - distance * point.cost * (1.0 + point.creep) * (1.0 - 2.0 * point.pull)


@inline
def energy_at(branch: Branch, point: Point, distance: Lanes) -> tuple[Lanes, Lanes]:
    """The energy, and ∂F/∂x."""
    shift, half, creep, stiffness = point.shift, point.half_variance, point.creep, branch.stiffness
    value = shift * (branch.n_dots - stiffness * shift) - half * (1.0 + 2.0 * stiffness)
    value -= point.misfit + distance * branch.precision * point.pull
    slope = branch.n_dots - creep + 2.0 * stiffness * (half - shift - creep)
    slope -= (1.0 + creep) * (point.misfit + distance * point.cost + point.trust)
    return 0.5 * value, 0.5 * slope


@inline
def common_cause(odds: Lanes, width: Lanes) -> Lanes:
    """The probability for the log-odds `odds + log(width)`."""
    return width / (width + exp(-odds))


@inline
def ceiling_of(branch: Branch) -> Lanes:
    """The x at which w is 0. Every solution lies below."""
    return 0.5 * (branch.n_dots + 1) / branch.stiffness


@inline
def start_from(branch: Branch, known: Solution, distance: Lanes) -> Lanes:
    move = (distance - known.distance) * known.drift
    return minimum(known.shift + move / (1.0 + 0.5 * abs(move)), ceiling_of(branch))


@inline
def solve(branch: Branch, distance: Lanes, shift: Lanes, rough: bool) -> Solution:
    """The branch's fixed point, by bracketed steps from `shift`.

    A `rough` one, good to about 1e-5, serves for a node of the mean over the sound.
    """
    low, high = broadcast(-FAR), ceiling_of(branch)
    for count in range(MOST_STEPS):
        point = point_at(branch, shift)
        excess = point.room - distance * point.cost
        fall = maximum(-slope_at(point, distance), 1e-3)
        # Most of the curvature is the misfit's, which gives Halley's correction almost free.
        damped = maximum(fall * fall + 0.5 * excess * point.misfit, 0.25 * fall * fall)
        step = maximum(-2.0, minimum(2.0, excess * fall / damped))
        going = abs(step) > (1e-2 if rough else 3e-4 if count else 1e-6)
        if not any_lane(going):
            break
        low, high = where(excess > 0.0, shift, low), where(excess > 0.0, high, shift)
        shift = where(going, bracketed(shift + step, low, high), shift)
    # The last step is small enough to take by Taylor's series.
    energy, energy_slope = energy_at(branch, point, distance)
    energy_slope -= 0.25 * fall * step
    pull = point.pull * (1.0 + (1.0 - point.pull) * (1.0 + point.creep) * step)
    variance = 2.0 * (point.half_variance + point.creep * step)
    drift, energy = -point.cost / fall, energy + energy_slope * step
    return Solution(shift + step, distance, drift, pull, energy, point.width, variance)


@inline
def branch_of(clouds: Clouds, row: int, mean: Lanes, stiffness: Lanes, precision: Lanes) -> Branch:
    return Branch(mean, stiffness, precision, clouds.n_dots[row], clouds.scatter[row])


@inline
def first_guess(branch: Branch, alone: float) -> Lanes:
    """x if the dots alone spoke, shrunk towards the prior."""
    ceiling = ceiling_of(branch)
    shift = (alone - branch.mean) * (ceiling / (1.0 + ceiling))
    return minimum(shift * (1.0 - 0.5 * shift / (ceiling * (1.0 + ceiling) + abs(shift))), ceiling)

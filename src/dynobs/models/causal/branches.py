"""Selection, matching and unity reports: each causal branch's share of the estimate's density.

A branch's estimate s is normal. So is a second, independent variable y (the measurements'
difference for the fused estimate, the other cue's measurement for the segregated one), and

    log-odds = peak + growth·s²/2 − bend·(y − tilt·s)²/2.

The chance that the branch is taken at s is a mean over y: two normal tails for a threshold on the
odds, and a short sum for matching.
"""

import math
from typing import Any, NamedTuple

from dynobs.models.causal.panels import density, extent, outline
from dynobs.models.causal.senses import REACH, STEEPEST, Senses, apart_mean, fused_mean
from dynobs.numerics.compiling import implements, inline
from dynobs.numerics.lanes import Lanes, load, maximum, sqrt, store, where
from dynobs.numerics.special import ROOT_TWO_PI, exp, normal_tail


class Branch(NamedTuple):
    fused: bool
    matching: bool


class _Shape(NamedTuple):
    """With y as a z-score: log-odds = peak + growth·s²/2 − (root·(z − (tilt·s − ȳ)/y_sd))²/2."""

    branch: Branch
    senses: Senses
    sd: float
    y_sd: float
    peak: float
    growth: float
    root: float
    tilt: float
    spacing: float  # of the sum over z
    feature: float
    kink: float  # beyond it the odds can be better than even


@implements(outline, Branch)
def _outline(source: Any, senses: Any, furthest: float) -> Any:
    own, other, prior = senses.own, senses.other, senses.prior
    known, seen, every = own + prior, other + prior, own + other + prior
    peak = senses.odds + 0.5 * math.log(known * seen / (prior * every))
    if source.fused:
        sd, y_sd = senses.fused_sd, math.sqrt(1 / own + 1 / other)
        growth, bend = every * prior / (every + prior), (1 / known + 1 / seen) / y_sd**4
        tilt = every * prior * (other - own) / ((every + prior) * own * other)
    else:
        sd, y_sd = senses.apart_sd, 1 / math.sqrt(other)
        growth, bend = known * prior / own, other * other * own / (every * seen)
        tilt = known * seen / (own * other)
    root = math.sqrt(bend) * y_sd
    steepness = math.hypot(1, sd * (abs(tilt) / y_sd + math.sqrt(growth) / root))
    highest = min(max(peak, 0.0), 50.0) + 0.5 * growth * (furthest**2 + 4 * sd**2)
    spacing = max(0.05, 1 / math.hypot(1.3, root * math.sqrt(2 * highest + 3) / 2))
    kink = 0.0 if source.matching else math.sqrt(2 * max(-peak, 0.0) / growth)
    feature = sd / min(steepness, STEEPEST)
    return _Shape(source, senses, sd, y_sd, peak, growth, root, tilt, spacing, feature, kink)


@inline
def _mean(shape: Any, own: float, other: float) -> float:
    senses = shape.senses
    return fused_mean(senses, own, other) if shape.branch.fused else apart_mean(senses, own)


@implements(extent, _Shape)
def _extent(shape: Any, own: float, other: float) -> Any:
    mean = _mean(shape, own, other)
    return mean - REACH * shape.sd, mean + REACH * shape.sd


@implements(density, _Shape)
def _density(shape: Any, places: Lanes, own: float, other: float, scratch: Any, memo: Any) -> Lanes:
    y_mean = own - other if shape.branch.fused else other
    if memo[0] != y_mean:
        memo[0] = y_mean
        best = shape.peak + 0.5 * shape.growth * places * places
        centre = (shape.tilt * places - y_mean) * (1 / shape.y_sd)
        if shape.branch.matching:
            common = _matched(best, centre, shape.root, shape.spacing)
        else:
            common = _selected(sqrt(2.0 * maximum(best, 0.0)) * (1 / shape.root), abs(centre))
        taken = common if shape.branch.fused else maximum(1.0 - common, 0.0)
        store(scratch, 0, taken * (1 / (shape.sd * ROOT_TWO_PI)))
    z = (places - _mean(shape, own, other)) * (1 / shape.sd)
    return load(scratch, 0) * exp(-0.5 * z * z)


@inline
def _selected(radius: Lanes, centre: Lanes) -> Lanes:
    """P(|Z − centre| < radius)."""
    near = normal_tail(centre - radius)
    return where(centre > radius, near, 1.0 - near) - normal_tail(centre + radius)


@inline
def _matched(best: Lanes, centre: Lanes, root: float, spacing: float) -> Lanes:
    """The mean of logistic(best − (root·(Z − centre))²/2), by the trapezoid rule.

    On an even grid, the exponential of a quadratic follows from two multiplications a node.
    """
    bend = root * root
    middle = exp(0.5 * bend * centre * centre - best)
    curve, fade = math.exp(bend * spacing**2), math.exp(-(spacing**2))
    up = exp(bend * spacing * (0.5 * spacing - centre))
    down, above, below = curve / up, middle, middle
    mean, weight, ratio, mass = 1.0 / (1.0 + middle), 1.0, math.sqrt(fade), 1.0
    for _ in range(int(REACH / spacing)):
        above, below, weight = above * up, below * down, weight * ratio
        up, down, ratio = up * curve, down * curve, ratio * fade
        mean += weight / (1.0 + above) + weight / (1.0 + below)
        mass += 2 * weight
    return mean * (1 / mass)

"""The decision rule: from a belief to the threshold on the measurement.

A belief is an array (rows, components, padded sets) of weights that sum to 1 over the
components, each of which is a known distribution of the stimulus. The threshold is the
measurement at which the two sides are equally probable.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import parameter
from dynobs.numerics.compiling import inline, kernel
from dynobs.numerics.lanes import Lanes, any_lane, broadcast, load, maximum, minimum, store, where
from dynobs.numerics.special import exp, log

_NEVER = 1e-200  # stands for a probability of 0, so that every threshold is finite
_FAR = 1e300
_CLOSE = 3e-4  # Halley's method cubes this last change in the log odds
_MOST_STEPS = 80


@dataclass(frozen=True, eq=False)
class Levels:
    """Discrete stimuli. `sides` (components, levels) is P(level, positive) − P(level, negative)."""

    levels: np.ndarray
    sides: np.ndarray

    @property
    def p_positive(self) -> np.ndarray:
        """Each component's probability of the positive side."""
        return (1 + self.sides.sum(axis=1)) / 2

    def thresholds(self, belief: np.ndarray, cells: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Thresholds (rows, sets) of an observer who assumes the noise `sigma` (cells, 1, sets)."""
        return _level_thresholds(belief, self.by_side(), cells, sigma)

    def by_side(self) -> "Sides":
        """A level of 0 stands on each side that it can favour."""
        zero = self.levels == 0
        down = (self.levels < 0) | (zero & (self.sides < 0).any(axis=0))
        up = (self.levels > 0) | (zero & (self.sides > 0).any(axis=0))
        return Sides(
            np.r_[self.levels[down], self.levels[up]],
            np.vstack([-self.sides[:, down].T, self.sides[:, up].T]).copy(),
            int(down.sum()),
            float(np.abs(self.levels[~zero]).min()),
        )


class Sides(NamedTuple):
    """Levels as kernels take them: the first `n_down` speak for the negative side."""

    levels: np.ndarray
    weights: np.ndarray  # (levels, components)
    n_down: int
    gap: float  # the two sides' mean levels differ by at least this


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Two normal categories at ±`mean` with SD `sd`, both given for each row."""

    mean: np.ndarray
    sd: np.ndarray
    p_positive: np.ndarray

    def thresholds(self, belief: np.ndarray, cells: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """c = −(sd² + σ²)·logit(p)/(2·mean) (Norton et al. 2019)."""
        return _gaussian_thresholds(belief, self.p_positive, self.mean, self.sd, cells, sigma)


@inline
def mix_levels(belief: np.ndarray, first: int, sides: Sides, prior: np.ndarray) -> None:
    """Fill `prior` (levels, WIDTH) from the sets of `belief` (components, sets) from `first` on."""
    for k in range(len(prior)):
        mass = broadcast(0.0)
        for component in range(len(belief)):
            mass += sides.weights[k, component] * load(belief, component * belief.shape[1] + first)
        store(prior, k * WIDTH, maximum(mass, _NEVER))


@inline
def _one_side(
    y: Lanes, precision: Lanes, levels: np.ndarray, prior: np.ndarray, start: int, stop: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A side's posterior mass, as mass·exp(top·precision), and the mean and variance within it."""
    top = broadcast(-_FAR)
    for k in range(start, stop):
        top = maximum(top, y * levels[k] - 0.5 * levels[k] * levels[k])
    mass = first = second = broadcast(0.0)
    for k in range(start, stop):
        level = levels[k]
        part = load(prior, k * WIDTH) * exp((y * level - 0.5 * level * level - top) * precision)
        mass, first, second = mass + part, first + part * level, second + part * (level * level)
    per_mass = 1.0 / mass
    mean = first * per_mass
    return mass, top, mean, second * per_mass - mean * mean


@inline
def log_odds(
    y: Lanes, precision: Lanes, sides: Sides, prior: np.ndarray
) -> tuple[Lanes, Lanes, Lanes]:
    """The log odds of the positive side after measuring y, and two derivatives by y·precision."""
    down = _one_side(y, precision, sides.levels, prior, 0, sides.n_down)
    up = _one_side(y, precision, sides.levels, prior, sides.n_down, len(prior))
    odds = log(up[0] / down[0]) + (up[1] - down[1]) * precision
    return odds, maximum(up[2] - down[2], sides.gap), up[3] - down[3]


@inline
def find_threshold(guess: Lanes, variance: Lanes, sides: Sides, prior: np.ndarray) -> Lanes:
    """The root of `log_odds`, which rises: Halley's method, within a bracket."""
    lower, upper, precision = broadcast(-_FAR), broadcast(_FAR), 1.0 / variance
    tolerance = variance * (_CLOSE / (sides.levels[-1] - sides.levels[0]))
    for _ in range(_MOST_STEPS):
        odds, slope, bend = log_odds(guess, precision, sides, prior)
        lower, upper = where(odds < 0.0, guess, lower), where(odds < 0.0, upper, guess)
        square = slope * slope
        divisor = minimum(2.0 * square, maximum(0.5 * square, square - 0.5 * odds * bend))
        step = variance * odds * slope / divisor
        far = abs(step) > tolerance
        guess = guess - step
        if not any_lane(far):
            break
        guess = where(far & ((guess <= lower) | (guess >= upper)), 0.5 * (lower + upper), guess)
    return guess


@kernel
def _level_thresholds(
    belief: np.ndarray, sides: Sides, cells: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    n_sets = belief.shape[2]
    result, prior = np.empty((len(belief), n_sets)), np.empty((len(sides.levels), WIDTH))
    for first in range(0, n_sets, WIDTH):
        # The threshold is nearly σ² times a number that changes slowly, which makes a good guess.
        scaled = broadcast(0.0)
        for row in range(len(belief)):
            noise = parameter(sigma, cells[row], 0, first)
            mix_levels(belief[row], first, sides, prior)
            threshold = find_threshold(scaled * noise * noise, noise * noise, sides, prior)
            store(result, row * n_sets + first, threshold)
            scaled = threshold / (noise * noise)
    return result


@kernel
def _gaussian_thresholds(
    belief: np.ndarray,
    p_positive: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    cells: np.ndarray,
    sigma: np.ndarray,
) -> np.ndarray:
    n_sets = belief.shape[2]
    result = np.empty((len(belief), n_sets))
    for row in range(len(belief)):
        for first in range(0, n_sets, WIDTH):
            up = down = broadcast(_NEVER)
            for component in range(len(p_positive)):
                weight = parameter(belief, row, component, first)
                up += p_positive[component] * weight
                down += (1.0 - p_positive[component]) * weight
            noise = parameter(sigma, cells[row], 0, first)
            gain = (sd[row] * sd[row] + noise * noise) * (0.5 / mean[row])
            store(result, row * n_sets + first, gain * log(down / up))
    return result

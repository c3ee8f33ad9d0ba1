"""Coordinates in which a parameter's limits are ordinary, reachable points.

A value (or the logarithm of a scale) is `middle + half·sin(angle)`. A maximum on a limit is then
a smooth peak at ±π/2, so the search needs no constraints, and intervals stay within the limits.
"""

from dataclasses import dataclass

import numpy as np

from dynobs.parameters import Space


@dataclass(frozen=True, eq=False)
class Angles:
    lower: np.ndarray
    upper: np.ndarray
    logarithmic: np.ndarray

    @classmethod
    def of(cls, space: Space) -> "Angles":
        return cls(space.lower, space.upper, np.array([each.is_scale for each in space.free], bool))

    def linear(self, values: np.ndarray) -> np.ndarray:
        """The values, with logarithms for scales."""
        return np.log(values, where=self.logarithmic, out=np.array(values, float))

    @property
    def half(self) -> np.ndarray:
        return (self.linear(self.upper) - self.linear(self.lower)) / 2

    def angles(self, values: np.ndarray) -> np.ndarray:
        return np.arcsin(
            np.clip((self.linear(values) - self.linear(self.lower)) / self.half - 1, -1, 1)
        )

    def values(self, angles: np.ndarray) -> np.ndarray:
        linear = self.linear(self.lower) + self.half * (1 + np.sin(angles))
        return np.clip(np.exp(linear, where=self.logarithmic, out=linear), self.lower, self.upper)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """d value / d angle."""
        return self.half * np.cos(self.angles(values)) * np.where(self.logarithmic, values, 1)

    def interval(self, values: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The ends (2, parameters) of angle ± reach."""
        ends = self.angles(values) + np.array([[-1], [1]]) * reach
        return self.values(np.clip(ends, -np.pi / 2, np.pi / 2))

"""The exact Bayesian learner: the variational one's model, with a belief of any shape."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.localisation.bayesian import KAPPA, BayesianLearner, sound_nodes
from dynobs.models.localisation.grid_filter import DEEPEST, Grid, Gridded, run_filter
from dynobs.models.localisation.learning_observer import LearningObserver
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Theta

MOST_VALUES = 20_000_000  # of rows times points; each takes 128 bytes on each thread

_TAIL = 18.0  # the grid ends where the most extreme cloud's log-likelihood has fallen this far
_LEAST_STEP = 0.9  # the random walk's SD, in spacings
_MOST_KAPPA = 1000.0  # that a fit explores; the grid is then four times as fine


class GridLearner(BayesianLearner):
    """`spacing` is the grid's widest step in log precision. Many dots or a high κ narrow it."""

    name = "grid-learner"
    description = "Tracks a drifting reliability by exact Bayes, on a grid of log precision."

    def configure(  # type: ignore[override]
        self,
        buttons: Sequence[float] | str | None = None,
        strategy: str = "averaging",
        response_range: Sequence[float] | None = None,
        spacing: float = 0.14,
    ) -> None:
        super().configure(buttons, strategy, response_range)
        if not (isinstance(spacing, int | float) and 0.005 <= spacing <= 0.5):
            raise InputError(f"spacing must be a number from 0.005 to 0.5, not {spacing!r}.")
        self.spacing = spacing

    def own_parameters(self, size: float) -> list[Parameter]:
        return [replace(KAPPA, limits=(KAPPA.limits[0], _MOST_KAPPA))]

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> "GridObserver":
        return GridObserver(self, trials, cells)


class GridObserver(LearningObserver):
    def __init__(self, model: GridLearner, trials: pd.DataFrame, cells: np.ndarray) -> None:
        super().__init__(model, trials, cells)
        self._widest = min(model.spacing, 1 / math.sqrt(self.n_dots.max()))
        own, fall = -2 * np.log(self.visual_sd), 2 * _TAIL / (self.n_dots - 1)
        self._ends = (own - 1 - fall).min(), (own + 0.5 + np.log1p(fall)).max()

    def _spacings(self, theta: Theta) -> np.ndarray:
        """Each set's spacing, halved until the grid resolves a step of its random walk."""
        excess = _LEAST_STEP * self._widest * np.sqrt(theta["kappa"].max(axis=0))
        return self._widest / 2 ** np.ceil(np.log2(np.maximum(excess, 1)))

    def _grid(self, spacing: float) -> Grid:
        first, last = self._ends[0] // spacing, self._ends[1] // spacing + 2
        if (last - first) * len(self.cells) > MOST_VALUES:
            raise InputError(
                f"A grid of {last - first:,.0f} points on {len(self.cells):,} rows is too large. "
                "Keep kappa lower, as with priors={'kappa': 'uniform(0.1, 60)'}, or use "
                "bayesian-learner."
            )
        theta = spacing * np.arange(first, last)
        return Grid(theta, np.exp(theta), self.visual, self.visual_sd**2, self.n_dots)

    def pointwise(self, theta: Theta) -> np.ndarray:
        """Sets that share a grid, `WIDTH` at a time, since their beliefs are large."""
        spacings = self._spacings(theta)
        result = np.empty((self.units.max() + 1, len(spacings)))
        for spacing in np.unique(spacings):
            alike = np.flatnonzero(spacings == spacing)
            for sets in np.split(alike, range(WIDTH, len(alike), WIDTH)):
                result[:, sets] = super().pointwise({k: own[:, sets] for k, own in theta.items()})
        return result

    def learn(self, theta: Theta, ears: np.ndarray, noise: np.ndarray | None = None) -> Gridded:
        spacing, kappa = self._spacings(theta)[0], theta["kappa"]
        grid = self._grid(spacing)
        rows, size = len(self.cells), len(grid.theta)
        falls = 0.5 * kappa * (spacing * np.arange(size)[:, None, None]) ** 2
        steps = np.where(falls < DEEPEST, np.exp(-np.minimum(falls, DEEPEST)), 0)
        walk = padded(*steps[steps.any(axis=(1, 2))], 1 / kappa)
        sounds = sound_nodes(self.n_dots.min()) if noise is None else (noise[:, None], np.ones(1))
        shapes = (rows, size, WIDTH), (rows, 3, WIDTH), (rows, size)
        beliefs = Gridded(grid, np.empty((rows, 2), np.intp), *map(np.empty, shapes))
        run_filter(beliefs, self.starts, self.cells, ears, walk, self.auditory, *sounds)
        return beliefs

    def densities(self, theta: Theta) -> tuple[np.ndarray, np.ndarray]:
        """The grid's log precisions, and their density (rows, points) after each row."""
        beliefs = self.learn(theta, self._ears(theta))
        return beliefs.grid.theta, beliefs.posterior / self._spacings(theta)[0]

    def describe(self, beliefs: Gridded) -> dict[str, np.ndarray]:
        mass, grid = beliefs.posterior, beliefs.grid
        mean = mass @ grid.theta
        return {
            "visual_variance": 1 / (mass @ grid.precision),
            "theta_mean": mean,
            "theta_precision": 1 / (mass * (grid.theta - mean[:, None]) ** 2).sum(axis=1),
        }

"""The exact Bayesian learner: the variational one's model, with a belief of any shape."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.models.graph import Graph, Program, Quantity, Stage
from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Sizes
from dynobs.models.localisation.bayesian import KAPPA, BayesianLearner, Sounds, VariationalObserver
from dynobs.models.localisation.clouds import CloudObserver
from dynobs.models.localisation.grid_filter import FACTS, Filtering, Grid, no_belief, update
from dynobs.models.localisation.observer import Inference
from dynobs.models.localisation.reports import Buttons
from dynobs.numerics import WIDTH
from dynobs.parameters import Parameter, Space
from dynobs.trials.rows import Rows

MOST_VALUES = 20_000_000  # of rows times points; each takes 128 bytes on each thread

_TAIL = 18.0  # the grid ends where the most extreme cloud's log-likelihood has fallen this far
_LEAST_STEP = 0.9  # the random walk's SD, in spacings
_MOST_KAPPA = 1000.0  # that a fit explores; the grid is then four times as fine


class _OnOneGrid(VariationalObserver):
    learner = Learner(no_belief, update, reports=("belief",), steps_through_gaps=True)

    def __init__(self, model: "GridLearner", rows: Rows, space: Space, spacing: float) -> None:
        super().__init__(model, rows, space)
        own, fall = -2 * np.log(self.visual_sd), 2 * _TAIL / (self.n_dots - 1)
        ends = np.nan_to_num([np.fmin.reduce(own - 1 - fall), np.fmax.reduce(own + np.log1p(fall))])
        first, last = ends[0] // spacing, (ends[1] + 0.5) // spacing + 2
        if (last - first) * len(rows) > MOST_VALUES:
            raise InputError(
                f"A grid of {last - first:,.0f} points on {len(rows):,} rows is too large. "
                "Keep kappa lower, as with priors={'kappa': 'uniform(0.1, 60)'}, or use "
                "bayesian-learner."
            )
        self.kind = Grid(float(first * spacing), float(spacing), int(last - first))

    def learn_from(self, graph: Graph, noise: Any, sounds: Sounds, grids: int = 1) -> Quantity:
        length = FACTS + grids * self.kind.size
        return self.run(graph, noise, Filtering(self.kind, sounds, length), length)

    def posterior(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grid's log precisions, and their probabilities (rows, points) after each row."""
        graph, (lowest, spacing, size) = self.scratch_graph(), self.kind
        found = graph.evaluate(values, self.learn_from(graph, 0.0, self.sounds, grids=2))[0]
        return lowest + spacing * np.arange(size), found[:, -size:]

    def describe(self, values: np.ndarray) -> dict[str, np.ndarray]:
        theta, mass = self.posterior(values)
        mean = mass @ theta
        return {
            "visual_variance": 1 / (mass @ np.exp(theta)),
            "theta_mean": mean,
            "theta_precision": 1 / (mass * (theta - mean[:, None]) ** 2).sum(axis=1),
        }


class GridObserver(CloudObserver):
    """It hands each set of values to an observer whose grid is fine enough for that set's κ."""

    model: "GridLearner"

    def spacings(self, kappa: np.ndarray) -> np.ndarray:
        """Halved until the grid resolves a step of the random walk."""
        widest = min(self.model.spacing, 1 / math.sqrt(np.nanmax(self.n_dots, initial=2)))
        return widest / 2 ** np.ceil(np.log2(np.maximum(_LEAST_STEP * widest * np.sqrt(kappa), 1)))

    def on_grid(self, spacing: float) -> _OnOneGrid:
        return _OnOneGrid(self.model, self.rows, self.space, spacing)

    def suited_to(self, values: np.ndarray) -> _OnOneGrid:
        kappa = self.graph.evaluate(values, self["kappa"])[0]
        return self.on_grid(float(self.spacings(kappa.max())))

    def log_likelihood(self) -> Quantity:
        stage = _OnSuitableGrids(self)
        stages = self.graph.add(stage, [self["kappa"]])
        return Quantity(np.where(self.scored, stage.start + np.cumsum(self.scored) - 1, -1), stages)

    def chances(self, values: np.ndarray, rows: np.ndarray, buttons: Buttons | None) -> np.ndarray:
        return self.suited_to(values).chances(values, rows, buttons)

    def infer(self, values: np.ndarray, noise: np.ndarray | None = None) -> Inference:
        return self.suited_to(values).infer(values, noise)

    def describe(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return self.suited_to(values).describe(values)


class _OnSuitableGrids(Stage):
    """It scores sets that share a grid together, `WIDTH` at a time, since beliefs are large."""

    def __init__(self, observer: GridObserver) -> None:
        self._observer, self._kappa = observer, np.unique(observer["kappa"].entries)
        self.index = np.arange(len(observer.space.names))[None]
        self.size = int(observer.scored.sum())
        self._programs: dict[float, tuple[Program, np.ndarray]] = {}

    def _program(self, spacing: float) -> tuple[Program, np.ndarray]:
        if spacing not in self._programs:
            own = self._observer.on_grid(spacing)
            scores = own.log_likelihood()
            self._programs[spacing] = own.graph.program(scores), scores.entries[own.scored]
        return self._programs[spacing]

    def run(self, table: np.ndarray, n_sets: int) -> None:
        spacings = self._observer.spacings(table[self._kappa, :n_sets].real.max(axis=0))
        for spacing in np.unique(spacings):
            (program, entries), alike = self._program(spacing), np.flatnonzero(spacings == spacing)
            for sets in np.split(alike, range(WIDTH, len(alike), WIDTH)):
                found = program.run(table[: self.index.size, sets].T)
                table[self.start : self.start + self.size, sets] = found[entries, : len(sets)]


class GridLearner(BayesianLearner):
    """`spacing` is the grid's widest step in log precision. Many dots or a high κ narrow it."""

    name = "grid-learner"
    description = "Tracks a drifting reliability by exact Bayes, on a grid of log precision."
    observer = GridObserver  # type: ignore[assignment]

    def configure(  # type: ignore[override]
        self,
        buttons: Sequence[float] | str | None = None,
        strategy: str = "averaging",
        response_range: Sequence[float] | None = None,
        stimulus_range: Any = None,
        grid_range: Sequence[float] | None = None,
        unity: str | None = None,
        spacing: float = 0.14,
    ) -> None:
        super().configure(buttons, strategy, response_range, stimulus_range, grid_range, unity)
        if not (isinstance(spacing, int | float) and 0.005 <= spacing <= 0.5):
            raise InputError(f"spacing must be a number from 0.005 to 0.5, not {spacing!r}.")
        self.spacing = spacing

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        return [replace(KAPPA, limits=(KAPPA.limits[0], _MOST_KAPPA))]

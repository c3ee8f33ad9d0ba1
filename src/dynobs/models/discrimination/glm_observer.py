"""One subject's trials as the GLM sees them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from dynobs.errors import InputError
from dynobs.models.discrimination import glm_kernels
from dynobs.models.discrimination.choices import SEPARATION_ADVICE, ChoiceObserver
from dynobs.models.discrimination.glm_fitting import Patterns
from dynobs.models.discrimination.glm_kernels import rise
from dynobs.models.observer import share_units
from dynobs.numerics import WIDTH
from dynobs.numerics.blocks import padded
from dynobs.parameters import Space, Theta
from dynobs.trials import previous, session_starts
from dynobs.trials.contexts import context_ages, signed_contexts

_HISTORY = "w_previous_response"
_SEPARATION = "Some responses are predicted perfectly or nearly so (separation)"
_WEAK_GAIN = 3.0  # in log-likelihood: about the 5% point for the two dynamic parameters


class GlmObserver(ChoiceObserver):
    """`lags` has what γ multiplies on each row, and is None for the static model."""

    can_fall = True

    def __init__(self, trials: pd.DataFrame, cells: np.ndarray, lags: np.ndarray | None) -> None:
        super().__init__(trials, cells)
        self.starts, self.ages = session_starts(trials), context_ages(trials)
        self.context = signed_contexts(trials)
        self.lags = np.zeros(len(trials)) if lags is None else lags * (self.context != 0)
        self.regressors = {
            "intercept": np.ones(len(trials)),
            "w_stimulus": self.stimulus,
            "w_context": self.context,
            _HISTORY: previous(np.nan_to_num(2 * self.response - 1), self.starts, 0.0),
            "w_previous_stimulus": previous(self.stimulus, self.starts, 0.0),
        }
        self.share(self.lags, *self.regressors.values())
        self._matrix = np.column_stack(list(self.regressors.values()))
        every = np.ones(len(trials), bool)
        self._groups, self._group_rows = share_units(every, cells, self.context, self.lags)

    def pointwise(self, theta: Theta) -> np.ndarray:
        rows = self.unit_rows
        found = glm_kernels.log_choices(
            self._matrix[rows],
            2 * self.response[rows] - 1,
            self.cells[rows],
            self._groups[rows],
            padded(*(theta[name] for name in self.regressors)),
            padded(self._dynamic_terms(theta)),
        )
        return found[:, : theta["intercept"].shape[1]]

    def probabilities(self, theta: Theta) -> np.ndarray:
        return expit(np.outer(self._log_odds(theta), [-1, 1]))

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        draws = rng.random((len(self.starts), 1))
        return glm_kernels.run_forward(self._chances(theta), ~self.starts, draws)[:, 0] * 1.0

    def beliefs(self, theta: Theta) -> dict[str, np.ndarray]:
        weight = theta["w_context"][self.cells, 0] * self.context
        weight += self._dynamic_terms(theta)[self._groups, 0]
        return {
            "trials_since_switch": self.ages,
            "context_term": weight,
            "log_odds": self._log_odds(theta),
        }

    def check_data(self, space: Space, counts: np.ndarray) -> list[str]:
        notes = super().check_data(space, counts)
        rows, counts = self.unit_rows[counts > 0], counts[counts > 0]
        patterns = self._patterns(space, rows)
        patterns.refuse_confounds()
        static = patterns.maximise_observed(self.response[rows], counts[:, None], dynamic=False)
        if static is not None and (lost := patterns.separated(static[0], counts)):
            notes.append(f"{_SEPARATION}, so only the prior limits {', '.join(lost)}.")
        return notes

    def check_maximum(self, space: Space, counts: np.ndarray, values: np.ndarray) -> list[str]:
        rows = self.unit_rows
        patterns = self._patterns(space, rows)
        if lost := patterns.separated(values, counts):
            raise InputError(
                f"{_SEPARATION}, which sends {', '.join(lost)} towards infinity. "
                + SEPARATION_ADVICE
            )
        static = patterns.maximise_observed(self.response[rows], counts[:, None], dynamic=False)
        if static is None or not patterns.searches_gamma:
            return []
        heights = counts @ self.pointwise(space.expand(np.vstack([values, static])))
        if heights[0] - heights[1] >= _WEAK_GAIN:
            return []
        return [
            f"The dynamic term gains only {heights[0] - heights[1]:.1f} in log-likelihood, so "
            "gamma is not identified. Read the aligned bias, not gamma or w_dynamic alone."
        ]

    def maximise(self, space: Space, counts: np.ndarray) -> np.ndarray | None:
        rows = self.unit_rows
        return self._patterns(space, rows).maximise_observed(self.response[rows], counts)

    def refit_simulated(
        self,
        space: Space,
        values: np.ndarray,
        weights: np.ndarray,
        n: int,
        rng: np.random.Generator,
    ) -> np.ndarray | None:
        """Missed trials stay missed, and each simulated response feeds the next trial."""
        linked = previous(self.scored, self.starts, False)
        chances = self._chances(space.expand(values[None]))
        # Each row comes twice: after a response of 0, and after a response of 1.
        rows, history = np.repeat(np.arange(len(linked)), 2), np.outer(linked, [-1.0, 1.0])
        patterns = self._patterns(space, rows, history.ravel())
        options, weights = patterns.index.reshape(-1, 2), weights * self.scored * 1.0

        def fill(counts: np.ndarray, _: int) -> None:
            responses = glm_kernels.run_forward(chances, linked, rng.random((len(linked), WIDTH)))
            glm_kernels.tally(responses, options, weights, counts)

        return patterns.maximise(n, fill, values)

    def _patterns(
        self, space: Space, rows: np.ndarray, history: np.ndarray | None = None
    ) -> Patterns:
        regressors = {name: each[rows] for name, each in self.regressors.items()}
        if history is not None:
            regressors[_HISTORY] = history
        return Patterns(space, self.cells[rows], regressors, self.lags[rows])

    def _dynamic_terms(self, theta: Theta) -> np.ndarray:
        """The dynamic part of the log odds (groups, sets)."""
        rows = self._group_rows
        if "gamma" not in theta:
            return np.zeros((len(rows), theta["intercept"].shape[1]))
        cells = self.cells[rows]
        shape = self.context[rows, None] * rise(theta["gamma"][cells], self.lags[rows, None])
        return theta["w_dynamic"][cells] * shape

    def _log_odds(self, theta: Theta, without: str = "") -> np.ndarray:
        terms = (
            theta[name][self.cells, 0] * regressor
            for name, regressor in self.regressors.items()
            if name != without
        )
        return sum(terms, self._dynamic_terms(theta)[self._groups, 0])

    def _chances(self, theta: Theta) -> np.ndarray:
        """P(1) on each row (rows, 3) after a response of 0, after none, and after one of 1."""
        history = theta[_HISTORY][self.cells, :1] * [-1, 0, 1]
        return expit(self._log_odds(theta, without=_HISTORY)[:, None] + history)

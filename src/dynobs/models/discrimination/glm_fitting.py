"""From the user's constraints to a regression on distinct patterns, and the checks on it."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from dynobs.models.discrimination.glm_kernels import rise
from dynobs.models.discrimination.glm_maximum import Regression
from dynobs.models.discrimination.linear import design_matrix, refuse_confounds
from dynobs.models.observer import share_units
from dynobs.numerics import WIDTH
from dynobs.parameters import Space
from dynobs.parameters.constraints import bare

_BATCH_COUNTS = 1 << 22  # counts held at once
_LOST_LOG_ODDS = 5.0  # a standard error of the log odds that spans all probabilities


class Patterns:
    """Rows with equal regressors, merged. `index` has each row's pattern."""

    def __init__(
        self, space: Space, cells: np.ndarray, regressors: dict[str, np.ndarray], lags: np.ndarray
    ) -> None:
        self.space = space
        self.index, rows = share_units(np.ones(len(cells), bool), lags, cells, *regressors.values())
        self._cells, self._lags = cells[rows], lags[rows]
        self._regressors = {name: each[rows] for name, each in regressors.items()}
        self._typical = np.array([record.typical for record in space.free])
        self._weights = [i for i, name in enumerate(space.names) if bare(name) != "gamma"]
        self.searches_gamma = len(self._weights) < len(space.names)

    def design(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The design matrix and offset of all the weights, at the γ in `values`."""
        regressors, theta = dict(self._regressors), self.space.expand(values[None])
        if "gamma" in theta:
            shape = rise(theta["gamma"][self._cells, 0], self._lags)
            regressors["w_dynamic"] = regressors["w_context"] * shape
        return design_matrix(self.space, self._cells, regressors)

    def refuse_confounds(self) -> None:
        names = [self.space.names[index] for index in self._weights]
        refuse_confounds(self.design(self._typical)[0][:, self._weights], names)

    def separated(self, values: np.ndarray, counts: np.ndarray) -> list[str]:
        """The weights at fault, if at this maximum some row's log odds are large and unknown."""
        design, offset = self.design(values)
        totals = np.bincount(self.index, counts)
        odds, seen = design @ values + offset, totals > 0
        design = design[seen][:, self._weights]
        design /= np.maximum(np.abs(design).max(axis=0), 1e-300)
        information = (design.T * (totals * expit(odds) * expit(-odds))[seen]) @ design
        sizes, directions = np.linalg.eigh(information)
        root = directions / np.sqrt(np.maximum(sizes, 1e-12))
        errors = np.linalg.norm(design @ root, axis=1)
        if not (errors > np.maximum(_LOST_LOG_ODDS, 0.5 * np.abs(odds[seen]))).any():
            return []
        doubt = np.linalg.norm(root, axis=1)
        return [self.space.names[self._weights[i]] for i in np.flatnonzero(doubt > doubt.max() / 3)]

    def maximise_observed(
        self, response: np.ndarray, counts: np.ndarray, dynamic: bool = True
    ) -> np.ndarray | None:
        """The maxima for counts (rows, n) of these rows' responses."""
        slots = 2 * self.index + response.astype(np.intp)

        def fill(block: np.ndarray, first: int) -> None:
            for lane, column in enumerate(counts[:, first : first + WIDTH].T):
                block[..., lane] = np.bincount(slots, column, 2 * len(block)).reshape(-1, 2)

        start = np.clip(0.0, self.space.lower, self.space.upper)
        return self.maximise(counts.shape[1], fill, start, dynamic)

    def maximise(
        self,
        n: int,
        fill: Callable[[np.ndarray, int], None],
        start: np.ndarray,
        dynamic: bool = True,
    ) -> np.ndarray | None:
        """The maxima (n, free), or None where the constraints need the general optimiser.

        `fill(block, first)` writes the counts (patterns, 2, WIDTH) of data sets from `first` on.
        """
        searched = self._searched()
        if searched is None:
            return None
        linear = [index for index in range(len(start)) if index not in searched]
        regression = self._regression(linear, searched if dynamic else [])
        point = np.r_[start[linear], start[searched] if searched else [0.0, 1.0]]
        size = WIDTH * max(1, _BATCH_COUNTS // (2 * WIDTH * len(self._cells)))
        result = np.empty((n, len(start)))
        for first in range(0, n, size):
            firsts = range(first, min(n, first + size), WIDTH)
            counts = np.zeros((len(firsts), len(self._cells), 2, WIDTH))
            for block, block_first in zip(counts, firsts, strict=True):
                fill(block, block_first)
            found = regression.maximise(counts, point)[: n - first, : len(start)]
            result[first : first + size, linear + searched] = found
        return self._within_limits(result)

    def _searched(self) -> list[int] | None:
        """Where w_dynamic and γ are, if γ is free. The search takes one of each, tied to none."""
        names = self.space.names
        if not self.searches_gamma:
            return []
        theta = self.space.expand(np.vstack([np.eye(len(names)), np.zeros(len(names))]))
        acts = {name: each[:, :-1] != each[:, -1:] for name, each in theta.items()}
        found = []
        for own in ("w_dynamic", "gamma"):
            everywhere = np.flatnonzero(acts[own].all(axis=0))
            if len(everywhere) != 1:
                return None
            found.append(int(everywhere[0]))
        return None if any(acts[name][:, found].any() for name in self._regressors) else found

    def _regression(self, linear: list[int], searched: list[int]) -> Regression:
        design, offset = self.design(self._typical)
        lags, steps = np.unique(self._lags * bool(searched), return_inverse=True)
        limits = self.space.free[searched[1]].limits if searched else ()
        context = self._regressors["w_context"]
        return Regression(
            design[:, linear].copy(), offset, context, steps, lags * 1.0, np.array(limits)
        )

    def _within_limits(self, found: np.ndarray) -> np.ndarray | None:
        """Only separation reaches the default limits. A prior's own need the general optimiser."""
        clipped = np.clip(found, self.space.lower, self.space.upper)
        for record, outside in zip(self.space.free, (clipped != found).any(axis=0), strict=True):
            if outside and np.isfinite(record.prior.support).any():
                return None
        return clipped

"""Trials that share their parameters and their kind of report, scored once a condition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, ndtr

from dynobs.models.causal import averaging
from dynobs.models.causal.branches import Branch
from dynobs.models.causal.panels import Conditions, integrate
from dynobs.models.causal.senses import FLOOR, STEEPEST
from dynobs.models.localisation.reports import FORCED
from dynobs.models.localisation.rule import CERTAIN
from dynobs.numerics.special import ROOT_TWO_PI
from dynobs.parameters import Theta

_NOTHING = np.empty(0)


@dataclass(frozen=True, eq=False)
class Group:
    """Distinct stimuli of the reported cue (`own`) and of the `other`, which may be absent."""

    cell: int
    cues: tuple[str, str]
    strategy: str
    own: np.ndarray
    other: np.ndarray  # ascending

    def _settings(self, theta: Theta) -> np.ndarray:
        names = [*(f"sigma_{cue}" for cue in self.cues), "sigma_prior", "p_common", "sigma_motor"]
        settings = np.column_stack([theta[name][self.cell] for name in names])
        settings[:, 3] = np.clip(logit(settings[:, 3]), -CERTAIN, CERTAIN)
        return settings

    def unity(self, theta: Theta) -> np.ndarray:
        """P(different) and P(same), as (sets, conditions, 2)."""
        settings, places = self._settings(theta), np.arange(len(self.own) + 1)
        if self.strategy in FORCED:
            same = np.full((len(settings), len(self.own)), FORCED[self.strategy])
        else:
            same = self._branch(True, settings, places, _NOTHING, _NOTHING)
        return _floored(np.stack([1 - same, same], axis=2))

    def buttons(self, theta: Theta, borders: np.ndarray) -> np.ndarray:
        """(sets, conditions, buttons) for the finite `borders` between the buttons."""
        settings, places = self._settings(theta), np.arange(len(self.own) + 1) * (len(borders) + 1)
        if self.strategy in FORCED:
            mean, sd = self._normal_estimate(settings)
            z = (borders - mean[:, :, None]) / sd[:, :, None]
            return _between(ndtr(z), ndtr(-z))
        if self.strategy == "averaging":
            conditions = Conditions(self.own, self.other, places[:-1], places[1:])
            return _between(*averaging.tails(averaging.Averaged(), settings, conditions, borders))
        both = sum(self._branch(f, settings, places, borders, _NOTHING) for f in (True, False))
        return _floored(np.reshape(both, (len(settings), len(self.own), -1)))

    def densities(self, theta: Theta, reports: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(sets, reports). A condition's reports are ascending, from its place to the next."""
        settings = self._settings(theta)
        if self.strategy in FORCED:
            mean, sd = self._normal_estimate(settings)
            sd = np.hypot(sd, settings[:, 4:])
            z = (reports - np.repeat(mean, np.diff(places), axis=1)) / sd
            return np.exp(-0.5 * z * z) / (sd * ROOT_TWO_PI)
        if self.strategy == "averaging":
            # A still sharper other cue would be a spike between the grid's nodes.
            settings[:, 1] = np.maximum(settings[:, 1], settings[:, 0] / STEEPEST)
            conditions = Conditions(self.own, self.other, places[:-1], places[1:])
            return integrate(averaging.Averaged(), settings, conditions, _NOTHING, reports)
        return np.add(
            *(self._branch(f, settings, places, _NOTHING, reports) for f in (True, False))
        )

    def _normal_estimate(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (sets, conditions) and SD (sets, 1) of a fused or a segregated estimate."""
        own, other, prior = settings[:, :3].T[:, :, None] ** -2.0
        if self.strategy == "segregation":
            return own * self.own / (own + prior), np.sqrt(own) / (own + prior)
        every = own + other + prior
        return (own * self.own + other * self.other) / every, np.sqrt(own + other) / every

    @cached_property
    def _by_disparity(self) -> np.ndarray:
        return np.lexsort((self.own, self.own - self.other))

    def _branch(
        self,
        fused: bool,
        settings: np.ndarray,
        places: np.ndarray,
        borders: np.ndarray,
        reports: np.ndarray,
    ) -> np.ndarray:
        # Neighbours that agree on the branch's second variable share its chance of being taken.
        order = self._by_disparity if fused else np.arange(len(self.own))
        conditions = Conditions(
            self.own[order], self.other[order], places[order], places[order + 1]
        )
        source = Branch(fused, self.strategy == "matching")
        return integrate(source, settings, conditions, borders, reports)


def _between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Buttons' probabilities from the tails at their borders, each from its smaller tail."""
    inner = np.where(below[..., :-1] < 0.5, np.diff(below), -np.diff(above))
    return _floored(np.concatenate([below[..., :1], inner, above[..., -1:]], axis=2))


def _floored(probabilities: np.ndarray) -> np.ndarray:
    floored = np.maximum(probabilities, 0) + FLOOR
    return floored / floored.sum(axis=2, keepdims=True)

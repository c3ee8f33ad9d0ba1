"""The Bayesian learner: a normal belief about θ, the dots' log precision, which drifts."""

import copy
import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss

from dynobs.models.graph import Argument, Graph, Quantity
from dynobs.models.learning import Learner
from dynobs.models.localisation.base import Sizes
from dynobs.models.localisation.clouds import FORCED, CloudObserver
from dynobs.models.localisation.learners import CloudLocaliser
from dynobs.models.localisation.rule import Scene, rule_at
from dynobs.models.localisation.variational import (
    Anchor,
    Branch,
    VariationalRule,
    common_cause,
    first_guess,
    solve,
    start_from,
)
from dynobs.models.loops import item
from dynobs.numerics.compiling import implements
from dynobs.numerics.lanes import Lanes, broadcast
from dynobs.numerics.special import log
from dynobs.parameters import Parameter, scale

KAPPA = scale("kappa", "precision of each step of the log reliability's random walk", "", 10, 1.5)

State = tuple[Lanes, Lanes, bool]  # the mean and variance of θ, and whether a cloud has been seen
_MEAN_AFTER, _VARIANCE_AFTER = 9, 10  # in the vector that `update` reports


class Sounds(NamedTuple):
    """The z-scores of the internal sounds over which the belief handed on is a weighted mean."""

    nodes: np.ndarray
    weights: np.ndarray


@cache
def _quadrature(fewest_dots: float) -> Sounds:
    """Gauss–Hermite nodes, from the centre out. Fewer dots let the sound teach more."""
    nodes, weights = hermegauss(3 if fewest_dots >= 16 else 5 if fewest_dots >= 8 else 9)
    order = np.argsort(np.abs(nodes))
    return Sounds(nodes[order], weights[order] / weights.sum())


def no_belief() -> State:
    return broadcast(0.0), broadcast(1.0), False


def update(
    state: State,
    constants: Sounds,
    kappa: Lanes,
    visual_sd: float,
    n_dots: float,
    likeliest: float,
    noise: float,
    sound: Lanes,
    light: Lanes,
    prior_mean: Lanes,
    shrink: Lanes,
    gap_sd: Lanes,
    precision: Lanes,
    prior_precision: Lanes,
    prior_odds: Lanes,
) -> tuple[State, tuple[Lanes, ...]]:
    """The belief drifts, and then learns from any cloud. `noise` is NaN where there is no sound."""
    mean, variance, has_seen = state
    if math.isnan(visual_sd):
        idle = 0.0 * kappa + 0.5  # no rule reads it, but it must be finite
        unused = idle, idle, idle, idle, idle, idle, idle, idle, idle, idle, idle
        return (mean + 0.0 * kappa, variance + 1.0 / kappa, has_seen), unused
    if not has_seen:
        mean, variance = broadcast(-2 * math.log(visual_sd)), broadcast(1.0)
    stiffness, seen = 1.0 / (1.0 / kappa + variance), light - prior_mean
    share, scatter = n_dots / (n_dots + 1), (n_dots - 1) * visual_sd**2
    branch = Branch(mean, stiffness, prior_precision, n_dots, share, scatter)
    known = apart = solve(branch, seen * seen + 0.0 * kappa, first_guess(branch, likeliest), False)
    branch = Branch(mean, stiffness, precision, n_dots, share, scatter)
    offset, centre = -apart.energy - log(apart.width), shrink * (sound - prior_mean) - seen
    shift, variance = apart.anchor.shift, apart.variance
    for node in range(0 if math.isnan(noise) else len(constants.nodes)):
        gap = centre + gap_sd * (noise + constants.nodes[node])
        start = start_from(branch, known.anchor, gap * gap) if node else apart.anchor.shift
        fused = solve(branch, gap * gap, start, True)
        # Eqs. 124 and 125: the moments of the two branches' mixture.
        common = common_cause(prior_odds + offset + fused.energy, fused.width)
        apart_by = fused.anchor.shift - apart.anchor.shift
        wider = fused.variance - apart.variance + (1.0 - common) * apart_by * apart_by
        shift += constants.weights[node] * common * apart_by
        variance += constants.weights[node] * common * wider
        if node == 0:
            known = fused
    odds, after = offset + known.energy + log(known.width), mean + shift
    at, distance, drift = known.anchor
    belief = mean, stiffness, offset, at, distance, drift, known.pull, odds, apart.pull
    return (after, variance, True), (*belief, after, variance)


class VariationalBelief(NamedTuple):
    length: int = 11


@implements(rule_at, VariationalBelief)
def _rule_at(kind: Any, belief: Any, scene: Scene) -> Any:
    mean, stiffness, prior_odds = item(belief, 0), item(belief, 1), scene.prior_odds
    branch = Branch(mean, stiffness, scene.precision, scene.n_dots, scene.share, scene.scatter)
    anchor = Anchor(item(belief, 3), item(belief, 4), item(belief, 5))
    offset, odds = prior_odds + item(belief, 2), prior_odds + item(belief, 7)
    return VariationalRule(branch, offset, anchor, item(belief, 6), odds), item(belief, 8)


class VariationalObserver(CloudObserver):
    """Its belief depends on the hidden sound. The likelihood hands on the mean over that sound."""

    kind: Any = VariationalBelief()
    learner = Learner(no_belief, update, reports=("belief",), steps_through_gaps=True)

    @cached_property
    def _lessons(self) -> dict[str, Argument]:
        """What it learns from. With a fixed criterion it has no odds, so the dots alone teach."""
        forced = (FORCED | {"criterion": -1.0}).get(self.model.strategy, 0.0)
        likeliest = np.log((self.n_dots - 0.5) / self.given["scatter"])  # if the dots alone spoke
        own = {"kappa": self["kappa"], "visual_sd": self.visual_sd, "likeliest": likeliest}
        return self.given | self.auditory_terms(forced) | own

    def run(self, graph: Graph, noise: np.ndarray | float, constants: Any, length: int) -> Quantity:
        known = self._lessons | {"noise": np.where(self.asked.heard, noise, np.nan)}
        given = {name: known[name] for name in self.learner.arguments if name in known}
        carry_over, lengths = self.model.carry_over, {"belief": length}
        return self.learner.run(graph, self.rows, given, carry_over, constants, lengths)["belief"]

    def learn_from(self, graph: Graph, noise: np.ndarray | float, sounds: Sounds) -> Quantity:
        return self.run(graph, noise, sounds, self.kind.length)

    @property
    def sounds(self) -> Sounds:
        return _quadrature(np.nanmin(self.n_dots, initial=np.inf))

    @cached_property
    def belief(self) -> Quantity:
        return self.learn_from(self.graph, 0.0, self.sounds)

    def scratch_graph(self) -> Graph:
        self._lessons  # noqa: B018 (its stages must be in the graph before that is copied)
        return copy.copy(self.graph)

    def noisy_belief(self, noise: np.ndarray) -> tuple[Graph, Quantity]:
        graph = self.scratch_graph()
        return graph, self.learn_from(graph, noise, Sounds(np.zeros(1), np.ones(1)))

    def describe(self, values: np.ndarray) -> dict[str, np.ndarray]:
        belief = self.graph.evaluate(values, self.belief)[0]
        mean, variance = belief[:, _MEAN_AFTER], belief[:, _VARIANCE_AFTER]
        return {
            "visual_variance": np.exp(-mean - variance / 2),  # 1/E[λ]
            "theta_mean": mean,
            "theta_precision": 1 / variance,
        }


class BayesianLearner(CloudLocaliser):
    name = "bayesian-learner"
    description = "Tracks a drifting reliability by variational Bayes, and knows its own doubt."
    observer = VariationalObserver

    def own_parameters(self, sizes: Sizes) -> list[Parameter]:
        return [KAPPA]

    def active_rows(self, trials: pd.DataFrame) -> dict[str, Any]:
        """The light's place teaches it on any row."""
        rows = super().active_rows(trials)
        return {name: own for name, own in rows.items() if not name.startswith("visual_")}

"""Observers who track a switching context (Charlton et al. 2023), with exact likelihoods."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.checks import choice, flag, whole_number
from dynobs.errors import InputError
from dynobs.models.discrimination import context_filter, ideal_knowledge, stimuli
from dynobs.models.discrimination.choices import ChoiceModel, ThresholdObserver, read_out_parameters
from dynobs.models.discrimination.decision import Gaussians, Levels, positive_side
from dynobs.models.discrimination.ideal_knowledge import Knowledge
from dynobs.models.discrimination.priors import LEARNING_RATE, PriorModel, PriorObserver
from dynobs.models.graph import Quantity
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, sqrt
from dynobs.numerics.special import square
from dynobs.parameters import Parameter, probability, scale
from dynobs.trials import require

_SOURCES = {"cue": ("cue",), "feedback": ("category",), "both": ("cue", "category")}
_FILTER_PARAMETERS = [
    probability("hazard", "assumed probability of a switch of context on a trial"),
    scale(
        "cue_concentration",
        "assumed reliability of the cue, as a von Mises concentration",
        "",
        1.0,
        1.5,
    ),
]


class Variant(NamedTuple):
    """How much the ideal observer knows: the four models of the paper's Figure 2C."""

    knows_cue: bool  # if not, the belief stays flat
    knows_contrast: bool  # if not, it assumes one level of noise throughout
    knows_hazard: bool  # if not, each trial starts with a flat belief


VARIANTS = {
    1: Variant(False, False, False),
    2: Variant(True, False, False),
    3: Variant(True, True, False),
    4: Variant(True, True, True),
}


@inline
def _root(x: Lanes) -> Lanes:
    return sqrt(x)


class ContextObserver(ThresholdObserver):
    model: "IdealObserver"
    cue_errors: np.ndarray | float = 0.0  # by which a simulation turns each cue

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.model.named(self.rows.table).completed(self.rows.table)

    @cached_property
    def rule(self) -> Levels | Gaussians:
        return self.knowledge.decision(self.rows.table, self.model.zero_follows_context)

    @cached_property
    def belief(self) -> Quantity:
        table, knows = self.rows.table, VARIANTS[self.model.variant]
        news = _SOURCES[self.model.source(table)] if knows.knows_cue else ()
        cues = (
            ideal_knowledge.cue_angles(table, self.knowledge.contexts or [])
            if "cue" in news
            else np.nan
        )
        category = self.rows.numbers("category") if "category" in news else np.nan
        given = cues + self.cue_errors, category, self.rule.p_positive, knows.knows_hazard
        return context_filter.follow_contexts(self, *given)

    def find_threshold(self) -> Quantity:
        sigma = self["sigma"]
        if not VARIANTS[self.model.variant].knows_contrast:
            sigma = self.graph.apply(_root, x=self.graph.mean(self.graph.apply(square, x=sigma)))
        return self.rule.threshold(self.graph, self.belief, sigma)

    def hidden_states(self) -> dict[str, Quantity]:
        entries, stages, _ = self.belief
        names = enumerate(self.knowledge.contexts or [])
        contexts = {f"p_context[{name}]": Quantity(entries + k, stages) for k, name in names}
        side = positive_side(self.graph, self.belief, self.rule.p_positive)
        return contexts | {"p_positive": side} | super().hidden_states()

    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.model.cue_noise is None:
            return super().respond(values, rng)
        noisy = self.with_responses(self.rows.response)
        noisy.cue_errors = rng.vonmises(0.0, self.model.cue_noise, len(self.rows))
        return super(ContextObserver, noisy).respond(values, rng)


class IdealObserver(ChoiceModel):
    """Tracks the context, mixes the contexts' stimulus distributions, and picks the likelier side.

    `learn_from` is "cue", "feedback" or "both"; the default is the cue if the table has one.
    `variant` is the model of the paper's Figure 2C. `cue_noise` is the concentration of von Mises
    noise that `simulate` adds to each cue. The other options describe the contexts, and default
    to what the table shows.
    """

    name = "ideal-observer"
    description = "Bayesian observer who tracks a switching context by its cue or by feedback"
    observer = ContextObserver
    uses_history = True
    optional_columns = (
        *("cue", "category", "context", "contrast"),
        *("p_positive", "category_mean", "category_sd"),
    )

    def configure(
        self,
        learn_from: str | None = None,
        variant: int = 4,
        contexts: Any = None,
        levels: Any = None,
        stimulus_probabilities: Any = None,
        category_probabilities: Any = None,
        zero_follows_context: bool = False,
        cue_noise: float | None = None,
    ) -> None:
        is_number = type(cue_noise) in (int, float)
        if not (cue_noise is None or (is_number and 0 <= cue_noise < math.inf)):
            raise InputError(f"cue_noise must be a concentration, 0 or more, not {cue_noise!r}.")
        self.learn_from = (
            None if learn_from is None else choice("learn_from", learn_from, [*_SOURCES])
        )
        self.variant, self.cue_noise = whole_number("variant", variant, 1, 4), cue_noise
        self.zero_follows_context = flag("zero_follows_context", zero_follows_context)
        self.knowledge = Knowledge.checked(
            contexts, levels, stimulus_probabilities, category_probabilities
        )

    def default_label(self) -> str:
        return self.name if self.variant == 4 else f"{self.name}-{self.variant}"

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        known, given = self.named(trials), self.options
        if stimuli.levels_are_common(trials) or stimuli.discrete_levels(trials) is None:
            known = known.completed(trials)
        found = asdict(known) | {"learn_from": self.source(trials)}
        return {
            k: value for k, value in found.items() if value is not None and given.get(k) is None
        }

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        own = self.scale(trials)
        return [
            own.sigma(by=("contrast",)),
            *_FILTER_PARAMETERS,
            own.bias(),
            *read_out_parameters(),
        ]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        variant = VARIANTS[self.variant]
        cued = variant.knows_cue and self.source(trials) != "feedback"
        return {
            "hazard": variant.knows_hazard,
            "cue_concentration": trials["cue"].notna().to_numpy() if cued else False,
        }

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """Assumptions from the paper's Figure 3C."""
        return self.usual_noise(trials) | {"hazard": 0.1, "cue_concentration": 0.4}

    def check_fittable(self, trials: pd.DataFrame) -> None:
        stimuli.refuse_another_origin(trials)
        super().check_fittable(trials)

    def named(self, trials: pd.DataFrame) -> Knowledge:
        return self.knowledge.named(trials, cued=self.source(trials) != "feedback")

    def source(self, trials: pd.DataFrame) -> str:
        if self.learn_from is None and not {"cue", "category"} & set(trials.columns):
            require(trials, ["cue"], f"Without feedback in a column 'category', {self.name}")
        source = self.learn_from or ("cue" if "cue" in trials else "feedback")
        require(trials, _SOURCES[source], f"{self.name} with learn_from={source}")
        return source


class _DistributionObserver(PriorObserver):
    model: "DistributionLearner"

    @cached_property
    def prior(self) -> Quantity:
        table = self.rows.table
        names = self.model.contexts or ideal_knowledge.names_in(table, "cue")
        cues, unknown = ideal_knowledge.cue_angles(table, names), np.full(len(names), 0.5)
        belief = context_filter.follow_contexts(self, cues, np.nan, unknown, True)
        given = {"belief": belief, "category": stimuli.feedback(table)}
        return self.learn(context_filter.ODDS_LEARNER, len(names), **given)["p_positive"]


class DistributionLearner(PriorModel):
    """Follows the context by its cue, as the ideal observer does, but knows no distributions.

    It keeps a running average of the feedback for each context, and shares each trial's feedback
    among the contexts by its belief in them. Frequent switches therefore blur its priors.
    """

    name = "distribution-learner"
    description = "Follows the cued context, and learns each context's odds from recent feedback"
    observer = _DistributionObserver
    columns = ("stimulus", "cue")
    uses_history = True

    def configure(  # type: ignore[override]
        self, levels: Any = None, stimulus_probabilities: Any = None, contexts: Any = None
    ) -> None:
        super().configure(levels, stimulus_probabilities)
        self.contexts = ideal_knowledge.checked_names(contexts)

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        names = {} if self.contexts else {"contexts": ideal_knowledge.names_in(trials, "cue")}
        return super().options_from(trials) | names

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        sigma, _, _, *rest = super().parameters(trials)
        return [sigma, *_FILTER_PARAMETERS, LEARNING_RATE, *rest]

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        learning = {"hazard": 0.2, "cue_concentration": 1.5, "learning_rate": 0.1}
        return self.usual_noise(trials) | learning

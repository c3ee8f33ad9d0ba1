"""The dynamic Bayesian ideal observer of Charlton et al. 2023, with its exact likelihood."""

import copy
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import flag, whole_number
from dynobs.errors import InputError, unknown
from dynobs.models.base import Model
from dynobs.models.discrimination import context_names, stimuli
from dynobs.models.discrimination.believing import BelievingObserver
from dynobs.models.discrimination.choices import example_sigma
from dynobs.models.discrimination.context_filter import directions
from dynobs.models.discrimination.context_learner import ContextLearner, filter_records, no_news
from dynobs.models.discrimination.ideal_knowledge import Knowledge
from dynobs.models.discrimination.response import bias_record, sigma_record
from dynobs.models.discrimination.variants import VARIANTS, Variant, pooled_sigma
from dynobs.parameters import Parameter, Theta, lapse
from dynobs.trials import binary, require, session_starts

_SOURCES = {"cue": ("cue",), "feedback": ("category",), "both": ("cue", "category")}


class IdealObserver(Model):
    """Tracks the context, mixes the contexts' stimulus distributions, and picks the likelier side.

    `learn_from` is "cue", "feedback" or "both"; the default is the cue if the table has one.
    `variant` is the model of the paper's Figure 2C. `cue_noise` is the concentration of von Mises
    noise that `simulate` adds to each cue. The other options describe the contexts, and default
    to what the table shows.
    """

    name = "ideal-observer"
    description = "Bayesian observer who tracks a switching context by its cue or by feedback"
    columns = ("stimulus",)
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
        if learn_from not in [None, *_SOURCES]:
            raise unknown("value of learn_from", learn_from, _SOURCES)
        if not (
            cue_noise is None or (type(cue_noise) in (int, float) and 0 <= cue_noise < math.inf)
        ):
            raise InputError(f"cue_noise must be a concentration, 0 or more, not {cue_noise!r}.")
        self.learn_from, self.cue_noise = learn_from, cue_noise
        self.variant = whole_number("variant", variant, 1, 4)
        self.zero_follows_context = flag("zero_follows_context", zero_follows_context)
        self.knowledge = Knowledge.checked(
            contexts, levels, stimulus_probabilities, category_probabilities
        )

    def default_label(self) -> str:
        return self.name if self.variant == 4 else f"{self.name}-{self.variant}"

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        known = self._named(trials)
        if stimuli.levels_are_common(trials) or stimuli.discrete_levels(trials) is None:
            known = known.completed(trials)
        found = asdict(known) | {"learn_from": self._source(trials)}
        given = self.options
        return {
            k: value for k, value in found.items() if value is not None and given.get(k) is None
        }

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        sigma = sigma_record(trials, by=("contrast",))
        return [sigma, *filter_records(), bias_record(trials), lapse()]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        variant = VARIANTS[self.variant]
        cued = variant.knows_cue and self._source(trials) != "feedback"
        return {
            "hazard": variant.knows_hazard,
            "cue_concentration": trials["cue"].notna().to_numpy() if cued else False,
        }

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        """Assumptions from the paper's Figure 3C."""
        assumed = {"hazard": 0.1, "cue_concentration": 0.4}
        return example_sigma(self, trials) | assumed | {"bias": 0.0, "lapse": 0.0}

    def prepare(self, trials: pd.DataFrame, cells: np.ndarray) -> "ContextObserver":
        known, variant = self._named(trials).completed(trials), VARIANTS[self.variant]
        names, decision = known.contexts or [], known.decision(trials, self.zero_follows_context)
        news = _SOURCES[self._source(trials)] if variant.knows_cue else ()
        learner = ContextLearner(
            session_starts(trials) | (not variant.knows_hazard),
            cells,
            directions(
                context_names.cue_angles(trials, names) if "cue" in news else no_news(trials)
            ),
            binary(trials, "category") if "category" in news else no_news(trials),
            decision.p_positive,
        )
        observer = ContextObserver(trials, cells, learner, decision, names)
        observer.variant, observer.cue_noise = variant, self.cue_noise
        return observer

    def _named(self, trials: pd.DataFrame) -> Knowledge:
        return self.knowledge.named(trials, cued=self._source(trials) != "feedback")

    def _source(self, trials: pd.DataFrame) -> str:
        if self.learn_from is None and not {"cue", "category"} & set(trials.columns):
            require(trials, ["cue"], f"Without feedback in a column 'category', {self.name}")
        source = self.learn_from or ("cue" if "cue" in trials else "feedback")
        require(trials, _SOURCES[source], f"{self.name} with learn_from={source}")
        return source


class ContextObserver(BelievingObserver):
    """The ideal observer on one subject's rows."""

    believe: ContextLearner
    variant: Variant
    cue_noise: float | None

    def assumed_sigma(self, theta: Theta) -> np.ndarray:
        if self.variant.knows_contrast:
            return theta["sigma"]
        return pooled_sigma(theta["sigma"], np.bincount(self.cells))

    def simulate(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        if self.cue_noise is None:
            return super().simulate(theta, rng)
        noisy = copy.copy(self)
        turn = rng.vonmises(0.0, self.cue_noise, len(self.cells))
        noisy.believe, noisy.cue_noise = self.believe.with_cues_turned(turn), None
        return noisy.simulate(theta, rng)

"""An observer who has to learn what each cued context means (Charlton et al. 2023, Discussion)."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.models.discrimination import context_names, stimuli
from dynobs.models.discrimination.believing import Believe, PriorLearner
from dynobs.models.discrimination.choices import example_sigma
from dynobs.models.discrimination.context_filter import directions, learn_distributions
from dynobs.models.discrimination.context_learner import ContextLearner, filter_records, no_news
from dynobs.models.discrimination.exponential_prior import learning_rate_record
from dynobs.models.discrimination.response import bias_record, sigma_record
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Theta, lapse
from dynobs.trials import session_starts


class DistributionLearner(PriorLearner):
    """Follows the context by its cue, as the ideal observer does, but knows no distributions.

    It keeps a running average of the feedback for each context, and shares each trial's feedback
    among the contexts by its belief in them. Frequent switches therefore blur its priors.
    """

    name = "distribution-learner"
    description = "Follows the cued context, and learns each context's odds from recent feedback"
    columns = ("stimulus", "cue")
    optional_columns = ("category", "contrast", "category_mean", "category_sd")

    def configure(
        self, levels: Any = None, stimulus_probabilities: Any = None, contexts: Any = None
    ) -> None:
        super().configure(levels, stimulus_probabilities)
        self.contexts = context_names.checked_names(contexts)

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        names = {} if self.contexts else {"contexts": context_names.names_in(trials, "cue")}
        return super().options_from(trials) | names

    def declare(self, trials: pd.DataFrame | None) -> list[Parameter]:
        sigma = sigma_record(trials, by=("contrast",))
        return [sigma, *filter_records(), learning_rate_record(), bias_record(trials), lapse()]

    def example(self, trials: pd.DataFrame) -> dict[str, float]:
        learning = {"hazard": 0.2, "cue_concentration": 1.5, "learning_rate": 0.1}
        return example_sigma(self, trials) | learning | {"bias": 0.0, "lapse": 0.0}

    def learner(self, trials: pd.DataFrame, cells: np.ndarray) -> Believe:
        names = self.contexts or context_names.names_in(trials, "cue")
        starts, category = session_starts(trials), stimuli.feedback(trials)
        cues = directions(context_names.cue_angles(trials, names))
        follow = ContextLearner(starts, cells, cues, no_news(trials), np.full(len(names), 0.5))

        def believe(theta: Theta) -> np.ndarray:
            rate = padded(theta["learning_rate"])
            return learn_distributions(starts, follow(theta), category, cells, rate)[:, None]

        return believe

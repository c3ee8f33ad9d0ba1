"""The context filter, bound to one subject's rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dynobs.models.discrimination.context_filter import context_angles, directions, filter_contexts
from dynobs.numerics.blocks import padded
from dynobs.parameters import Parameter, Theta, probability, scale


def filter_records() -> list[Parameter]:
    meaning = "assumed reliability of the cue, as a von Mises concentration"
    return [
        probability("hazard", "assumed probability of a switch of context on a trial"),
        scale("cue_concentration", meaning, "", 1.0, 1.5),
    ]


@dataclass(frozen=True, eq=False)
class ContextLearner:
    """Gives beliefs (rows, contexts, padded sets). NaN in `cues` or `category` is no news."""

    starts: np.ndarray  # rows on which the belief is flat again
    cells: np.ndarray
    cues: np.ndarray  # directions (rows, 2)
    category: np.ndarray
    p_positive: np.ndarray  # of each context

    def __call__(self, theta: Theta) -> np.ndarray:
        places = directions(context_angles(len(self.p_positive)))
        values = padded(theta["hazard"], theta["cue_concentration"])
        news = self.starts, self.cues, self.category
        result = np.empty((len(self.starts), len(places), values.shape[2]))
        filter_contexts(*news, places, self.p_positive, self.cells, values, result)
        return result

    def with_cues_turned(self, turn: np.ndarray) -> "ContextLearner":
        return replace(self, cues=directions(np.arctan2(self.cues[:, 1], self.cues[:, 0]) + turn))


def no_news(trials: pd.DataFrame) -> np.ndarray:
    return np.full(len(trials), np.nan)

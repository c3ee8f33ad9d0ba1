"""Two common uses of `Model.with_learner`."""

from collections.abc import Callable
from typing import Any

from dynobs.models.base import Model
from dynobs.models.discrimination.priors import PriorModel
from dynobs.models.localisation.learners import CloudLocaliser
from dynobs.models.own.declaring import Declared

Function = Callable[..., Any]


def reliability_learner(
    name: str, init: Function, step: Function, parameters: Declared = (), **options: Any
) -> Model:
    """A localisation observer that learns the light's reliability by your rule.

    `step` sees a row's cloud and returns `(state, precision of one dot)`.

    Parameters
    ----------
    name, init, step, parameters
        As in `Model.with_learner`.
    **options
        Its other keywords, apart from `drives`.

    Returns
    -------
    Model
        The new model.

    Examples
    --------
    >>> def step(last_sd, visual_sd, carry):
    ...     return visual_sd, (1 - carry) / visual_sd**2 + carry / last_sd**2
    >>> dynobs.reliability_learner("one-back", lambda: 10.0, step, {"carry": (0, 1)})
    """
    model = CloudLocaliser()
    return model.with_learner(name, init, step, parameters, drives="dot_precision", **options)


def context_learner(
    name: str, init: Function, step: Function, parameters: Declared = (), **options: Any
) -> Model:
    """A two-choice observer that learns which side is more likely by your rule.

    `step` returns `(state, probability that this row's stimulus is positive)`. A row's `category`
    and `stimulus` may change the state, and not that row's probability.

    Parameters
    ----------
    name, init, step, parameters
        As in `Model.with_learner`.
    **options
        Its other keywords, apart from `drives`.

    Returns
    -------
    Model
        The new model.

    Examples
    --------
    >>> def step(average, category, rate):
    ...     return average + rate * (category - average), average
    >>> dynobs.context_learner("follower", lambda: 0.5, step, {"rate": (0, 1)})
    """
    return PriorModel().with_learner(name, init, step, parameters, drives="p_positive", **options)

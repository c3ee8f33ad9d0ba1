"""The variational belief beside an exact filter on a grid (Appendix 2, figure 3).

As in that figure, both learn from the dots alone. Beliefs are about θ, the dots' log precision.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.models import model
from dynobs.models.localisation.grid import GridObserver
from dynobs.studies.beierholm.paper import BAYESIAN
from dynobs.trials import in_order, numbers, session_starts

_SPACING = 0.015  # of the grid, fine enough to draw


@dataclass(frozen=True, eq=False)
class _Beliefs:
    clouds: pd.DataFrame
    theta: np.ndarray  # (points,)
    current: np.ndarray  # (rows, points): densities from each cloud alone
    exact: np.ndarray  # (rows, points)
    mean: np.ndarray  # (rows,): the variational belief
    sd: np.ndarray


def grid_comparison(
    trials: pd.DataFrame, params: Mapping[str, float], rows: int = 200
) -> pd.DataFrame:
    """The mean and SD of θ under both filters, on the first `rows` rows of the first session.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    params
        The Bayesian learner's values by name.
    rows
        The number of rows to filter.

    Returns
    -------
    DataFrame
        A row for each of those rows.

    Examples
    --------
    >>> beierholm.grid_comparison(clouds, params, rows=20)
    """
    found = _filter(trials, params, rows)
    mass = found.exact / found.exact.sum(axis=1, keepdims=True)
    mean = mass @ found.theta
    return pd.DataFrame(
        {
            "row": np.arange(1, len(mean) + 1),
            "visual_sd": found.clouds["visual_sd"].to_numpy(),
            "variational_mean": found.mean,
            "exact_mean": mean,
            "variational_sd": found.sd,
            "exact_sd": np.sqrt(np.sum(mass * (found.theta - mean[:, None]) ** 2, axis=1)),
        }
    )


def grid_posteriors(
    trials: pd.DataFrame, params: Mapping[str, float], rows: int = 8
) -> pd.DataFrame:
    """The densities of θ after each of the first `rows` rows, with the dots' `sd` at each θ.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    params
        The Bayesian learner's values by name.
    rows
        The number of rows to filter.

    Returns
    -------
    DataFrame
        A row for each of those rows and each θ of the grid.

    Examples
    --------
    >>> beierholm.grid_posteriors(clouds, params, rows=3)
    """
    found = _filter(trials, params, rows)
    n, z = len(found.mean), (found.theta - found.mean[:, None]) / found.sd[:, None]
    return pd.DataFrame(
        {
            "row": np.repeat(np.arange(1, n + 1), len(found.theta)),
            "theta": np.tile(found.theta, n),
            "sd": np.tile(np.exp(-found.theta / 2), n),
            "current_cloud": found.current.ravel(),
            "variational": (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / found.sd[:, None]).ravel(),
            "exact": found.exact.ravel(),
        }
    )


def _filter(trials: pd.DataFrame, params: Mapping[str, float], rows: int) -> _Beliefs:
    ordered = in_order(trials)
    clouds = ordered[np.cumsum(session_starts(ordered)) == 1].head(
        whole_number("rows", rows, 1, 10_000)
    )
    silent = clouds.assign(auditory=np.nan, response=np.nan)
    given = {name: params[name] for name in ("kappa", "sigma_prior") if name in params}
    unused = {"sigma_auditory": 1, "p_common": 0.5, "lapse": 0}  # they act only through a sound
    beliefs = model(BAYESIAN, buttons=[-1, 1], fixed=unused).beliefs(silent, given)
    gridded = model("grid-learner", buttons=[-1, 1], fixed=unused, spacing=_SPACING).likelihood(
        silent
    )
    space, observer = gridded.space, cast(GridObserver, gridded.observer)
    theta, mass = observer.suited_to(space.vector(given)).posterior(space.vector(given))
    exact = mass / (theta[1] - theta[0])
    likelihoods = _log_likelihoods(clouds, theta, given["sigma_prior"])
    mean, sd = beliefs["theta_mean"].to_numpy(), beliefs["theta_precision"].to_numpy() ** -0.5
    return _Beliefs(clouds, theta, _density(likelihoods, theta), exact, mean, sd)


def _log_likelihoods(clouds: pd.DataFrame, theta: np.ndarray, sigma_prior: float) -> np.ndarray:
    """log p(dots | θ) up to a constant, with the source and the cloud's centre integrated out."""
    mean, sd, n = (numbers(clouds, name)[:, None] for name in ("visual", "visual_sd", "n_dots"))
    spread = sigma_prior**2 + (1 + 1 / n) * np.exp(-theta)
    return (n - 1) / 2 * (theta - sd**2 * np.exp(theta)) - (np.log(spread) + mean**2 / spread) / 2


def _density(logs: np.ndarray, theta: np.ndarray) -> np.ndarray:
    values = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return values / values.sum(axis=-1, keepdims=True) / (theta[1] - theta[0])

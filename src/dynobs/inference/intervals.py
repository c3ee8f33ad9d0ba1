"""Intervals at any level, from what a fit has stored. They need no model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from dynobs.inference.coordinates import Angles

Columns = Mapping[str, list[Any]]  # a fit's `parameters`


def intervals(own: Columns, draws: np.ndarray | None, level: float) -> np.ndarray:
    """The ends (2, parameters): quantiles of the draws where those serve, or else profiles."""
    tails = np.array([1 - level, 1 + level]) / 2
    central = None if draws is None else np.quantile(np.concatenate(draws), tails, 0)
    if "angle_sd" in own:
        return _stored_wald(own, central, ndtri(tails[1]))
    if "profile" not in own:
        return np.asarray(central)
    profile = _from_profiles(own, ndtri(tails[1]))
    if draws is None:
        return profile
    return np.where(needs_profile(own, draws.shape[1], level), profile, np.asarray(central))


def needs_profile(own: Columns, n_replicates: int, level: float) -> np.ndarray:
    """The parameters for which the percentiles of a bootstrap would mislead."""
    none = np.zeros(len(own["parameter"]), bool)
    shares = np.array([len(each) / n_replicates for each in own.get("unlimited", ())] or none)
    return np.array(own.get("on_bound", none), bool) | too_many_unlimited(shares, level)


def too_many_unlimited(shares: np.ndarray, level: float = 0.95) -> np.ndarray:
    """A few unlimited replicates lie in a tail, and change no percentile. Half of a tail may."""
    return shares > (1 - level) / 4


def _angles(own: Columns) -> Angles:
    limits = np.array([own["lower_limit"], own["upper_limit"]])
    return Angles(limits[0], limits[1], np.array(own["logarithmic"], bool))


def _from_profiles(own: Columns, score: float) -> np.ndarray:
    """Each profile has rows of (score, lower, upper). Beyond the last, its slope continues."""
    first, angles = next(filter(None, own["profile"]), None), _angles(own)
    if first is None:
        return np.full((2, len(own["profile"])), np.nan)
    tables = np.array([each or np.full(np.shape(first), np.nan) for each in own["profile"]])
    scores, points = np.array(first)[:, 0], angles.points(tables.T[1:])
    after = int(np.clip(np.searchsorted(scores, score), 1, len(scores) - 1))
    share = max((score - scores[after - 1]) / (scores[after] - scores[after - 1]), 0)
    found = points[:, after - 1] + share * (points[:, after] - points[:, after - 1])
    return angles.values(np.clip(found, -angles.limit, angles.limit))


def _stored_wald(own: Columns, central: np.ndarray | None, score: float) -> np.ndarray:
    """Fits in format 1 hold the curvature, and keep the intervals that they were saved with."""
    reach = score * np.array(own["angle_sd"])
    wald = _angles(own).interval(np.array(own["estimate"]), reach)
    if central is None:
        return wald
    widest = np.array([np.minimum(central[0], wald[0]), np.maximum(central[1], wald[1])])
    return np.where(np.array(own["on_bound"], bool) | np.isinf(reach), widest, central)

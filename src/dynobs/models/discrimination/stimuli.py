"""What an observer knows of the stimuli, from the user's options or else from the table."""

from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.models.discrimination.decision import Gaussians, Levels
from dynobs.trials import binary, in_order, numbers, refuse, subject_rows

MOST_LEVELS = 50  # a table with more distinct stimuli has continuous ones
_ZERO_ADVICE = "Give the standard with --zero (in Python, subtract it from the stimulus)."
_ROUNDING = 0.011  # how far from 1 a row of probabilities typed to two places may sum


def checked_array(name: str, given: Any, dimensions: int) -> np.ndarray | None:
    """An option as finite floats, or None if it is not given."""
    if given is None:
        return None
    shape = "a list of numbers" if dimensions == 1 else "equally long lists of numbers in a list"
    try:
        values = np.array(given, float, ndmin=dimensions)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != dimensions or not values.size or not np.isfinite(values).all():
        raise InputError(f"{name} must be {shape}, not {given!r}.")
    return values


def checked_distributions(levels: Any, probabilities: Any) -> tuple[Any, Any]:
    """The options `levels` and `stimulus_probabilities` as arrays, or None."""
    levels = checked_array("levels", levels, 1)
    table = checked_array("stimulus_probabilities", probabilities, 2)
    if levels is not None and (np.diff(levels) <= 0).any():
        raise InputError(f"levels must ascend, and {levels.tolist()} do not.")
    if table is None:
        return levels, None
    if (table < 0).any() or (np.abs(table.sum(axis=1) - 1) > _ROUNDING).any():
        raise InputError("Each row of stimulus_probabilities must be probabilities that sum to 1.")
    return levels, table / table.sum(axis=1, keepdims=True)


def feedback(trials: pd.DataFrame) -> np.ndarray:
    """Each row's `category`; without that column, the stimulus's side, and ½ where it is 0."""
    if "category" in trials:
        return binary(trials, "category")
    return (1 + np.sign(numbers(trials, "stimulus"))) / 2


def discrete_levels(trials: pd.DataFrame) -> np.ndarray | None:
    """The distinct stimuli, or None if they are draws from two overlapping categories."""
    stimulus = numbers(trials, "stimulus")
    levels = np.unique(stimulus)
    overlap = ((feedback(trials) - 0.5) * stimulus < 0).any()
    return None if "category_mean" in trials or overlap or len(levels) > MOST_LEVELS else levels


def levels_are_common(trials: pd.DataFrame) -> bool:
    """Whether all subjects saw the same stimuli, so that their trials can be pooled."""
    stimulus = numbers(trials, "stimulus")
    each = subject_rows(trials, strict=False).values()
    n_levels = len(np.unique(stimulus))
    return all(len(np.unique(stimulus[rows])) == n_levels for rows in each)


def frequencies(trials: pd.DataFrame, levels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The share of each group's stimuli (groups, levels) that lie nearest to each level."""
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, numbers(trials, "stimulus"))
    counts = np.zeros((groups.max() + 1, len(levels)))
    np.add.at(counts, (groups[groups >= 0], nearest[groups >= 0]), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def known_levels(levels: np.ndarray, table: np.ndarray, zero_follows_context: bool) -> Levels:
    """The decision rule for distributions (contexts, levels). A stimulus of 0 counts half to
    each side, or else as the context's other stimuli do."""
    _check_levels(levels, table)
    sides = table * np.sign(levels)
    if zero_follows_context:
        lean = sides.sum(axis=1) / np.maximum(np.abs(sides).sum(axis=1), np.finfo(float).tiny)
        sides = np.where(levels == 0, table * lean[:, None], sides)
    return Levels(levels, sides)


def two_categories(
    trials: pd.DataFrame,
    p_positive: np.ndarray,
    levels: np.ndarray | None = None,
    table: np.ndarray | None = None,
) -> Levels | Gaussians:
    """The decision rule for components that differ only in their odds of the positive category."""
    levels = discrete_levels(trials) if levels is None else levels
    if levels is None:
        mean, sd = _gaussian_categories(trials)
        return Gaussians(mean, sd, p_positive)
    if table is None:
        table = frequencies(trials, levels, np.zeros(len(trials), np.intp))
    _check_levels(levels, table)
    up = table.mean(axis=0) * (1 + np.sign(levels))
    down = table.mean(axis=0) * (1 - np.sign(levels))
    sides = np.outer(p_positive, up / up.sum()) - np.outer(1 - p_positive, down / down.sum())
    return Levels(levels, sides)


def _check_levels(levels: np.ndarray, table: np.ndarray) -> None:
    if table.shape[1] != len(levels):
        raise InputError(
            f"stimulus_probabilities has {table.shape[1]} columns for the {len(levels)} levels "
            f"{levels.tolist()}. Give `levels`, and a probability for each."
        )
    if not (table[:, levels < 0].any() and table[:, levels > 0].any()):
        raise InputError(
            f"The stimuli ({levels[0]:g} to {levels[-1]:g}) must lie on both sides of 0, the "
            f"border between the two responses. {_ZERO_ADVICE}"
        )


def _gaussian_categories(trials: pd.DataFrame) -> list[np.ndarray]:
    """Each row's `category_mean` and `category_sd`: the table's columns, or else estimates."""
    found = []
    for index, column in enumerate(("category_mean", "category_sd")):
        if column in trials:
            values = numbers(trials, column)
            problem = "is not above 0 (the two categories lie at ±category_mean)"
            refuse(trials, values < 0 if index else values <= 0, column, problem)
        else:
            values = np.full(len(trials), _estimated_categories(trials)[index])
        found.append(values)
    return found


def _estimated_categories(trials: pd.DataFrame) -> tuple[float, float]:
    folded = numbers(trials, "stimulus") * (2 * binary(trials, "category") - 1)
    folded = folded[~np.isnan(folded)]
    if not folded.size:
        raise InputError(
            f"The stimulus takes more than {MOST_LEVELS} values. Give a `category` column for two "
            "Gaussian categories, or the option `levels` to round the stimuli to."
        )
    if folded.mean() <= 0:
        raise InputError(
            "Category 1 has the lower stimuli, so the coding of `category` looks reversed."
        )
    return float(folded.mean()), float(folded.std())


def refuse_another_origin(trials: pd.DataFrame) -> None:
    """Refuse stimuli that are plainly not round 0, which these observers take as the border."""
    stimulus, category = numbers(trials, "stimulus"), feedback(trials)
    middle, is_round_zero = float(np.median(stimulus)), True
    if ((category - 0.5) * stimulus < 0).any() and (category == 0).any() and (category == 1).any():
        down, up = stimulus[category == 0], stimulus[category == 1]
        middle, error = (
            (up.mean() + down.mean()) / 2,
            stimulus.std() / np.sqrt(min(map(len, (up, down)))),
        )
        is_round_zero = abs(middle) < abs(up.mean() - down.mean()) / 8 + 3 * error
    if not is_round_zero or min((stimulus < 0).mean(), (stimulus > 0).mean()) < 0.02:
        raise InputError(
            f"The stimuli lie round {middle:.3g}, but this observer takes 0 as the border between "
            f"the two responses, so they must lie on both sides of 0. {_ZERO_ADVICE}"
        )


def refuse_hidden_stimulus(trials: pd.DataFrame, model: str) -> None:
    """Nobody predicts a trial's category far better than the past allows, without a stimulus."""
    if "category" not in trials:
        raise InputError(
            f"{model} found no column 'stimulus'. Name it with --column stimulus=THEIRS. If the "
            "task had none, pass --option task=prediction."
        )
    trials = in_order(trials)
    response, category = binary(trials, "response"), np.nan_to_num(binary(trials, "category"))
    past = [np.roll(category, k) for k in range(1, 11)]
    design = np.column_stack([np.ones(len(trials)), *past])[~np.isnan(response)]
    both = np.column_stack([response, category])[~np.isnan(response)]
    rest = both - design @ np.linalg.lstsq(design, both)[0]
    sizes = np.linalg.norm(rest, axis=0)
    if (sizes > 1e-6).all() and rest.prod(axis=1).sum() / sizes.prod() > 0.2 + 4 / np.sqrt(
        len(rest)
    ):
        raise InputError(
            f"{model} found no column 'stimulus', but the responses follow each trial's category "
            "as if there were one. Name it with --column stimulus=THEIRS. If the subjects did "
            "predict the category unseen, pass --option task=prediction."
        )

"""What a discrimination table shows without any model: its task, and the choices made."""

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.trials import (
    ONLY_SUBJECT,
    binary,
    checked_table,
    in_order,
    labels,
    lost_trials,
    merge_spellings,
    numbers,
    require,
    session_starts,
)
from dynobs.trials.contexts import context_ages, signed_contexts

MOST_LEVELS = 15  # more stimuli than this are binned


def task_statistics(trials: pd.DataFrame) -> pd.DataFrame:
    """For each subject and `phase`: trials, responses, the true hazard and the cue's validity.

    The hazard is the share of switches among the trials that follow one of the same session.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.

    Returns
    -------
    DataFrame
        A row for each subject and phase.

    Examples
    --------
    >>> analysis.task_statistics(trials)
    """
    table = _ordered(trials, ["context"])
    follows = ~session_starts(table) & (lost_trials(table) == 0)
    columns = {
        "answered": ~np.isnan(binary(table, "response")),
        "switch": np.where(follows, context_ages(table) == 1, np.nan),
        "valid": _cue_is_valid(table),
    }
    groups = table.assign(**columns).groupby(_present(table, "subject", "phase"), **_AS_GIVEN)
    return groups.agg(
        n_trials=("answered", "size"),
        n_responses=("answered", "sum"),
        hazard=("switch", "mean"),
        cue_validity=("valid", "mean"),
    ).reset_index()


def switch_distribution(trials: pd.DataFrame) -> pd.DataFrame:
    """For each `phase`, the `n_trials` and `share` at each count of `trials_since_switch`.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.

    Returns
    -------
    DataFrame
        A row for each phase and count.

    Examples
    --------
    >>> analysis.switch_distribution(trials)
    """
    table = _ordered(trials, ["context"])
    table, phase = table.assign(trials_since_switch=context_ages(table)), _present(table, "phase")
    counts = table.groupby([*phase, "trials_since_switch"], dropna=False, observed=True).size()
    totals = counts.groupby(phase, **_AS_GIVEN).transform("sum") if phase else counts.sum()
    return pd.DataFrame({"n_trials": counts, "share": counts / totals}).reset_index()


def choice_proportions(trials: pd.DataFrame) -> pd.DataFrame:
    """`p_positive` and `n_trials` by subject, phase, contrast, context and stimulus.

    A subject with more than 15 distinct stimuli has them in 9 bins of equal count, each shown at
    its mean.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.

    Returns
    -------
    DataFrame
        A row for each subject, condition and stimulus.

    Examples
    --------
    >>> analysis.choice_proportions(trials)
    """
    table = _ordered(trials, ["stimulus", "response"])
    table = table.assign(stimulus=numbers(table, "stimulus"), response=binary(table, "response"))
    table["stimulus"] = table.groupby("subject", **_AS_GIVEN)["stimulus"].transform(_binned)
    keys = _present(table, "subject", "phase", "contrast", "context", "stimulus")
    found = table.groupby(keys, **_AS_GIVEN)["response"].agg(n_trials="count", p_positive="mean")
    return found.reset_index().sort_values("stimulus", kind="stable", ignore_index=True)


def with_contexts(trials: pd.DataFrame) -> pd.DataFrame:
    """The table with `p_positive` as its `context`, if it has only the former."""
    stands_in = "context" not in trials and "p_positive" in trials
    return trials.assign(context=trials["p_positive"]) if stands_in else trials


def favoured_sides(trials: pd.DataFrame) -> np.ndarray | None:
    """The side (±1, or 0) that each row's context favours, if it is signed or a probability."""
    try:
        context = numbers(trials, "context")
        is_probability = ((context > 0) & (context < 1)).all()
        return np.sign(context - 0.5 if is_probability else signed_contexts(trials))
    except InputError:
        return None


_AS_GIVEN = {"sort": False, "dropna": False, "observed": True}


def _ordered(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    trials = checked_table(trials)
    require(trials, columns, "This analysis")
    trials = merge_spellings(trials, _present(trials, "phase", "contrast", "context", "cue"))
    return in_order(trials if "subject" in trials else trials.assign(subject=ONLY_SUBJECT))


def _present(trials: pd.DataFrame, *columns: str) -> list[str]:
    return [column for column in columns if column in trials]


def _cue_is_valid(trials: pd.DataFrame) -> np.ndarray:
    """NaN where there is no cue, and throughout if cues are not named like the contexts."""
    if "cue" not in trials:
        return np.full(len(trials), np.nan)
    (cue, cues), (context, contexts) = labels(trials, "cue"), labels(trials, "context")
    valid = np.array([*cues, ""])[cue] == np.array([*contexts, ""])[context]
    return np.where((cue >= 0) & bool(set(cues) & set(contexts)), valid, np.nan)


def _binned(stimulus: pd.Series) -> pd.Series:
    if stimulus.nunique() <= MOST_LEVELS:
        return stimulus
    return stimulus.groupby(pd.qcut(stimulus, 9, labels=False, duplicates="drop")).transform("mean")

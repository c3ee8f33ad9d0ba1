"""What follows from a learner and its parameters: predictions, medians, memory and accuracy."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.models import Model, Params
from dynobs.streams import resolve_seed, stream
from dynobs.trials import numbers, previous, refuse, require, session_starts, subject_rows, text

HORIZON_WEIGHT = 0.05


def predicted_trials(model: Model, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
    """The trials with the model's mean response in place of each observed one.

    The weights' regression is linear, so any analysis of this table gives the model's weights
    without the noise of a simulation. Missed trials stay missed.

    Parameters
    ----------
    model
        A localisation model.
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    params
        Values by name, or a table of each subject's own, as `fit.estimates()` gives it.

    Returns
    -------
    DataFrame
        A copy of the trials.

    Examples
    --------
    >>> analysis.auditory_weights(beierholm.predicted_trials(learner, clouds, params))
    """
    probabilities = model.predict(trials, params)
    mean = probabilities.to_numpy() @ probabilities.columns.to_numpy(float)
    if "response" in trials:
        mean[np.isnan(numbers(trials, "response", missing=True))] = np.nan
    return trials.assign(response=mean)


def median_values(summary: pd.DataFrame) -> dict[str, float]:
    """One fit's parameters, each at its median over subjects."""
    return summary.groupby("parameter")["estimate"].median().to_dict()


def median_parameters(
    summaries: Iterable[pd.DataFrame], bootstrap: int = 2000, seed: int | None = None
) -> pd.DataFrame:
    """Table 2: each parameter's median over subjects, with a 95% bootstrap interval.

    Parameters
    ----------
    summaries
        One `fit.summary()` for each model.
    bootstrap
        How many times the subjects are resampled.
    seed
        The seed of the random numbers.

    Returns
    -------
    DataFrame
        A row for each model and parameter.

    Examples
    --------
    >>> beierholm.median_parameters([fit.summary(), rival.summary()], seed=1)
    """
    seed, bootstrap = resolve_seed(seed), whole_number("bootstrap", bootstrap, 100, 100_000)
    rows = []
    for names, cells in pd.concat(summaries).groupby(["model", "parameter"], sort=False):
        values, rng = cells["estimate"].dropna().to_numpy(), stream(seed, "medians", *names)
        interval = [np.nan, np.nan]
        if len(values) > 1:
            medians = np.median(rng.choice(values, (bootstrap, len(values))), axis=1)
            interval = list(np.percentile(medians, [2.5, 97.5]))
        rows.append([*names, np.median(values), *interval, len(values)])
    return pd.DataFrame(
        rows, columns=["model", "parameter", "median", "lower", "upper", "n_subjects"]
    )


def memory_horizon(trials: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """How long ago a cloud was that has 5% of the current one's weight, for each subject.

    `summary` is an exponential learner's. It steps once a row, so `seconds` is log 0.05 / log γ
    times `step`, the subject's mean time between rows.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    summary
        The `fit.summary()` of an exponential learner.

    Returns
    -------
    DataFrame
        A row for each subject.

    Examples
    --------
    >>> found = pd.DataFrame({"subject": [1], "parameter": "gamma", "estimate": 0.25})
    >>> beierholm.memory_horizon(clouds, found)
    """
    require(trials, ["time"], "A memory horizon")
    require(summary, ["subject", "parameter", "estimate"], "A memory horizon")
    gammas = summary.loc[summary["parameter"] == "gamma", ["subject", "estimate"]]
    if gammas.empty:
        raise InputError("A memory horizon needs a fit with the parameter gamma.")
    steps = _mean_steps(trials)
    step = np.array([steps.get(text(subject), np.nan) for subject in gammas["subject"]])
    with np.errstate(divide="ignore"):  # γ = 0 remembers nothing, and γ = 1 never forgets
        rows = -math.log(HORIZON_WEIGHT) / np.abs(np.log(gammas["estimate"].to_numpy()))
    table = gammas.rename(columns={"estimate": "gamma"}).reset_index(drop=True)
    return table.assign(step=step, seconds=rows * step)


def tracking_error(model: Model, trials: pd.DataFrame, params: Params) -> pd.DataFrame:
    """The median and mean absolute error of a learner's variance, in percent of the nominal one.

    Parameters
    ----------
    model
        A learner of the dots' variance.
    trials
        Its trials, with the column `visual_sd_nominal`.
    params
        Values by name, or a table of each subject's own, as `fit.estimates()` gives it.

    Returns
    -------
    DataFrame
        The model's label and the two errors.

    Examples
    --------
    >>> beierholm.tracking_error(learner, clouds, params)
    """
    require(trials, ["visual_sd_nominal"], "A tracking error")
    sd = numbers(trials, "visual_sd_nominal")
    refuse(trials, sd <= 0, "visual_sd_nominal", "is not above 0")
    beliefs = model.beliefs(trials, params)
    if "visual_variance" not in beliefs:
        raise InputError(f"{model.label} does not estimate the dots' variance.")
    error = percent_errors(beliefs["visual_variance"].to_numpy(), sd)
    return pd.DataFrame({"model": [model.label], "median": np.median(error), "mean": error.mean()})


def percent_errors(variance: np.ndarray, nominal_sd: np.ndarray) -> np.ndarray:
    return 100 * np.abs(variance / nominal_sd**2 - 1)


def _mean_steps(trials: pd.DataFrame) -> dict[str, float]:
    """Each subject's mean time between rows. A gap of ten times the usual one is a break."""
    steps = {}
    for subject, rows in subject_rows(trials).items():
        own = trials.iloc[rows]
        time = numbers(own, "time")
        gaps = pd.Series(time - previous(time, session_starts(own)))
        steps[text(subject)] = gaps[gaps.between(0, 10 * gaps.median())].mean()
    return steps

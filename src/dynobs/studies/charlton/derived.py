"""What follows from a fit's parameters: aligned bias, normalised bias and assumed dynamics.

Each quantity is computed at the estimates. For one that rests on several parameters, the interval
comes from the posterior draws or bootstrap replicates, and is NaN for a fit that has neither.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynobs.analysis.contexts import favoured_sides, task_statistics, with_contexts
from dynobs.analysis.significance import t_test
from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.models import Model
from dynobs.models.discrimination.choices import ThresholdObserver
from dynobs.models.discrimination.context_filter import context_angles
from dynobs.models.discrimination.glm import StaticGlm
from dynobs.models.discrimination.ideal import IdealObserver
from dynobs.models.discrimination.priors import PriorModel
from dynobs.models.discrimination.sdt import SignalDetection
from dynobs.numerics import WIDTH
from dynobs.studies.charlton.fitted import Fitted, each_subject, interval, with_ends
from dynobs.trials import session_starts

_TRAJECTORIES = 400  # draws for which a learner is run over all the trials
_NO_SLOPE = "The slope of the curve is not known, so neither is its shift."
_GLM_WEIGHTS = ("w_stimulus", "w_context", "w_dynamic", "gamma")
_ALWAYS = 10  # a GLM's curve reaches this S, the paper's, even where the trials do not


def derived_tables(fit: Fit, level: float = 0.95) -> dict[str, pd.DataFrame]:
    """The tables that suit this fit's model and trials; none for a model of another task.

    Parameters
    ----------
    fit
        Any fit.
    level
        The share of probability that the intervals hold.

    Returns
    -------
    dict
        The tables by name.

    Examples
    --------
    >>> charlton.derived_tables(rival)["normalised_bias"]
    """
    model, trials, tables = fit.model, with_contexts(fit.trials), {}
    signed = "context" in trials and np.any(favoured_sides(trials))
    if signed and _has_constant_curves(model) and "context" in fit.trials:
        tables["normalised_bias"] = normalised_bias(fit, level)
        # Pooled estimates are not independent, and have the population's table instead.
        if len(fit.subjects) > 1 and fit.population is None:
            tables["group_bias"] = group_bias(tables["normalised_bias"])
    if signed and _has_bias_over_time(fit):
        tables["aligned_bias"] = aligned_bias(fit, level)
    if _has_filter(fit) and "context" in trials and trials["context"].notna().all():
        tables["assumed_dynamics"] = assumed_dynamics(fit, level)
    return {name: table for name, table in tables.items() if len(table)}


def aligned_bias(fit: Fit, level: float = 0.95, longest: int = 100) -> pd.DataFrame:
    """The shift of the threshold towards the context, by subject, contrast and S up to `longest`.

    For a GLM it is (w_context + w_dynamic·f(S))/w_stimulus. For an observer with beliefs it is
    the mean over the trials at that S in contexts that favour a side, which `n_trials` counts.
    It is NaN, with a `note`, where the responses do not clearly depend on the stimulus.

    Parameters
    ----------
    fit
        A fit of `static-glm`, `dynamic-glm` or a learner of the context.
    level
        The share of probability that the intervals hold.
    longest
        The largest number of trials since a switch (S) to report.

    Returns
    -------
    DataFrame
        A row for each subject, contrast and `trials_since_switch`.

    Examples
    --------
    >>> charlton.aligned_bias(fit, longest=10)
    """
    if not _has_bias_over_time(fit):
        raise InputError(f"{fit.label} has no aligned bias that follows the trials since a switch.")
    is_glm = isinstance(fit.model, StaticGlm)
    longest, parts = whole_number("longest", longest, 1, 10_000), []
    for own in each_subject(fit):
        conditions = list(own.conditions(own.sides != 0))
        find = _glm_curves if is_glm else _threshold_curves
        for (names, rows), (ages, bias) in zip(
            conditions, find(own, conditions, longest), strict=True
        ):
            counts = np.bincount(own.ages[rows], minlength=ages.max(initial=0) + 1)[ages]
            lost = (own.is_flat if is_glm else own.is_step)(int(rows.argmax()))
            columns = {"trials_since_switch": ages, "n_trials": counts}
            columns |= interval("aligned_bias", bias * np.nan if lost else bias, level)
            parts.append(pd.DataFrame(names | columns).assign(note=_NO_SLOPE * lost))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def normalised_bias(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """The SDT model's `sigma`, `aligned_bias` and their ratio, by subject and contrast.

    σ and the ratio are NaN where the best curve is a step; the fit's notes name those subjects.

    Parameters
    ----------
    fit
        A fit of `sdt` to trials with a `context`.
    level
        The share of probability that the intervals hold.

    Returns
    -------
    DataFrame
        A row for each subject and contrast.

    Examples
    --------
    >>> charlton.normalised_bias(rival)
    """
    if not _has_constant_curves(fit.model):
        raise InputError(
            "The normalised bias needs a fit of sdt with no formula or learner for sigma and "
            f"aligned_bias, and {fit.label} is not one."
        )
    found = []
    for own in each_subject(fit):
        for names, rows in own.conditions(own.sides != 0):
            row = int(rows.argmax())
            known = np.nan if own.is_step(row) else 1.0
            ratio = own.at("aligned_bias", row) / own.at("sigma", row)
            found.append(
                names
                | with_ends("sigma", known * own.parameter("sigma", row, level))
                | with_ends("aligned_bias", own.parameter("aligned_bias", row, level))
                | interval("normalised_bias", known * ratio, level)
            )
    return pd.DataFrame(found)


def group_bias(biases: pd.DataFrame) -> pd.DataFrame:
    """Two-sided t-tests against 0 of each subject's mean in a `normalised_bias` table."""
    means = biases.groupby("subject", sort=False)[["aligned_bias", "normalised_bias"]].mean()
    counts = {
        name: {"n": means[name].count(), "n_positive": (means[name] > 0).sum()} for name in means
    }
    return pd.DataFrame(
        {"model": biases["model"][0], "quantity": name, **counts[name], **t_test(values)}
        for name, values in means.items()
    )


def assumed_dynamics(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """The hazard and cue reliability that each subject assumes, beside those of their trials.

    `cue_reliability` is the belief in the cued context after one cue and a flat prior.

    Parameters
    ----------
    fit
        A fit of `ideal-observer` or `distribution-learner`.
    level
        The share of probability that the intervals hold.

    Returns
    -------
    DataFrame
        A row for each subject, and for each condition if the parameters vary.

    Examples
    --------
    >>> charlton.assumed_dynamics(fit)
    """
    if not _has_filter(fit):
        raise InputError(f"{fit.label} assumes no hazard and no reliability of a cue.")
    cosines, found = np.cos(context_angles(len(fit.model.options["contexts"]))), []
    for own in each_subject(fit):
        levels = own.likelihood.space.levels
        varied = [fit.model.constraints.vary.get(n, ()) for n in ("hazard", "cue_concentration")]
        for names, rows in own.conditions(True, [*varied[0], *varied[1]]):
            # Rows that are left out split their session, so that no switch is counted across them.
            pieces = np.cumsum(~rows | session_starts(own.trials))
            table = own.trials.assign(session=pieces).drop(columns="phase", errors="ignore")
            truth, row = task_statistics(table[rows]).iloc[0], int(rows.argmax())
            if levels["hazard"]:
                names["true_hazard"] = truth["hazard"]
                names |= with_ends("hazard", own.parameter("hazard", row, level))
            if levels["cue_concentration"]:
                kappa = own.parameter("cue_concentration", row, level)
                reliability = 1 / np.exp(np.outer(cosines - 1, kappa)).sum(axis=0)
                names["true_cue_validity"] = truth["cue_validity"]
                names |= with_ends("cue_reliability", reliability)
            found += [names] * bool(levels["hazard"] or levels["cue_concentration"])
    return pd.DataFrame(found)


Curves = Iterator[tuple[np.ndarray, np.ndarray]]  # for each condition, S and the bias (S, sets)


def _glm_curves(own: Fitted, conditions: list[Any], longest: int) -> Curves:
    model = own.fit.model
    assert isinstance(model, StaticGlm)
    for _, rows in conditions:
        ages = np.arange(1, min(longest, max(_ALWAYS, own.ages[own.sides != 0].max())) + 1)
        given = {
            name: own.at(name, int(rows.argmax())) for name in _GLM_WEIGHTS if name in model.records
        }
        yield ages, model.context_weights(given, ages) / given["w_stimulus"]


def _threshold_curves(own: Fitted, conditions: list[Any], longest: int) -> Curves:
    observer = own.likelihood.observer
    assert isinstance(observer, ThresholdObserver)
    spaced = np.linspace(0, len(own.values) - 1, min(len(own.values), _TRAJECTORIES))
    values = own.values[spaced.astype(int)]
    sums = np.zeros((len(conditions), longest + 1, len(values)))
    kept = [rows & (own.ages <= longest) for _, rows in conditions]
    for first in range(0, len(values), WIDTH):
        block = slice(first, first + WIDTH)
        thresholds = observer.graph.evaluate(values[block], observer.threshold)[0]
        aligned = -own.sides[:, None] * thresholds
        for total, rows in zip(sums, kept, strict=True):
            np.add.at(total[:, block], own.ages[rows], aligned[rows])
    for total, rows in zip(sums, kept, strict=True):
        ages, counts = np.unique(own.ages[rows], return_counts=True)
        yield ages, total[ages] / counts[:, None]


def _are_plain(model: Model, *names: str) -> bool:
    """Whether these parameters have one value in each condition."""
    changing = {*model.formulas, *(name for each in model.learners for name in each.drives)}
    return changing.isdisjoint(names)


def _has_constant_curves(model: Model) -> bool:
    return isinstance(model, SignalDetection) and _are_plain(model, "sigma", "aligned_bias")


def _has_bias_over_time(fit: Fit) -> bool:
    model = fit.model
    if isinstance(model, StaticGlm):
        return _are_plain(model, *_GLM_WEIGHTS)
    return isinstance(model, IdealObserver) or (
        isinstance(model, PriorModel) and model.has_stimulus(fit.trials)
    )


def _has_filter(fit: Fit) -> bool:
    names, model = ("hazard", "cue_concentration"), fit.model
    return (
        {*names} <= {*model.records} and "contexts" in model.options and _are_plain(model, *names)
    )

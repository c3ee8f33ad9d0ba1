"""Does the weight depend on past noise? Eq. 2 and Appendix 1 of Beierholm et al. (2020).

Every function takes the options of `auditory_weights`. `sd_change` is half of the difference
between the next bin's SD and the previous bin's. With `centred=False` it is eq. 2's: a bin's SD
less the previous bin's. That one is biased. It is partly symmetric in time, so it picks up the
curvature of a weight that has no memory.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dynobs.analysis.regression import grouped_regression
from dynobs.analysis.significance import t_test, two_sided_p
from dynobs.analysis.weights import auditory_weights, name_gaps
from dynobs.errors import InputError

TERMS = ["visual_sd", "sd_change"]


def noise_slopes(trials: pd.DataFrame, *, centred: bool = True, **binning: Any) -> pd.DataFrame:
    """Each subject's slopes in weight ~ visual_sd + sd_change, over the bins.

    `included` is the paper's inclusion criterion: p < 0.05 for the slope on the current SD.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    centred
        Whether the change in SD is the centred one. False gives the paper's eq. 2, which is biased.
    **binning
        The options of `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each subject.

    Examples
    --------
    >>> analysis.noise_slopes(clouds)
    """
    return _slopes(_with_change(trials, centred, binning))


def noise_tests(trials: pd.DataFrame, *, centred: bool = True, **binning: Any) -> pd.DataFrame:
    """The t-test of each slope of `noise_slopes` across subjects, with Cohen's d.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    centred
        Whether the change in SD is the centred one. False gives the paper's eq. 2, which is biased.
    **binning
        The options of `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each of the two slopes.

    Examples
    --------
    >>> analysis.noise_tests(clouds)
    """
    weights = _with_change(trials, centred, binning)
    slopes = _slopes(weights)
    return _tests({term: slopes[f"beta_{term}"] for term in TERMS}, weights)


def noise_mixed_models(
    trials: pd.DataFrame, *, centred: bool = True, **binning: Any
) -> pd.DataFrame:
    """Mixed models of the weights without and with `sd_change`, and their likelihood ratio.

    Both have an intercept for each subject, and are fitted by maximum likelihood.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    centred
        Whether the change in SD is the centred one. False gives the paper's eq. 2, which is biased.
    **binning
        The options of `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for the reduced model, and one for the full model.

    Examples
    --------
    >>> analysis.noise_mixed_models(clouds)
    """
    weights = _with_change(trials, centred, binning)
    known = weights.dropna(subset=["weight", *TERMS])
    if _slopes(weights)["beta_sd_change"].count() < 2:
        raise InputError(_too_few(weights))
    table = pd.DataFrame([_mixed_model(known, TERMS[:1]), _mixed_model(known, TERMS)])
    table.insert(0, "model", ["reduced", "full"])
    ratio = 2 * table["log_likelihood"].diff().clip(lower=0)
    return table.assign(
        bic=table["n_parameters"] * np.log(len(known)) - 2 * table["log_likelihood"],
        likelihood_ratio=ratio,
        p=special.chdtrc(1, ratio),
        note=name_gaps(weights),
    )


def previous_location_tests(trials: pd.DataFrame, **binning: Any) -> pd.DataFrame:
    """Tests across subjects of the previous cloud's pull, β_previous.

    The rows test its mean over bins, and Fisher's z of its correlation over bins with the SD of
    the current and of the previous trial.

    Parameters
    ----------
    trials
        Localisation trials, with `time`, `auditory`, `visual`, `visual_sd` and `response`.
    **binning
        The options of `auditory_weights`.

    Returns
    -------
    DataFrame
        A row for each test.

    Examples
    --------
    >>> analysis.previous_location_tests(clouds)
    """
    weights = auditory_weights(trials, **binning | {"previous_location": True})
    known = weights.dropna(subset="beta_previous")
    by_subject = known.groupby("subject", sort=False)
    values = {"beta_previous": by_subject["beta_previous"].mean()}
    for column in ("visual_sd", "previous_sd"):
        subject, names = pd.factorize(known["subject"])
        slope, error, count = grouped_regression(
            subject, len(names), known[[column]].to_numpy(), known["beta_previous"].to_numpy()
        )
        # With t = slope / error, Fisher's z of the correlation is asinh(t / √df).
        z = np.arcsinh(_ratio(slope, error)[:, 0] / np.sqrt(np.maximum(count - 2, 1)))
        values[f"z_with_{column}"] = pd.Series(z)
    return _tests(values, weights)


def _with_change(trials: pd.DataFrame, centred: bool, binning: dict[str, Any]) -> pd.DataFrame:
    """The weights, with `sd_change`. The last bin comes before the first."""
    weights = auditory_weights(trials, **binning)
    sd = weights["visual_sd"].to_numpy().reshape(-1, weights["bin"].max() + 1)
    before, after = np.roll(sd, 1, axis=1), np.roll(sd, -1, axis=1)
    change = ((after - before) / 2 if centred else sd - before).ravel()
    orphan = np.isnan(change) & (weights["note"] == "")
    return weights.assign(
        sd_change=change, note=weights["note"].mask(orphan, "beside an empty bin")
    )


def _slopes(weights: pd.DataFrame) -> pd.DataFrame:
    subject, names = pd.factorize(weights["subject"])
    slopes, errors, count = grouped_regression(
        subject, len(names), weights[TERMS].to_numpy(), weights["weight"].to_numpy()
    )
    p = two_sided_p(_ratio(slopes, errors), count[:, None] - 3)
    gaps = weights[weights["note"] != ""]
    notes = {
        name: name_gaps(cells.drop(columns="subject"))
        for name, cells in gaps.groupby("subject", sort=False)
    }
    return pd.DataFrame(
        {"subject": names, "n_bins": count}
        | {f"beta_{term}": slopes[:, index] for index, term in enumerate(TERMS)}
        | {f"p_{term}": p[:, index] for index, term in enumerate(TERMS)}
        | {"included": p[:, 0] < 0.05, "note": [notes.get(name, "") for name in names]}
    )


def _ratio(slopes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return slopes / np.where(errors > 0, errors, np.nan)


def _tests(values: dict[str, pd.Series], weights: pd.DataFrame) -> pd.DataFrame:
    if max(each.nunique() for each in values.values()) < 2:
        raise InputError(_too_few(weights))
    rows = [{"term": term} | t_test(each) for term, each in values.items()]
    return pd.DataFrame(rows).assign(note=name_gaps(weights))


def _too_few(weights: pd.DataFrame) -> str:
    need = "A group test needs two subjects who differ, with weights at several visual SDs."
    return f"{need} {name_gaps(weights)}".strip()


def _mixed_model(weights: pd.DataFrame, terms: list[str]) -> dict[str, float]:
    from statsmodels.regression.mixed_linear_model import MixedLM

    fixed = np.column_stack([np.ones(len(weights)), weights[terms]])
    model = MixedLM(weights["weight"].to_numpy(), fixed, pd.factorize(weights["subject"])[0])
    with warnings.catch_warnings():
        # Subjects who are alike put the variance on its bound at 0. Gradient methods stall there,
        # and statsmodels warns of standard errors that are not used here.
        warnings.simplefilter("ignore")
        fitted = model.fit(reml=False, method="nm", xtol=1e-4, ftol=1e-9, maxiter=500)
    slopes = dict.fromkeys(TERMS, np.nan) | dict(zip(terms, fitted.fe_params[1:], strict=True))
    return {f"beta_{term}": slope for term, slope in slopes.items()} | {
        "n_parameters": len(terms) + 3,
        "log_likelihood": fitted.llf,
    }

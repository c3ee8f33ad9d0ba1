"""Comparing fits of the same trials."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from dynobs.comparison.same_data import common_subjects
from dynobs.comparison.selection import group_selection
from dynobs.errors import InputError, unknown
from dynobs.inference import Fit
from dynobs.trials import text

Fits = Iterable[Fit] | Mapping[str, Fit]
Families = Mapping[str, Sequence[str]]

# What each criterion is multiplied by, to stand for the log evidence.
AS_LOG_EVIDENCE = {"log_evidence": 1.0, "waic": -0.5, "loo": -0.5, "bic": -0.5, "aic": -0.5}
# The criteria that each method of fitting gives. The first is its default.
CRITERIA = {"mcmc": tuple(AS_LOG_EVIDENCE), "ml": ("bic", "aic")}
_PREDICTIVE = ("waic", "loo")  # these come from the draws, which pooling makes dependent
_SUMMED = ("log_likelihood", "log_evidence", "aic", "bic", "waic")


def compare(
    fits: Fits, criterion: str | None = None, prior: float = 1.0, families: Families | None = None
) -> pd.DataFrame:
    """Compare models by their summed scores and by random-effects selection.

    Parameters
    ----------
    fits
        Fits of the same trials. A dict gives the models new names.
    criterion
        "log_evidence", "waic", "loo", "bic" or "aic". The default is the log evidence, or BIC if
        a fit lacks it.
    prior
        The Dirichlet count of each model, or of each family.
    families
        The names of each family's models. The table then compares the families.

    Returns
    -------
    DataFrame
        A row for each model or family, in the order given. `delta` is how much worse its summed
        criterion is than the best one, and `selected_by` names the criterion behind `frequency`,
        `exceedance` and `protected_exceedance`.

    Examples
    --------
    >>> dynobs.compare([fit, rival], criterion="waic")
    """
    named = _named(fits)
    criterion, selected_by = _criteria(named, criterion)
    evidence, independent = _log_evidence(named, [criterion, selected_by], families)
    if families is None:
        shared = [name for name in _SUMMED if all(_has(fit, name) for fit in named.values())]
        sums = pd.DataFrame({name: _table(named, name, evidence.index).sum() for name in shared})
    else:
        sums = pd.DataFrame(index=evidence.columns)
        sums["models"] = [", ".join(_listed(members)) for members in families.values()]
    sums[criterion] = evidence.sum() / AS_LOG_EVIDENCE[criterion]
    sums["delta"] = (evidence.sum().max() - evidence.sum()) / abs(AS_LOG_EVIDENCE[criterion])
    sums = sums.assign(criterion=criterion, n_subjects=len(evidence))
    if left_out := {text(subject) for fit in named.values() for subject in fit.failures}:
        sums["left_out"] = ", ".join(sorted(left_out))
    table = sums.join(group_selection(independent, prior)).assign(selected_by=selected_by)
    return table.rename_axis("model" if families is None else "family").reset_index()


def compare_pairs(fits: Fits, criterion: str | None = None, prior: float = 1.0) -> pd.DataFrame:
    """Compare each model with each rival alone.

    Parameters
    ----------
    fits, criterion, prior
        As in `compare`.

    Returns
    -------
    DataFrame
        A row for each ordered pair of models. `difference` is how much worse the model's summed
        criterion is than its rival's, so a negative one favours the model.

    Examples
    --------
    >>> dynobs.compare_pairs([fit, rival])
    """
    named = _named(fits)
    criterion, selected_by = _criteria(named, criterion)
    evidence, independent = _log_evidence(named, [criterion, selected_by])
    sums = evidence.sum() / abs(AS_LOG_EVIDENCE[criterion])
    rows = [
        {"model": model, "rival": rival, "difference": sums[rival] - sums[model]}
        | group_selection(independent[[model, rival]], prior).iloc[0].to_dict()
        for model, rival in permutations(named, 2)
    ]
    return pd.DataFrame(rows)


def criterion_table(fits: Fits, criterion: str | None = None) -> pd.DataFrame:
    """Subjects × models. A subject whose fit failed for one model is left out for all."""
    named = _named(fits)
    return _table(named, _criteria(named, criterion)[0], common_subjects(named))


def criterion_name(criterion: str) -> str:
    """A criterion as it is written in a sentence."""
    return "log evidence" if criterion == "log_evidence" else criterion.upper()


def _table(fits: dict[str, Fit], criterion: str, subjects: Iterable[str]) -> pd.DataFrame:
    columns = {}
    for name, fit in fits.items():
        scores = fit.loo() if criterion == "loo" else fit.scores()
        columns[name] = scores[criterion].set_axis(scores["subject"].map(text))[list(subjects)]
    return pd.DataFrame(columns)


def _log_evidence(
    fits: dict[str, Fit], criteria: list[str], families: Families | None = None
) -> list[pd.DataFrame]:
    """For each criterion, subjects × models or families."""
    subjects = common_subjects(fits)
    tables = [_table(fits, each, subjects) * AS_LOG_EVIDENCE[each] for each in criteria]
    return tables if families is None else [_by_family(table, families) for table in tables]


def _by_family(evidence: pd.DataFrame, families: Families) -> pd.DataFrame:
    """A family's evidence is the mean of its models', so its size gives it no advantage."""
    members = {family: _listed(names) for family, names in families.items()}
    if len(members) < 2 or not all(members.values()):
        raise InputError("Name two or more families, each with at least one model.")
    listed = [name for names in members.values() for name in names]
    for name in listed:
        if name not in evidence:
            raise unknown("model", name, evidence.columns)
    for name in evidence:
        if (count := listed.count(name)) != 1:
            raise InputError(f"Each model must be in one family, and {name} is in {count}.")
    means = {f: logsumexp(evidence[own], axis=1) - np.log(len(own)) for f, own in members.items()}
    return pd.DataFrame(means, evidence.index)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _named(fits: Fits) -> dict[str, Fit]:
    """Fits by label. Those that share a label are told apart by number."""
    if isinstance(fits, Mapping):
        named = dict(fits)
    else:
        listed = [fits] if isinstance(fits, Fit) else list(fits)
        labels = [fit.label for fit in listed]
        named = {
            label if labels.count(label) == 1 else f"{label} #{labels[: n + 1].count(label)}": fit
            for n, (label, fit) in enumerate(zip(labels, listed, strict=True))
        }
    if len(named) < 2:
        raise InputError("A comparison needs two or more fits.")
    return named


def _has(fit: Fit, score: str) -> bool:
    if score == "loo":
        return fit.method == "mcmc"
    return all(score in result.scores for result in fit.results.values())


def _criteria(fits: dict[str, Fit], asked: str | None) -> tuple[str, str]:
    """The criterion to sum, and the one for selection, which needs independent subjects."""
    # After maximum likelihood, a model's own evidence is not integrated over its free parameters.
    is_mixed = len({fit.method for fit in fits.values()}) > 1
    has_evidence = all(_has(fit, "log_evidence") for fit in fits.values())
    default = "log_evidence" if has_evidence and not is_mixed else "bic"
    criterion = default if asked is None else asked
    if criterion == "log_evidence" and has_evidence and is_mixed:
        raise InputError("The log evidence differs in kind between ml and mcmc. Use one method.")
    if criterion not in AS_LOG_EVIDENCE:
        raise unknown("criterion", asked, AS_LOG_EVIDENCE)
    for name, fit in fits.items():
        if not _has(fit, criterion):
            cause = "was fitted by ml" if fit.method == "ml" else "has no such score"
            raise InputError(
                f"{criterion} needs a posterior's score, and {name} {cause}. Fit each subject "
                "again by mcmc, or choose the criterion bic."
            )
    pooled = any(fit.population for fit in fits.values())
    return criterion, default if pooled and criterion in _PREDICTIVE else criterion

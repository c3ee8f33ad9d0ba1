"""Comparing fits of the same trials."""

from collections.abc import Iterable, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from dynobs.comparison.selection import group_selection
from dynobs.errors import InputError, unknown
from dynobs.inference import Fit
from dynobs.trials import numbers, text

Fits = Iterable[Fit] | Mapping[str, Fit]

CRITERIA = ("waic", "loo", "aic", "bic")
_STIMULI = ("auditory", "visual", "visual_sd", "stimulus")


def compare(fits: Fits, criterion: str | None = None, prior: float = 1.0) -> pd.DataFrame:
    """A row a model, in the order given: summed scores, then random-effects selection.

    The criterion (by default WAIC, or AIC if a fit is by maximum likelihood) over −2 serves as
    the log evidence. `delta` is its sum less the best model's. A dict names the models.
    """
    named = _named(fits)
    criterion = _criterion(named, criterion)
    table = criterion_table(named, criterion)
    scores = [fit.scores().set_index("subject") for fit in named.values()]
    shared = [n for n in ("log_likelihood", "aic", "bic", "waic") if all(n in s for s in scores)]
    kept = [each[each.index.map(text).isin(table.index)] for each in scores]
    sums = pd.DataFrame([each[shared].sum() for each in kept], table.columns)
    sums[criterion] = table.sum()
    sums["delta"] = sums[criterion] - sums[criterion].min()
    sums = sums.assign(criterion=criterion, n_subjects=len(table))
    left_out = {text(subject) for fit in named.values() for subject in fit.failures}
    if left_out:
        sums["left_out"] = ", ".join(sorted(left_out))
    return sums.join(group_selection(table / -2, prior)).rename_axis("model").reset_index()


def compare_pairs(fits: Fits, criterion: str | None = None, prior: float = 1.0) -> pd.DataFrame:
    """Each model against each rival alone. A negative `difference` favours the model."""
    table = criterion_table(fits, criterion)
    rows = [
        {"model": model, "rival": rival, "difference": (table[model] - table[rival]).sum()}
        | group_selection(table[[model, rival]] / -2, prior).iloc[0].to_dict()
        for model, rival in permutations(table.columns, 2)
    ]
    return pd.DataFrame(rows)


def criterion_table(fits: Fits, criterion: str | None = None) -> pd.DataFrame:
    """Subjects × models. A subject whose fit failed for one model is left out for all."""
    named = _named(fits)
    criterion = _criterion(named, criterion)
    subjects = _same_trials(named)
    columns = {}
    for name, fit in named.items():
        scores = fit.loo() if criterion == "loo" else fit.scores()
        columns[name] = scores[criterion].set_axis(scores["subject"].map(text))[subjects]
    return pd.DataFrame(columns)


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


def _criterion(fits: dict[str, Fit], asked: str | None) -> str:
    maximised = [name for name, fit in fits.items() if fit.method != "mcmc"]
    if asked is None:
        return "aic" if maximised else "waic"
    if asked not in CRITERIA:
        raise unknown("criterion", asked, CRITERIA)
    if asked in ("waic", "loo") and maximised:
        raise InputError(f"{asked} needs a posterior, and {maximised[0]} was fitted by ml.")
    return asked


def _same_trials(fits: dict[str, Fit]) -> list[str]:
    """The subjects to compare, once every fit is known to have scored the same responses."""
    failed = {text(subject) for fit in fits.values() for subject in fit.failures}
    (first, reference), *others = ((name, _scored(fit, failed)) for name, fit in fits.items())
    for name, scored in others:
        refusal = f"Cannot compare {first} with {name}, as they were fitted to different trials:"
        for subject in sorted(set(reference) ^ set(scored)):
            raise InputError(f"{refusal} only one of them has subject {subject}.")
        for subject, ours in reference.items():
            difference = _difference(ours, scored[subject])
            if difference:
                raise InputError(f"{refusal} for subject {subject}, {difference}.")
    if len({fit.spec["options"].get("buttons") == "continuous" for fit in fits.values()}) > 1:
        raise InputError("Cannot compare densities of continuous reports with buttons' chances.")
    if not reference:
        raise InputError("No subject has a fit for every model.")
    return list(reference)


def _scored(fit: Fit, skipped: set[str]) -> dict[str, dict[str, np.ndarray]]:
    """Each subject's scored responses, with their weights and stimuli."""
    trials = fit.trials
    numeric = [n for n in _STIMULI if n in trials and pd.api.types.is_numeric_dtype(trials[n])]
    columns = {name: numbers(trials, name, missing=True) for name in ["response", *numeric]}
    columns["weights"] = fit.weights
    counted = ~np.isnan(columns["response"]) & (fit.weights > 0)
    return {
        text(subject): {name: values[rows[counted[rows]]] for name, values in columns.items()}
        for subject, rows in fit.rows.items()
        if text(subject) not in skipped
    }


def _difference(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> str | None:
    if len(ours["response"]) != len(theirs["response"]):
        return f"they score {len(ours['response']):,} and {len(theirs['response']):,} responses"
    for name in ours:
        if name in theirs and not np.allclose(ours[name], theirs[name], 1e-9, 0, equal_nan=True):
            return f"the values of {name!r} differ"
    return None

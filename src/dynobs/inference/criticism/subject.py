"""All the checks of one subject's fit, and their notes."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.inference.criticism.advice import ADVICE_COLUMNS, best_additions
from dynobs.inference.criticism.columns import kinds_of_report
from dynobs.inference.criticism.identifiability import from_the_prior, trade_offs
from dynobs.inference.criticism.residuals import CHECK_COLUMNS, check_residuals, worst_first
from dynobs.inference.ml import maximise
from dynobs.models import Likelihood

if TYPE_CHECKING:
    from dynobs.inference.result import Fit

_MOST_PROBABILITIES = 3_000_000  # of a subject: 50,000 continuous reports
_MOST_POOLED = 120_000  # rows
_A_HINT = 0.2  # additions take time to try, and are tried if some check's p-value is below this
MOST_DRAWS = 1000
POOLED = "(all subjects)"  # stands for a subject's name
_NO_ADVICE = pd.DataFrame(columns=ADVICE_COLUMNS)


class Criticism(NamedTuple):
    checks: pd.DataFrame
    advice: pd.DataFrame
    notes: list[tuple[str, bool]]  # each text, and whether the fit needs attention


def single_trials(fit: Fit, subject: Hashable) -> tuple[pd.DataFrame, Likelihood]:
    """A subject's trials in order, with a row for each count and no masked responses."""
    rows = fit.rows[subject]
    if not (fit.weights[rows] % 1).any():
        rows = np.repeat(rows, np.maximum(fit.weights[rows], 1).astype(np.intp))
    trials, scored = fit._trials.iloc[rows], fit.weights[rows] > 0
    likelihood = fit.model.likelihood(trials, 1.0 * scored)
    if not scored.all():
        trials = trials.assign(response=trials["response"].where(scored))
    return trials, likelihood


def criticise(fit: Fit) -> dict[Hashable, Criticism]:
    """Each subject's checks, and those of their pooled residuals, which show smaller misfits."""
    found: dict[Hashable, Criticism] = {}
    parts: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for subject in fit.subjects:
        try:
            found[subject], trials, predicted = _criticise(fit, subject)
        except InputError as error:  # as for a saved fit of a user's model, without its code
            notes = [(f"The fit was not checked. {error}", False)]
            found[subject] = Criticism(pd.DataFrame(columns=CHECK_COLUMNS), _NO_ADVICE, notes)
        else:
            parts += [(trials, predicted)] * (sum(len(own) for own, _ in parts) < _MOST_POOLED)
    if len(parts) > 1:
        trials, predicted = map(pd.concat, zip(*parts, strict=True))
        checks = check_residuals(kinds_of_report(trials, fit.model), predicted.sort_index(axis=1))
        found[POOLED] = Criticism(checks, _NO_ADVICE, [(n, True) for n in _misfit_note(checks)])
    return found


def _maximum(fit: Fit, subject: Hashable) -> dict[str, float]:
    """The checks use the likelihood's maximum: the pull of a prior would pass for a misfit."""
    own = fit.results[subject].parameters
    if "maximum" not in own:  # in a fit of format 1
        found = maximise(fit.likelihood(subject), np.array([own["estimate"]]))
        own = own | {"maximum": found.values.tolist()}
    return dict(zip(own["parameter"], own["maximum"], strict=True))


def _criticise(fit: Fit, subject: Hashable) -> tuple[Criticism, pd.DataFrame, pd.DataFrame]:
    (trials, likelihood), params = single_trials(fit, subject), _maximum(fit, subject)
    if len(likelihood.responses) * len(trials) > _MOST_PROBABILITIES:
        raise InputError("Its table of probabilities would take too much memory.")
    chances = likelihood.probabilities(likelihood.space.vector(params))
    predicted = pd.DataFrame(chances, columns=likelihood.responses)
    kinds = kinds_of_report(trials, fit.model)
    checks = check_residuals(kinds, predicted)
    if (fit.weights[fit.rows[subject]] != 1).any():
        likelihood = fit.likelihood(subject)
    advice, peak = _NO_ADVICE, fit.results[subject].scores["log_likelihood"]
    if checks["p_value"].min() < _A_HINT:
        extended = _extended(fit, subject, all(each.in_sequence for each in kinds))
        advice = best_additions(likelihood, params, peak, extended)
    serious = [*_misfit_note(checks), *map(_advice_note, advice.head(1).to_dict("records"))]
    routine = _identifiability_notes(fit, subject, likelihood)
    notes = [(note, note in serious) for note in serious + routine]
    return Criticism(checks, advice, notes), trials, predicted


def _extended(fit: Fit, subject: Hashable, in_sequence: bool) -> dict[str, Likelihood]:
    rows, found = fit.rows[subject], {}
    trials = fit._trials.iloc[rows]
    for flag, model in fit.model.extensions(trials).items():
        if in_sequence or "lag(" not in flag:
            with suppress(InputError):  # these trials cannot identify the addition
                found[flag] = model.likelihood(trials, fit.weights[rows])
    return found


def _misfit_note(checks: pd.DataFrame) -> list[str]:
    failed = worst_first(checks)
    if failed.empty:
        return []
    return [
        f"The model does not fit: its residuals vary with {', '.join(failed['against'].unique())}. "
        f"It explains {failed['explained'].iloc[0]:.0%} of the explainable deviance."
    ]


def _advice_note(own: dict[Hashable, Any]) -> str:
    gain = f"{float(format(own['gain'], '.2g')):,.0f}"
    return f"Freeing {own['frees']} would gain about {gain} in log-likelihood: {own['advice']}"


def _identifiability_notes(fit: Fit, subject: Hashable, likelihood: Likelihood) -> list[str]:
    draws, space, vague = fit.results[subject].draws, likelihood.space, []
    if draws is not None and fit.method == "mcmc":
        draws = np.concatenate(draws)
        draws = draws[:: -(-len(draws) // MOST_DRAWS)]
        # In a pooled fit, the population takes the place of the prior.
        vague = from_the_prior(space, draws) if fit.population is None else []
    else:
        draws = None
    pairs = trade_offs(likelihood, space.vector(fit.params(subject)), draws)
    return [
        *(f"The estimate of {name} depends much on its prior." for name in vague),
        *(f"{a} and {b} trade off: the data limit only a combination of them." for a, b in pairs),
    ]

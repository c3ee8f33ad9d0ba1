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
from dynobs.trials import Accepted

if TYPE_CHECKING:
    from dynobs.inference.result import Fit

MOST_ROWS = 60_000  # of a subject, for residuals and figures; a tenth for continuous reports
MOST_DRAWS = 1000
POOLED = "(all subjects)"  # stands for a subject's name
_NO_ADVICE = pd.DataFrame(columns=ADVICE_COLUMNS)


class Criticism(NamedTuple):
    checks: pd.DataFrame
    advice: pd.DataFrame
    notes: list[tuple[str, bool]]  # each text, and whether the fit needs attention


def fitted_rows(fit: Fit, subject: Hashable) -> tuple[pd.DataFrame, np.ndarray]:
    """A subject's trials in order, with a row for each count, and which responses were masked."""
    rows = fit.rows[subject]
    weights = fit.weights[rows]
    if not (weights % 1).any():
        rows = np.repeat(rows, np.maximum(weights, 1).astype(np.intp))
    rows = rows[: MOST_ROWS // (10 if "response_range" in fit.model.options else 1)]
    return fit._trials.iloc[rows], fit.weights[rows] == 0


def criticise(fit: Fit) -> dict[Hashable, Criticism]:
    """Each subject's checks, and those of their pooled residuals, which show smaller misfits."""
    found: dict[Hashable, Criticism] = {}
    parts: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for subject in fit.subjects:
        try:
            trials, masked = fitted_rows(fit, subject)
            params = _maximum(fit, subject)
            predicted = fit.model.predict(Accepted(trials), params)
            trials = trials.assign(response=trials["response"].mask(masked))
            found[subject] = _criticise(fit, subject, params, trials, predicted)
        except InputError as error:  # as for a saved fit of a user's model, without its code
            notes = [(f"The fit was not checked. {error}", False)]
            found[subject] = Criticism(pd.DataFrame(columns=CHECK_COLUMNS), _NO_ADVICE, notes)
        else:
            parts += [(trials, predicted)] * (sum(len(own) for own, _ in parts) < 2 * MOST_ROWS)
    if len(parts) > 1:
        trials, predicted = map(pd.concat, zip(*parts, strict=True))
        checks = check_residuals(trials, predicted.sort_index(axis=1))
        found[POOLED] = Criticism(checks, _NO_ADVICE, [(n, True) for n in _misfit_note(checks)])
    return found


def _maximum(fit: Fit, subject: Hashable) -> dict[str, float]:
    """The checks use the likelihood's maximum: the pull of a prior would pass for a misfit."""
    own = fit.results[subject].parameters
    if "maximum" not in own:  # in a fit of format 1
        found = maximise(fit.likelihood(subject), np.array([own["estimate"]]))
        own = own | {"maximum": found.values.tolist()}
    return dict(zip(own["parameter"], own["maximum"], strict=True))


def _criticise(
    fit: Fit,
    subject: Hashable,
    params: dict[str, float],
    trials: pd.DataFrame,
    predicted: pd.DataFrame,
) -> Criticism:
    likelihood = fit.likelihood(subject)
    checks = check_residuals(trials, predicted)
    in_sequence = all(each.in_sequence for each in kinds_of_report(trials))
    peak = fit.results[subject].scores["log_likelihood"]
    advice = best_additions(likelihood, params, peak, _extended(fit, subject, in_sequence))
    serious = [*_misfit_note(checks), *map(_advice_note, advice.head(1).to_dict("records"))]
    routine = _identifiability_notes(fit, subject, likelihood)
    return Criticism(checks, advice, [(note, note in serious) for note in serious + routine])


def _extended(fit: Fit, subject: Hashable, in_sequence: bool) -> dict[str, Likelihood]:
    rows, found = fit.rows[subject], {}
    trials = fit._trials.iloc[rows]
    for flag, model in getattr(fit.model, "extensions", lambda _: {})(trials).items():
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
    return f"Freeing {own['frees']} would gain about {gain} in log-likelihood: add {own['add']}"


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

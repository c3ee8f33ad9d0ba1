"""Predictive checks: tests of the residuals in bins, from the model's exact probabilities.

A trial's probabilities are given all earlier responses. If the model is right, its residual then
has mean 0 and is uncorrelated with the past, even for an observer who reacts to their own choices.
So a sum of residuals over any bin has a known variance, and no simulation is needed. Fitting the
parameters to the same responses makes the tests conservative.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from dynobs.inference.criticism.columns import Reports, bin_codes
from dynobs.trials import numbers

CHECK_COLUMNS = ["report", "against", "chi_square", "df", "p_value", "misfit", "explained"]
FALSE_ALARMS = 0.02  # for all of a subject's checks together
_BINS = 6

# Each check's quantity, and the one by whose sign its bins are split. Without that split, an effect
# on sensitivity or on the weight of a cue would cancel between the two sides.
_AGAINST = {
    "the stimulus": ("stimulus", None),
    "the disparity": ("disparity", None),
    "the visual noise": ("visual noise", "disparity"),
    "the trend of the noise": ("trend of the noise", "disparity"),
    "the previous response": ("previous response", None),
    "earlier responses": ("earlier responses", None),
    "the previous outcome": ("previous choice and outcome", None),
    "the previous stimulus": ("previous stimulus", None),
    "the previous disparity": ("previous disparity", None),
    "the trials since a switch": ("trials since a switch", "direction of the switch"),
    "time": ("trials so far", "stimulus"),
}
CALIBRATION, SPREAD = "the prediction", "the prediction (in spread)"


class Residuals(NamedTuple):
    """For each row, a statistic of the response less its mean, and its predicted moments."""

    values: np.ndarray
    variance: np.ndarray
    fourth_moment: np.ndarray

    @classmethod
    def of(cls, statistic: np.ndarray, chances: np.ndarray, chosen: np.ndarray) -> "Residuals":
        """`statistic` and `chances` are (rows, responses), and `chosen` is each row's response."""
        centred = statistic - (chances * statistic).sum(axis=1, keepdims=True)
        squares = centred**2
        moments = ((chances * power).sum(axis=1) for power in (squares, squares**2))
        return cls(centred[np.arange(len(chosen)), chosen], *moments)

    def chi_square(self, *binnings: np.ndarray, n_subjects: int = 1) -> tuple[float, float]:
        """The score statistic for a free correction in each bin, and its mean by chance."""
        design = np.hstack([bins[:, None] == np.unique(bins[bins >= 0]) for bins in binnings])
        design = design.astype(float)
        covariance, sums = design.T @ (self.variance[:, None] * design), self.values @ design
        # One typical surprise is added to each bin's variance. A single stray response where the
        # model is nearly certain would otherwise count as many standard errors.
        surprise = (self.fourth_moment @ design + 1e-300) / (np.diag(covariance) + 1e-300)
        # Estimates are slightly biased, most of all near a bound. That shifts each subject's sums
        # by a part of one response, and over many subjects the shifts add up faster than noise.
        surprise *= max(1, n_subjects / 2) ** 2
        inverse = np.linalg.inv(covariance + np.diag(surprise))
        return float(sums @ inverse @ sums), float(np.sum(inverse * covariance))


def check_residuals(kinds: Sequence[Reports], predicted: pd.DataFrame) -> pd.DataFrame:
    """A row for each check of one table's reports, whose `predict` is given."""
    places, found, explained, missed = predicted.columns.to_numpy(float), [], 0.0, 0.0
    responses = numbers(kinds[0].trials, "response", missing=True)[None]
    for own in kinds:
        scored = ~np.isnan(responses[0, own.rows])
        chances = np.nan_to_num(predicted.to_numpy()[own.rows[scored]])
        values, observed = own.coded(places), own.coded(responses[0, own.rows[scored]])
        if own.two_choice:
            values, chances = np.arange(2.0), chances @ (values[:, None] == np.arange(2))
        chosen = np.searchsorted((values[1:] + values[:-1]) / 2, observed)
        mean, expected = Residuals.of(values, chances, chosen), chances @ values
        binnings = {CALIBRATION: bin_codes(expected, 8, 8)}
        binnings |= {name: bins[scored] for name, bins in _binnings(own, responses, scored)}
        tests = {name: (mean, bins) for name, bins in binnings.items()}
        n = len(np.unique(own.subject))
        joint = [mean.chi_square(*binnings.values(), n_subjects=n)]
        if not own.two_choice:
            spread = Residuals.of(np.abs(values - expected[:, None]), chances, chosen)
            tests[SPREAD] = spread, binnings[CALIBRATION]
            joint.append(spread.chi_square(binnings[CALIBRATION], n_subjects=n))
        for name, (residuals, bins) in tests.items():
            n_bins = len(np.unique(bins[bins >= 0]))
            found.append((own.kind, name, residuals.chi_square(bins, n_subjects=n)[0], n_bins))
        explained += _explained_deviance(chances, chosen)
        missed += sum(statistic - by_chance for statistic, by_chance in joint)
    table = pd.DataFrame(found, columns=CHECK_COLUMNS[:4])
    p_value = special.chdtrc(table["df"], table["chi_square"])
    share = explained / (explained + max(missed, 0)) if explained > 0 else 0.0
    misfit = p_value < FALSE_ALARMS / len(table)
    return table.assign(p_value=p_value, misfit=misfit, explained=share)


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    """The failed checks, in order. The smallest p-values round to 0, so χ² breaks their ties."""
    failed = checks[checks["misfit"].astype(bool)]
    return failed.sort_values(["p_value", "chi_square"], ascending=[True, False])


def _binnings(
    own: Reports, responses: np.ndarray, scored: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    for name, (quantity, signed_by) in _AGAINST.items():
        values = own.column(quantity, responses).ravel()
        if quantity == "trials since a switch":  # most changes come early
            values = np.ceil(np.log2(np.clip(np.where(values < 1, np.inf, values), 1, 32)))
        bins = bin_codes(values, 4, _BINS) if signed_by else bin_codes(values, _BINS, 2 * _BINS)
        if len(np.unique(bins[scored & (bins >= 0)])) > 1:
            side = own.column(signed_by, responses) > 0 if signed_by else 0
            yield name, np.where(bins < 0, -1, 2 * bins + side)


def _explained_deviance(chances: np.ndarray, chosen: np.ndarray) -> float:
    """Against an observer who knows only how often each response is given."""
    own = np.maximum(chances[np.arange(len(chosen)), chosen], 1e-12)
    return 2 * float(np.log(own / (np.bincount(chosen) / len(chosen))[chosen]).sum())

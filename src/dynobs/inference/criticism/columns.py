"""The quantities that checks and figures bin the responses by.

Some depend on the responses, such as the previous choice. So each is a function of an array
(data sets, rows), and a simulated data set is binned by its own history.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dynobs.errors import unknown
from dynobs.models import Model
from dynobs.trials import labels, lost_trials, numbers, session_starts, trials_since_switch
from dynobs.trials.columns import reports
from dynobs.trials.names import COUNTED

CHOICE = "choice"  # the kind of report in a task with two choices
MOST_LEVELS = 15  # a quantity with more values is cut into bins


@dataclass(frozen=True, eq=False)
class Reports:
    """The rows that ask for one kind of report, in a table that is in order."""

    kind: str  # "choice", "auditory", "visual" or "unity"
    trials: pd.DataFrame  # the whole table
    rows: np.ndarray

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.trials.iloc[self.rows]

    @cached_property
    def two_choice(self) -> bool:
        return self.kind in (CHOICE, "unity") or self.table["response"].nunique() <= 2

    @cached_property
    def subject(self) -> np.ndarray:
        return np.nan_to_num(self.given("subject", as_codes=True)).astype(np.intp)

    @cached_property
    def in_sequence(self) -> bool:
        """False for rows that are sorted by stimulus, as counts are: they have no history."""
        shown = self.table.filter(["stimulus", "auditory", "visual"])
        if shown.empty or COUNTED in self.table:
            return COUNTED not in self.table
        alike = np.diff(pd.util.hash_pandas_object(shown, index=False).to_numpy()) == 0
        return bool(alike.sum() <= len(shown) * (0.85 if "trial" in self.table else 0.6))

    @cached_property
    def _has_no_past(self) -> np.ndarray:
        return session_starts(self.table) | (lost_trials(self.table) > 0) | (not self.in_sequence)

    def previous(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._has_no_past, np.nan, np.roll(values, 1, axis=-1))

    def given(self, *names: str, as_codes: bool = False) -> np.ndarray:
        """The first of these columns that the table has, or NaN. Text becomes codes."""
        name = next((name for name in names if name in self.table), names[0])
        if name in self.table and (as_codes or self.is_text(name)):
            codes = labels(self.table, name)[0]
            return np.where(codes < 0, np.nan, codes)
        return numbers(self.table, name, missing=True)

    def is_text(self, name: str) -> bool:
        cells = self.table[name]
        if cells.dtype.kind in "biuf":
            return False
        return bool(pd.to_numeric(cells.astype(object), "coerce").count() < cells.count())

    def level_names(self, name: str) -> list[str] | None:
        """What the codes 0, 1, ... of a quantity stand for, if it is not a number."""
        if name in self.table and name not in DERIVED and (name == "subject" or self.is_text(name)):
            return labels(self.table, name)[1]
        return _LEVEL_NAMES.get(name)

    def coded(self, responses: np.ndarray) -> np.ndarray:
        """Responses, with 1 and 0 for the two sides where there are only two."""
        if not self.two_choice:
            return responses
        border = 0.5 if self.kind in (CHOICE, "unity") else self._middle
        return np.where(np.isnan(responses), np.nan, responses > border)

    @cached_property
    def _middle(self) -> float:
        observed = self.given("response")
        return float(np.nanmin(observed) + np.nanmax(observed)) / 2

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Values (data sets, rows) less their mean for that subject and such a stimulus."""
        cells = self._stimulus_cells
        total, count = (cell_sums(cells, cells.max() + 1, y) for y in (values, 0 * values + 1))
        return values - (total / np.maximum(count, 1))[:, cells]

    @cached_property
    def _stimulus_cells(self) -> np.ndarray:
        bins = bin_codes(_stimulus(self, self.rows), 15, 40) + 1
        return self.subject * (bins.max() + 1) + bins

    def column(self, name: str, responses: np.ndarray) -> np.ndarray:
        """A derived quantity or a column of the table. NaN where it does not exist.

        `responses` is an array (data sets, rows of the whole table).
        """
        if name in DERIVED:
            return DERIVED[name](self, responses)
        if name.startswith("previous "):
            return self.previous(self.column(name.removeprefix("previous "), responses))
        if name not in self.table and name != "subject":
            raise unknown("column", name, [*self.table.columns, *DERIVED])
        return self.subject.astype(float) if name == "subject" else self.given(name)


def kinds_of_report(trials: pd.DataFrame, model: Model) -> list[Reports]:
    """The kinds of report that a table has responses for."""
    kinds = {CHOICE: np.ones(len(trials), bool)}
    if "auditory" in model.columns:
        kinds = {kind: reports(trials, kind) for kind in ("auditory", "visual", "unity")}
        kinds["auditory"] = kinds["auditory"] & trials["auditory"].notna().to_numpy()  # no frames
    answered = trials["response"].notna().to_numpy()
    return [
        Reports(kind, trials, np.flatnonzero(rows))
        for kind, rows in kinds.items()
        if answered[rows].any()
    ]


def bin_codes(values: np.ndarray, n_bins: int, most_levels: int = MOST_LEVELS) -> np.ndarray:
    """Each value's bin, or −1 for NaN. Few values get a bin each; else bins have equal counts."""
    sample = np.atleast_2d(values)[:3]
    sample = sample[~np.isnan(sample)]
    levels = np.unique(sample)
    if len(levels) <= most_levels:
        edges = (levels[1:] + levels[:-1]) / 2
    else:
        edges = np.unique(np.quantile(sample, np.arange(1, n_bins) / n_bins))
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def cell_sums(cells: np.ndarray, n_cells: int, values: np.ndarray) -> np.ndarray:
    """Sums (data sets, cells) of values (data sets, rows). NaN and the cell −1 are left out."""
    offsets = (n_cells + 1) * np.arange(len(values))[:, None]
    places = (cells + 1 + offsets).ravel()
    known = np.where(np.isnan(values), 0.0, values).ravel()
    return np.bincount(places, known, len(values) * (n_cells + 1)).reshape(len(values), -1)[:, 1:]


def _response(own: Reports, responses: np.ndarray) -> np.ndarray:
    return own.coded(responses[:, own.rows])


def _cue(own: Reports, cue: str) -> np.ndarray:
    """The dots' mean scatters round the place that was meant, which makes neater bins."""
    return own.given(*(["visual_nominal"] if cue == "visual" else []), cue)


def _stimulus(own: Reports, _: np.ndarray) -> np.ndarray:
    if own.kind == "unity":
        return (_cue(own, "auditory") + _cue(own, "visual")) / 2
    return own.given("stimulus") if own.kind == CHOICE else _cue(own, own.kind)


def _disparity(own: Reports, _: np.ndarray) -> np.ndarray:
    """The other cue's place less that of the cue that is reported."""
    difference = np.round(_cue(own, "visual") - _cue(own, "auditory"), 10)
    return -difference if own.kind == "visual" else difference


def _excess(own: Reports, responses: np.ndarray) -> np.ndarray:
    return own.centred(_response(own, responses))


def _bias(own: Reports, responses: np.ndarray) -> np.ndarray:
    if own.two_choice:
        return _excess(own, responses)
    return _response(own, responses) - own.given(own.kind)


def _category(own: Reports, _: np.ndarray) -> np.ndarray:
    coded = own.kind == CHOICE and own.table.get("category", pd.Series()).nunique() == 2
    return np.maximum(own.given("category"), 0) if coded else np.full(len(own.rows), np.nan)


def _correct(own: Reports, responses: np.ndarray) -> np.ndarray:
    return 1 - np.abs(_response(own, responses) - _category(own, responses))


def _repetition(own: Reports, responses: np.ndarray) -> np.ndarray:
    return _excess(own, responses) * (2 * own.previous(_response(own, responses)) - 1)


def _earlier_responses(own: Reports, responses: np.ndarray) -> np.ndarray:
    """The mean of the responses from two to five trials back."""
    past = [own.previous(_response(own, responses))]
    for _ in range(4):
        past.append(own.previous(past[-1]))
    return np.mean(past[1:], axis=0)


def _switches(own: Reports) -> tuple[np.ndarray, np.ndarray]:
    """Trials from a switch of context (1 on the first, 0 just before), and its direction."""
    context, starts = own.given("context", "p_positive"), session_starts(own.table)
    step, position = np.sign(context - own.previous(context)), np.arange(len(context))
    since = trials_since_switch(context, starts)
    until = trials_since_switch(context[::-1], np.roll(starts, -1)[::-1])[::-1]
    before = (until <= 5) & (since > 10)
    direction = np.r_[step, np.nan][np.where(before, position + until, position - since + 1)]
    if "context" in own.table and own.is_text("context"):  # names favour no known side
        direction[:] = np.nan
    return np.where(before, 1 - until, since) + 0 * direction, direction


def _trials_so_far(own: Reports, _: np.ndarray) -> np.ndarray:
    count = trials_since_switch(own.subject, np.arange(len(own.rows)) == 0)
    return count * (1.0 if own.in_sequence else np.nan)


def _noise(own: Reports, _: np.ndarray) -> np.ndarray:
    return own.given("visual_sd_nominal", "visual_sd")


def _noise_trend(own: Reports, responses: np.ndarray) -> np.ndarray:
    noise = _noise(own, responses)
    return np.heaviside(noise - own.previous(noise), np.nan)


def _unity(own: Reports, responses: np.ndarray) -> np.ndarray:
    """The unity report of the same presentation."""
    asked = np.flatnonzero(reports(own.trials, "unity"))
    if "presentation" not in own.trials or own.kind == "unity" or not asked.size:
        return np.full(len(own.rows), np.nan)
    keys = own.trials.columns.intersection(["subject", "session", "presentation"]).tolist()
    presentation = own.trials.groupby(keys).ngroup().fillna(-1).to_numpy(np.intp)
    same = np.full((len(responses), presentation.max() + 2), np.nan)
    same[:, presentation[asked]] = np.maximum(responses[:, asked], 0)
    same[:, -1] = np.nan
    return same[:, presentation[own.rows]]


DERIVED: dict[str, Callable[[Reports, np.ndarray], np.ndarray]] = {
    "response": _response,
    "response bias": _bias,
    "correct response": _correct,
    "repetition bias": _repetition,
    "bias towards the new context": lambda own, r: _excess(own, r) * _switches(own)[1],
    "choice and outcome": lambda own, r: 2 * _response(own, r) + _correct(own, r),
    "earlier responses": _earlier_responses,
    "unity report": _unity,
    "stimulus": _stimulus,
    "category": _category,
    "disparity": _disparity,
    "visual noise": _noise,
    "trend of the noise": _noise_trend,
    "trials since a switch": lambda own, _: _switches(own)[0],
    "direction of the switch": lambda own, _: _switches(own)[1],
    "trials so far": _trials_so_far,
}
_LEVEL_NAMES = {
    "previous choice and outcome": ["0, wrong", "0, correct", "1, wrong", "1, correct"],
    "trend of the noise": ["falling", "rising"],
    "unity report": ["different", "same"],
}

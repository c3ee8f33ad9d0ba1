"""A statistic of the responses, in bins, against the same statistic of simulated responses."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dynobs.checks import check_level, whole_number
from dynobs.inference.criticism.columns import CHOICE, Reports, bin_codes
from dynobs.inference.criticism.per_trial import estimate_and_draws
from dynobs.inference.criticism.subject import single_trials
from dynobs.streams import stream
from dynobs.trials import numbers, text

if TYPE_CHECKING:
    from dynobs.inference import Fit
    from dynobs.models import Likelihood

MOST_ROWS, MOST_SUBJECTS = 60_000, 40  # evenly spaced subjects stand in for a larger study
_FEWEST_TRIALS = 8  # behind a point
_LAGS = 5


class Points(NamedTuple):
    """A figure's points, line after line."""

    line: np.ndarray  # of names
    x: np.ndarray
    n_trials: np.ndarray
    values: np.ndarray  # (data sets, points)


class Lines(NamedTuple):
    """How a figure's rows are split into lines."""

    by: str  # the column that splits them, if any does
    codes: np.ndarray  # each row's line, or −1; for each data set, if it depends on the responses
    names: list[str]


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row's point, in each data set."""

    own: Reports
    y: np.ndarray  # (data sets, rows)
    codes: np.ndarray  # −1 for a row that is not shown
    shape: tuple[int, int]  # lines, and bins on each

    @cached_property
    def _places(self) -> np.ndarray:
        """Each value's place in a flat table. A data set's first place takes the unshown rows."""
        firsts = (math.prod(self.shape) + 1) * np.arange(len(self.y))[:, None]
        return (np.where(np.isnan(self.y), 0, self.codes + 1) + firsts).ravel()

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sums (data sets, points) of values over the answered rows, or else counts of those."""
        weights = None if values is None else np.broadcast_to(values, self.y.shape).ravel()
        sums = np.bincount(self._places, weights, len(self.y) * (math.prod(self.shape) + 1))
        return sums.reshape(len(self.y), -1)[:, 1:]


def _mean(cells: Cells) -> np.ndarray:
    return cells.total(cells.y) / cells.total()


def _share(cells: Cells) -> np.ndarray:
    counts = cells.total().reshape(-1, *cells.shape)
    return (counts / counts.sum(axis=2, keepdims=True)).reshape(len(counts), -1)


def _auditory_weight(cells: Cells) -> np.ndarray:
    """β_A / (β_A + β_V), from a regression of the response on both cues in each cell."""
    a, v, y = cells.own.given("auditory"), cells.own.given("visual"), cells.y
    cells = replace(cells, codes=np.where(np.isnan(a + v), -1, cells.codes))
    n, sum_a, sum_v, sum_y = cells.total(), *map(cells.total, (a, v, y))
    aa, vv = cells.total(a * a) - sum_a**2 / n, cells.total(v * v) - sum_v**2 / n
    av = cells.total(a * v) - sum_a * sum_v / n
    ay, vy = cells.total(a * y) - sum_a * sum_y / n, cells.total(v * y) - sum_v * sum_y / n
    return (vv * ay - av * vy) / ((vv - av) * ay + (aa - av) * vy)


@dataclass(frozen=True)
class View:
    """`y` against `x`, with a line for each level of the first of `by` that varies."""

    title: str
    kinds: tuple[str, ...]  # the reports that it suits
    x: str
    y: str = "response"
    by: tuple[str, ...] = ()
    needs_lines: bool = False
    statistic: Callable[[Cells], np.ndarray] = _mean
    y_label: str = ""
    edges: tuple[float, ...] = ()  # of the bins of x, where bins of equal counts would not do


_CHOICES, _PLACES = (CHOICE,), ("auditory", "visual")
_RELIABILITY = ("visual_level", "visual noise")
VIEWS = {
    "psychometric": View(
        "Psychometric curves", _CHOICES, "stimulus", by=("context", "p_positive", "contrast")
    ),
    "history": View(
        "Curves by the previous choice",
        _CHOICES,
        "stimulus",
        by=("previous choice and outcome", "previous response"),
        needs_lines=True,
    ),
    "switch": View(
        "Choices round a switch",
        _CHOICES,
        "trials since a switch",
        "bias towards the new context",
        edges=(-4.5, -1.5, 0.5, 1.5, 2.5, 3.5, 5.5, 8.5, 13.5, 20.5, 30.5),
    ),
    "kernel": View("Lag kernels", _CHOICES, "trials back", y_label="change in P(1)"),
    "repetition": View("Repeating the last choice", _CHOICES, "subject", "repetition bias"),
    "time": View("Accuracy over time", _CHOICES, "trials so far", "correct response"),
    "weight": View(
        "The weight of the sound",
        _PLACES,
        "visual noise",
        by=("trend of the noise",),
        statistic=_auditory_weight,
        y_label="auditory weight",
    ),
    "bias": View("The pull of the other cue", _PLACES, "disparity", "response bias", _RELIABILITY),
    "bias_by_unity": View(
        "The pull, by the unity report",
        _PLACES,
        "disparity",
        "response bias",
        ("unity report",),
        needs_lines=True,
    ),
    "unity": View("Unity reports", ("unity",), "disparity", by=_RELIABILITY, y_label='P("same")'),
    "response": View("Mean responses", _PLACES, "stimulus", by=_RELIABILITY),
    "distribution": View(
        "Response distributions",
        _PLACES,
        "response",
        by=("disparity",),
        statistic=_share,
        y_label="share of responses",
    ),
    "aftereffect": View("The after-effect", ("auditory",), "previous disparity", "response bias"),
}


def shown_subjects(fits: Sequence[Fit]) -> list[str]:
    """The subjects that all the fits have, or evenly spaced ones if they are many."""
    fitted = set.intersection(*({text(subject) for subject in fit.subjects} for fit in fits))
    subjects = [text(subject) for subject in fits[0].subjects if text(subject) in fitted]
    stride = max(-(-len(fits[0].weights) // MOST_ROWS), -(-len(subjects) // MOST_SUBJECTS))
    return subjects[::stride]


def simulated(
    likelihood: Likelihood, trials: pd.DataFrame, sets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One subject's responses, and below them a simulated data set for each set of values."""
    observed = numbers(trials, "response", missing=True)
    likelihood = likelihood.given_paths(np.median(sets, axis=0))
    drawn = [likelihood.simulate(values, rng)[:MOST_ROWS] for values in sets]
    return np.where(np.isnan(observed[:MOST_ROWS]), np.nan, [observed[:MOST_ROWS], *drawn])


def replicates(fit: Fit, subjects: Sequence[Hashable], n: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Some subjects' trials in order, and their responses above n data sets from the fit."""
    tables, responses, n = [], [], whole_number("simulations", n, 2, 10_000)
    for subject in map(fit._find, subjects):
        trials, likelihood = single_trials(fit, subject)
        estimate, draws = estimate_and_draws(fit, subject, n)
        sets = np.resize(draws if len(draws) else estimate, (n, len(estimate)))
        rng = stream(fit.seed, "predictive", text(subject))
        tables.append(trials.iloc[:MOST_ROWS])
        responses.append(simulated(likelihood, trials, sets, rng))
    return pd.concat(tables), np.hstack(responses)


def view_table(
    view: View, own: Reports, responses: np.ndarray, level: float = 0.95, lines: Lines | None = None
) -> pd.DataFrame:
    """The data and the model's band, with a row for each point. Empty if it does not suit."""
    check_level(level)
    by, codes, names = lines or split_into_lines(view, own, responses)
    with np.errstate(invalid="ignore", divide="ignore"):
        find = _kernels if view.x == "trials back" else _binned
        line, x, n_trials, values = find(view, own, responses, codes, names)
    drawn = np.ma.masked_invalid(values[1:])
    mean, sd = drawn.mean(axis=0).filled(np.nan), drawn.std(axis=0, ddof=1).filled(np.nan)
    half_width = stdtrit(len(drawn) - 1, (1 + level) / 2) * np.sqrt(1 + 1 / len(drawn)) * sd
    ends = np.array([mean - half_width, mean + half_width])
    of_choices = own.two_choice and view.y.endswith("response") and find is _binned
    is_share = view.statistic is _share or (of_choices and view.statistic is _mean)
    lower, upper = np.clip(ends, 0, 1) if is_share else ends
    usual = {"response": "P(1)" if own.two_choice else "mean response"}
    y_label = view.y_label or (usual | {"correct response": "P(correct)"}).get(view.y, view.y)
    ticks = own.level_names(view.x)
    table = pd.DataFrame(
        {"line": line, "x": x, "n_trials": n_trials, "data": values[0]}
        | {"model": mean, "lower": lower, "upper": upper}
        | {"report": own.kind, "x_label": view.x, "y_label": y_label, "by": by}
    )
    table = table[(n_trials >= _FEWEST_TRIALS) & np.isfinite(values[0] + x)]
    if ticks:
        table = table.assign(x=[ticks[round(code)] for code in table["x"]])
    suits = len(table) > 1 and (by or not view.needs_lines)
    return table if suits else table.iloc[:0]


def suitable_views(
    kinds: Sequence[Reports], responses: np.ndarray
) -> Iterator[tuple[str, View, Reports]]:
    """The views that these reports give something to show in, each with a name of its own."""
    for name, view in VIEWS.items():
        for own in (each for each in kinds if each.kind in view.kinds):
            uninformative = own.two_choice and name in ("distribution", "weight")
            if not uninformative and len(view_table(view, own, responses[[0, 0, 0]])):
                if own.kind == "visual":
                    yield f"{name}_visual", replace(view, title=f"{view.title} (visual)"), own
                else:
                    yield name, view, own


def split_into_lines(view: View, own: Reports, responses: np.ndarray) -> Lines:
    """A line for each level of the first of the view's columns `by` that varies."""
    for name in view.by:
        if " " not in name and name not in own.table and name not in ("disparity", "subject"):
            continue
        values, known = own.column(name, responses), own.level_names(name)
        codes = np.nan_to_num(values, nan=-1).astype(int) if known else bin_codes(values, 3, 6)
        first, observed = np.atleast_2d(codes)[0], np.atleast_2d(values)[0]
        if len(np.unique(first[first >= 0])) > 1:
            spans = [_span(observed[first == code]) for code in range(codes.max() + 1)]
            return Lines(name, codes, known or spans)
    return Lines("", np.zeros(len(own.rows), int), [""])


def _span(values: np.ndarray) -> str:
    ends = (f"{end + 0.0:.3g}" for end in (values.min(), values.max())) if values.size else ()
    return " to ".join(dict.fromkeys(ends))


def _binned(
    view: View, own: Reports, responses: np.ndarray, lines: np.ndarray, names: list[str]
) -> Points:
    x, y = (np.ascontiguousarray(own.column(name, responses)) for name in (view.x, view.y))
    if view.edges or (view.statistic is _share and len(np.unique(responses[0, own.rows])) > 15):
        lowest, highest = np.nanquantile(x, [0.005, 0.995]) if not view.edges else (0, 0)
        edges = view.edges or np.linspace(lowest, highest, 21)
        bins = np.where(x < edges[-1], np.searchsorted(edges, x) - 1, -1)
    else:
        # A weight needs more trials than a mean does.
        fewest, most = (40, 13) if view.statistic is _mean else (400, 6)
        n_bins = int(np.clip(len(own.rows) // len(names) // fewest, 4, most))
        bins = bin_codes(x, n_bins, len(own.rows) if own.level_names(view.x) else most + 2)
    shape = len(names), max(bins.max() + 1, 1)
    codes = np.where((bins < 0) | (lines < 0), -1, lines * shape[1] + bins)
    cells = Cells(own, np.broadcast_to(y, (len(responses), len(own.rows))), codes, shape)
    data = replace(cells, y=cells.y[:1], codes=np.atleast_2d(codes)[0])
    n_trials = data.total()[0]
    centres = data.total(np.atleast_2d(x)[0])[0] / n_trials
    if view.statistic is _share:  # a response that is rare, or never given, is a point too
        n_trials = np.repeat(n_trials.reshape(shape).sum(axis=1), shape[1])
        centres = cells.total(x).sum(axis=0) / cells.total().sum(axis=0)
    return Points(np.repeat(names, shape[1]), centres, n_trials.astype(int), view.statistic(cells))


def _lags(own: Reports, choices: np.ndarray) -> np.ndarray:
    """Earlier choices (lags, rows) as ±½, or 0 where there is none."""
    past = [choices - 0.5]
    for _ in range(_LAGS):
        past.append(own.previous(past[-1]))
    return np.where(np.isnan(past[1:]), 0, past[1:])


def _kernels(
    view: View, own: Reports, responses: np.ndarray, lines: np.ndarray, names: list[str]
) -> Points:
    """Linear regression of the choice on past choices and correct answers, given the stimulus."""
    choices, category = own.column("response", responses), own.column("category", responses)
    sources = ["choice", "correct answer"][: 1 + int(np.isfinite(category).any())]
    missed = np.isnan(choices[0])  # the same trials in every data set

    def centred(values: np.ndarray) -> np.ndarray:
        return np.where(missed, 0, own.centred(np.where(missed, np.nan, values)))

    # The correct answers are the same in every data set too, so they are prepared once.
    answers = [centred(_lags(own, category))] if len(sources) > 1 else []
    lines, found = np.broadcast_to(lines, choices.shape), []
    for choice, line in zip(np.ascontiguousarray(choices), lines, strict=True):
        both = np.vstack([centred(_lags(own, choice)), *answers, centred(choice[None])])
        for code in range(len(names)):
            moments = (both * (line == code)) @ both.T
            found.append(np.linalg.lstsq(moments[:-1, :-1], moments[:-1, -1])[0])
    known = np.isfinite(choices[0] + own.previous(choices[0]))
    counts = [known[lines[0] == code].sum() for code in range(len(names))]
    titles = [f"{source}, {name}" if name else source for name in names for source in sources]
    return Points(
        np.repeat(titles, _LAGS),
        np.tile(np.arange(1, _LAGS + 1), len(titles)),
        np.repeat(counts, _LAGS * len(sources)),
        np.reshape(found, (len(responses), -1)),
    )

"""Tests that any model must pass, whatever its parameters mean."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dynobs.designs import design
from dynobs.designs.registry import DESIGNS
from dynobs.errors import InputError
from dynobs.models import Likelihood, Model
from dynobs.models import model as named_model
from dynobs.streams import stream
from dynobs.trials import checked_table

_RESPONSES = 40_000  # simulated in all
_MOST_Z = 5.0  # which a sound model exceeds in about one comparison in two million
_BANDS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])  # of predicted probability
_LEAST_VARIANCE = 50  # of a band's count, for it to be normal
_PROBED_ROWS, _PROBES = 200, 6
_ORDER = ("subject", "session", "trial", "time")


class ModelCheckError(AssertionError):
    """A model failed `check_model`."""


def check_model(
    model: Model | str,
    trials: pd.DataFrame | None = None,
    params: Mapping[str, float] | None = None,
    *,
    strict: bool = True,
) -> pd.DataFrame:
    """Test that a model's probabilities sum to one, match its simulations, and use only the past.

    Parameters
    ----------
    model
        A model, or the name of a built-in one.
    trials
        Trials, whose first subject is used. By default, a design that suits the model.
    params
        Values by name. By default, plausible ones.
    strict
        Whether a failure raises a `ModelCheckError`, which is an `AssertionError`.

    Returns
    -------
    DataFrame
        A row for each check.

    Examples
    --------
    >>> dynobs.check_model("sdt")
    """
    model = named_model(model) if isinstance(model, str) else model
    trials = _suitable_design(model) if trials is None else checked_table(trials)
    model = model.with_data_defaults(trials)
    trials = trials.iloc[next(iter(model.subject_rows(trials).values()))]
    model.check_simulation(trials, params or ())
    case = _Case(model, trials, _plausible(model, trials) if params is None else params)
    rows = [
        ("probabilities sum to one", *_sums_to_one(case)),
        ("simulator agrees with probabilities", *_frequencies_agree(case)),
        ("simulator agrees with likelihood", *_likelihood_agrees(case)),
        ("no look-ahead", *_no_look_ahead(case)),
    ]
    failed = [f"{check}: no, {detail}." for check, passed, detail in rows if not passed]
    if strict and failed:
        raise ModelCheckError("\n".join([f"{model.label} fails its checks.", *failed]))
    return pd.DataFrame(rows, columns=["check", "passed", "detail"])


def _suitable_design(model: Model) -> pd.DataFrame:
    for name in DESIGNS:
        columns = set(design(name, trials=10, seed=0))
        if set(model.columns) <= columns and not (model.two_choices and "auditory" in columns):
            return design(name, trials=2000, seed=0)
    raise InputError(f"No design has the columns that {model.label} needs. Pass some trials.")


def _plausible(model: Model, trials: pd.DataFrame) -> dict[str, float]:
    """The model's example, with no parameter switched off."""
    found = model.completed(trials, {})
    for record in model.space(trials).free:
        if found[record.name] in (0, record.neutral):
            found[record.name] = float(record.prior.quantile(np.array(0.6)))
    return found


@dataclass(frozen=True, eq=False)
class _Case:
    model: Model
    trials: pd.DataFrame
    params: Mapping[str, float]

    @cached_property
    def simulations(self) -> list[pd.DataFrame]:
        first = self.model.simulate(self.trials, self.params, seed=0)
        count = int(np.clip(_RESPONSES / max(1, first["response"].count()), 2, 400))
        others = (self.model.simulate(self.trials, self.params, seed) for seed in range(1, count))
        return [first, *others]

    @cached_property
    def predictions(self) -> list[pd.DataFrame]:
        """For each simulation, since a model may remember its own responses."""
        first, second = map(self.predict, self.simulations[:2])
        same = first.equals(second)
        return [first, second, *(first if same else self.predict(t) for t in self.simulations[2:])]

    def predict(self, trials: pd.DataFrame) -> pd.DataFrame:
        return self.model.predict(trials, self.params)

    def outcomes(self) -> Iterator[tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]]:
        """Each simulation, its answered rows, their probabilities and the nearest responses."""
        for simulated, predicted in zip(self.simulations, self.predictions, strict=True):
            rows = np.flatnonzero(simulated["response"].notna())
            probabilities = predicted.to_numpy()[rows]
            given, listed = simulated["response"].to_numpy(), predicted.columns.to_numpy(float)
            distances = np.where(np.isnan(probabilities), np.inf, abs(given[rows, None] - listed))
            yield simulated, rows, probabilities, distances


def _sums_to_one(case: _Case) -> tuple[bool, str]:
    _, _, probabilities, _ = next(case.outcomes())
    if not probabilities.size:
        return False, "the simulator gives no responses"
    error = max(
        np.abs(np.nansum(probabilities, axis=1) - 1).max(), -np.nan_to_num(probabilities).min()
    )
    return bool(error < 1e-6), f"the largest error is {error:.1g}"


def _frequencies_agree(case: _Case) -> tuple[bool, str]:
    """Each response's count against its expectation, overall and by predicted probability."""
    parts = [
        (probabilities, distances.argmin(axis=1))
        for _, _, probabilities, distances in case.outcomes()
    ]
    probabilities, given = (
        np.nan_to_num(np.concatenate(each)) for each in zip(*parts, strict=True)
    )
    n_responses = probabilities.shape[1]
    cells = (np.searchsorted(_BANDS, probabilities) * n_responses + np.arange(n_responses)).ravel()
    surplus, variance = (
        np.bincount(cells, each.ravel(), (len(_BANDS) + 1) * n_responses).reshape(-1, n_responses)
        for each in (
            (given[:, None] == np.arange(n_responses)) - probabilities,
            probabilities * (1 - probabilities),
        )
    )
    surplus, variance = (np.vstack([each, each.sum(axis=0)]) for each in (surplus, variance))
    z = (np.abs(surplus) / np.sqrt(np.maximum(variance, _LEAST_VARIANCE))).max()
    return bool(z < _MOST_Z), f"counts of {len(given):,} responses are up to {z:.1f} SDs off"


def _likelihood_agrees(case: _Case) -> tuple[bool, str]:
    """The likelihood is that of `predict`, and it is level at the parameters that were simulated.

    The second part holds for densities too: L(θ′)/L(θ) has a mean of 1 for any θ′.
    """
    slopes, error = [], 0.0
    for simulated, rows, probabilities, distances in case.outcomes():
        likelihood = case.model.likelihood(simulated)
        own, perturbed = np.split(
            likelihood.by_row(_perturbed(likelihood, case.params))[rows], [1], 1
        )
        slopes.append(np.subtract(*np.split(np.exp(perturbed - own), 2, axis=1)))
        listed = distances.min(axis=1) == 0  # a continuous report is not among the columns
        predicted = probabilities[listed, distances[listed].argmin(axis=1)]
        error = np.max(np.abs(np.exp(own[listed, 0]) - predicted), initial=error)
    if not error < 1e-6:
        return False, f"the likelihood and the probabilities differ by up to {error:.1g}"
    slope = np.concatenate(slopes)
    z = np.abs(slope.sum(axis=0)) / np.sqrt(np.square(slope).sum(axis=0) + 1e-4)
    worst = z.max(initial=0)
    return bool(worst < _MOST_Z), f"its slope at the true values is up to {worst:.1f} SDs from 0"


def _perturbed(likelihood: Likelihood, params: Mapping[str, float]) -> np.ndarray:
    """The values; then with each parameter raised a little; then with each lowered."""
    space = likelihood.space
    values = space.vector(params)
    usual = np.diff(space.quantiles([0.4, 0.6]), axis=0)[0]
    room = np.maximum(np.minimum(values - space.lower, space.upper - values), 0)
    steps = np.diag(0.02 * np.minimum(usual, room))
    return np.vstack([values, values + steps, values - steps])


def _no_look_ahead(case: _Case) -> tuple[bool, str]:
    """Rows are shuffled, never changed, so that what a model knows of the whole design stays."""
    trials, rng = case.simulations[0].head(_PROBED_ROWS), stream(0, "look-ahead")
    before, answered = case.predict(trials), np.flatnonzero(trials["response"].notna())
    scores = case.model.log_likelihood(trials, case.params)
    for row in answered[(np.linspace(0.1, 0.6, _PROBES) * len(answered)).astype(int)]:
        order = np.r_[: row + 1, rng.permutation(np.arange(row + 1, len(trials)))]
        moved = _reordered(trials, order, [name for name in trials if name not in _ORDER])
        change = np.abs(case.model.log_likelihood(moved, case.params) - scores)[: row + 1]
        if not change.max() < 1e-7:
            return False, f"row {change.argmax() + 1} depends on the order of later rows"
        for column in {"response", "category"}.intersection(trials):
            if _depends_on_own(case, trials, before, row, column):
                return False, f"the probabilities of row {row + 1} depend on its own {column}"
    return True, "no probability depends on later rows, or on its own response or feedback"


def _depends_on_own(
    case: _Case, trials: pd.DataFrame, before: pd.DataFrame, row: int, column: str
) -> bool:
    cells, order = trials[column], np.arange(len(trials))
    usable = cells.notna() & (cells != cells.iloc[row])
    if "report" in trials:  # one kind of report cannot take another's response
        usable &= trials["report"] == trials["report"].iloc[row]
    for other in np.flatnonzero(usable.to_numpy(bool, na_value=False) & (order > row))[-1:]:
        order[[row, other]] = other, row
    after = case.predict(_reordered(trials, order, [column]))
    change = np.nan_to_num(np.abs(after.to_numpy() - before.to_numpy())).max(axis=1)
    # An estimate from the whole table moves every row a little, and is no look at this one.
    return bool(change[row] > 1e-7 + 10 * change[:row].max(initial=0))


def _reordered(trials: pd.DataFrame, order: np.ndarray, columns: list[str]) -> pd.DataFrame:
    result = trials.copy()
    for name in columns:
        result[name] = trials[name].array[order]
    return result

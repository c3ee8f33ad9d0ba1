"""What can be wrong with two-choice data: their coding, a floor, and separation."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr, ndtr

from dynobs.errors import InputError
from dynobs.models.graph import Quantity
from dynobs.models.trends import ANY_TREND, CLEAR_TREND, refuse_constant, trend_of
from dynobs.parameters.constraints import bare
from dynobs.trials import binary, numbers
from dynobs.trials.distinct import distinct_rows

if TYPE_CHECKING:
    from dynobs.models.discrimination.choices import ChoiceObserver

_REVERSED = (
    "The responses fall as the stimulus rises, so the coding looks reversed: 1 must be the "
    "response to positive stimuli. Swap the codes with --map, or negate the stimulus."
)
_ADVICE = (
    "Maximum likelihood has no finite or stable answer there. Use MCMC, whose priors keep it "
    "finite, or fix or share parameters."
)
_SEPARATION = "Some responses are predicted perfectly or nearly so, lapses aside (separation)"
_SATURATED = 3.0  # SDs of the noise, beyond which the curve is flat to about a thousandth
_FEW_LAPSES = 0.1
_LEAST_INFORMATION = 2.0  # about log σ: a standard error of a factor of two
_LOST_LOG_ODDS = 5.0  # a standard error of the log odds that spans all probabilities
_CLEAR_GAIN = 6.0  # in log-likelihood, of a curve with a floor over one without


class _Cells:
    """The scored rows, merged where they share the decision variable and the response."""

    def __init__(self, observer: "ChoiceObserver", weights: np.ndarray) -> None:
        self.observer, self.space, scored = observer, observer.space, np.flatnonzero(weights)
        keys = [observer.z.entries[scored], observer.rows.response[scored]]
        codes, first = distinct_rows(keys, len(scored))
        self.rows, self.counts = scored[first], np.bincount(codes, weights[scored])
        self.sign = 2 * observer.rows.response[self.rows] - 1

    def of(self, quantity: Quantity, values: np.ndarray) -> np.ndarray:
        own = quantity._replace(entries=quantity.entries[self.rows])
        return self.observer.graph.evaluate(values, own)[0]

    def slopes(self, values: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """z, and its change for a step in each weight or shift. A learner has neither."""
        learnt = {each.name for k in self.observer.model.learners for each in k.parameters}
        is_weight = [k.link == "identity" and bare(k.name) not in learnt for k in self.space.free]
        free = np.flatnonzero(is_weight).tolist()
        steps = np.diag(1e-4 * (self.space.upper - self.space.lower))[free]
        z = self.of(self.observer.z, np.vstack([values, values + steps]))
        return z[:, 0], {self.space.names[k]: z[:, j + 1] - z[:, 0] for j, k in enumerate(free)}

    def users(self, parameter: str) -> dict[str, np.ndarray]:
        """Each free level of a parameter, with the cells that take its value."""
        if not self.space.levels.get(parameter):
            return {}
        entries, names = self.space.entries(parameter)[self.rows], self.space.names
        return {names[k]: entries == k for k in np.unique(entries) if k < len(names)}


def check_data(observer: "ChoiceObserver", weights: np.ndarray) -> list[str]:
    cells, stimulus = _Cells(observer, weights), observer.stimulus
    refuse_constant(cells.sign)
    notes, scored = _separation_notes(cells), weights > 0
    if stimulus is None or np.ptp(stimulus[scored]) == 0:
        return notes
    data = stimulus[scored], observer.rows.response[scored], weights[scored]
    trend = trend_of(*data)
    if trend < -CLEAR_TREND and not observer.can_fall:
        raise InputError(_REVERSED)
    if trend < ANY_TREND:
        flat = "The responses do not clearly rise with the stimulus."
        return [_REVERSED if trend < -ANY_TREND else flat, *notes]
    if observer.is_off("guess") and "guess" not in observer.model.constraints.fixed:
        _refuse_floor(*data)
    return notes


def _separation_notes(cells: _Cells) -> list[str]:
    """Where the stimulus, or one regressor alone, tells every response."""
    lost, observer = [], cells.observer
    _, slopes = cells.slopes(cells.space.quantiles([0.5])[0])
    for name, slope in slopes.items():
        moved = (slope * cells.sign)[slope != 0]
        lost += [name] * bool(moved.size and np.ptp(np.sign(moved)) == 0)
    if observer.stimulus is not None:
        stimulus, ones = observer.stimulus[cells.rows], cells.sign > 0
        curves = np.zeros(len(ones))  # which the model can shift apart
        if "context" in observer.model.used_columns(observer.rows.table) and not observer.can_fall:
            curves = pd.factorize(observer.rows.table["context"].to_numpy()[cells.rows])[0]
        for name, own in (cells.users("sigma") | cells.users("w_stimulus")).items():
            parts = (own & (curves == each) for each in np.unique(curves[own]))
            below = (
                stimulus[each & ~ones].max(initial=-np.inf)
                <= stimulus[each & ones].min(initial=np.inf)
                for each in parts
            )
            lost += [name] * all(below)
    names = ", ".join(dict.fromkeys(lost))
    return [f"{_SEPARATION}, so on one side only the prior limits {names}."] if lost else []


def _refuse_floor(stimulus: np.ndarray, response: np.ndarray, weights: np.ndarray) -> None:
    """Correct and incorrect answers level off at chance, which a curve from 0 cannot follow."""
    low, high = np.quantile(stimulus, [0.2, 0.8])
    lowest, highest = (
        np.average(response[k], weights=weights[k]) for k in (stimulus <= low, stimulus >= high)
    )
    if lowest < 0.2 or 1 - highest > lowest / 2 or low < 0 < high:
        return
    bins = np.searchsorted(np.unique(np.quantile(stimulus, np.linspace(0, 1, 25))), stimulus)
    sums = np.array([np.bincount(bins, weights * each) for each in (stimulus, response, 1.0)])
    places, ones, counts = sums[:, sums[2] > 0]
    span = np.ptp(stimulus)
    middles = np.linspace(stimulus.min() - span / 2, stimulus.max(), 90)[:, None]
    curves = ndtr((places / counts - middles) / (span * np.geomspace(0.01, 2, 30))[:, None, None])

    def best(floor: float, lapses: tuple[float, ...]) -> float:
        chances = (k / 2 + (1 - k) * (floor + (1 - floor) * curves) for k in lapses)
        return max((np.log(p) @ ones + np.log1p(-p) @ (counts - ones)).max() for p in chances)

    fits = {choices: best(1 / choices, (1e-4, 0.03, 0.1)) for choices in (2, 3, 4)}
    choices = max(fits, key=lambda each: fits[each])
    if fits[choices] - best(0.0, (1e-4, 0.03, 0.1, 0.2, 0.35)) > _CLEAR_GAIN:
        raise InputError(
            f"The responses level off near 1/{choices} for the lowest stimuli, as correct answers "
            f"do at chance. Give that floor with --fix guess={1 / choices:.3g}, or fit it with "
            "--free guess. If there is no floor, pass --fix guess=0."
        )


def _is_step(z: np.ndarray, counts: np.ndarray) -> bool:
    """Whether many trials lie on the plateaus and the rest say next to nothing of the slope."""
    if counts[np.abs(z) > _SATURATED].sum() <= 0.25 * counts.sum():
        return False
    z = np.clip(z, -30, 30)
    weight = counts * np.exp(-z * z - log_ndtr(z) - log_ndtr(-z)) / (2 * np.pi)
    return bool(weight @ (z - weight @ z / weight.sum()) ** 2 < _LEAST_INFORMATION)


def unidentified(
    observer: "ChoiceObserver", weights: np.ndarray, values: np.ndarray
) -> dict[str, float]:
    """The free parameters that run off at this maximum, each with the lapse on its trials."""
    cells = _Cells(observer, weights)
    z = cells.of(observer.z, values) / observer.sigmoid.sd
    lapse, users = cells.of(observer["lapse"], values), cells.users("sigma").items()
    steps = {name: float(lapse[k].max()) for name, k in users if _is_step(z[k], cells.counts[k])}
    return steps or dict.fromkeys(_runaway_weights(cells, values), float(lapse.max()))


def check_maximum(observer: "ChoiceObserver", weights: np.ndarray, values: np.ndarray) -> list[str]:
    """Refuse separation. A step among many guesses comes from a subject near chance instead."""
    lost = unidentified(observer, weights, values)
    towards = "0" if "sigma" in map(bare, lost) else "infinity"
    if refused := [name for name, lapse in lost.items() if lapse <= _FEW_LAPSES]:
        raise InputError(
            f"{_SEPARATION}, which drives {', '.join(refused)} towards {towards}. {_ADVICE}"
        )
    return [
        f"A step with {lapse:.0%} guesses fits best, so {name} is not identified and its value is "
        "no estimate. Fix the lapse, or use MCMC."
        for name, lapse in lost.items()
    ]


def _runaway_weights(cells: _Cells, values: np.ndarray) -> list[str]:
    """The weights at fault, if at this maximum some trial's log odds are large and unknown."""
    z, slopes = cells.slopes(values)
    slopes = {name: each / np.abs(each).max() for name, each in slopes.items() if each.any()}
    if not slopes:
        return []
    z, design = z / cells.observer.sigmoid.sd, np.column_stack(list(slopes.values()))
    if clear := [name for name, own in slopes.items() if np.abs(z[own != 0]).min() > _SATURATED]:
        return clear
    odds = z * np.pi / np.sqrt(3)
    information = (design.T * (cells.counts * expit(odds) * expit(-odds))) @ design
    eigenvalues, directions = np.linalg.eigh(information)
    root = directions / np.sqrt(np.maximum(eigenvalues, 1e-12))
    errors = np.linalg.norm(design @ root, axis=1)
    if not (errors > np.maximum(_LOST_LOG_ODDS, 0.5 * np.abs(odds))).any():
        return []
    doubt = np.linalg.norm(root, axis=1)
    return np.array(list(slopes))[doubt > doubt.max() / 3].tolist()


def refuse_two_valued_context(trials: pd.DataFrame) -> None:
    """Contexts coded 0 and 1 would double the aligned bias, unless 0 is plainly the neutral one."""
    context = numbers(trials, "context")
    if np.unique(context).tolist() not in ([0, 1], [-1, 0]):
        return
    side = _sides(trials)
    neutral, skewed = (
        each.sum() / np.sqrt(len(each))
        for each in (side[context == 0], (side * context)[context != 0])
    )
    if not (
        abs(neutral) < 3
        and skewed > 4
        and abs(side[context == 0].mean()) < abs(side[context != 0].mean()) / 3
    ):
        other = -int(context.sum() / np.abs(context).sum())
        raise InputError(
            f"The context is 0 or {-other}, and 0 means that neither side is favoured. If your 0 "
            f"favours the other side, recode it with --map context:0={other},{-other}={-other}. If "
            "it is neutral, pass --option neutral_context=true."
        )


def _sides(trials: pd.DataFrame) -> np.ndarray:
    if "category" in trials:
        return np.nan_to_num(2 * binary(trials, "category") - 1)
    stimulus = numbers(trials, "stimulus")
    return np.sign(stimulus - (stimulus.min() + stimulus.max()) / 2)

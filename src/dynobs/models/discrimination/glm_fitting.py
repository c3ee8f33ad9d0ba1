"""A GLM's short cut to its maxima: for counts of the recorded responses, and for simulations."""

import weakref
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dynobs.models.discrimination.glm_maximum import Regression, peaks
from dynobs.models.likelihood import Maxima
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import kernel
from dynobs.trials.distinct import distinct_rows

if TYPE_CHECKING:
    from dynobs.models.discrimination.glm import RegressionObserver

_BATCH = 16  # data sets that are held, and simulated side by side
_LONGEST_MEMORY = 4  # trials; each doubles the histories that a simulated row can have
_MOST_VALUES = 1 << 25  # in the design of all those histories
_RUGGED = 8.0  # where a second peak lies less far below the best, a still higher one may hide
# A lapse and a steeper curve can make a second peak. So searches start from each of these pairs.
_LAPSES_AND_STEEPNESS = ((0.01, 1.0), (0.05, 1.5), (0.15, 3.0), (0.3, 8.0), (0.5, 30.0))


class Patterns:
    """The distinct rows of some observers that differ in their responses alone.

    `slots` (observers, rows) has the place of each row's count of 0; that of 1 is `WIDTH` on.
    """

    def __init__(self, observers: list["RegressionObserver"]) -> None:
        self.space = space = observers[0].space
        special = ["lapse", *(["w_dynamic", "gamma"] if "gamma" in space.names else [])]
        linear = [k for k, name in enumerate(space.names) if name not in special]
        names = [*(space.names[k] for k in linear), *special]
        self._places = [names.index(name) for name in space.names]  # in a point
        parts = [self._read(observer, linear) for observer in observers]
        columns, lags = (np.concatenate([part[k] for part in parts]) for k in range(2))
        firsts = np.cumsum([0, *(len(part[1]) for part in parts)])
        codes = np.array([first + part[2] for first, part in zip(firsts, parts, strict=False)])
        lags, steps = np.unique(lags, return_inverse=True)
        sizes, order = np.bincount(steps), np.argsort(steps, kind="stable")
        blocks, places = -(-sizes // WIDTH), np.empty(len(steps), np.intp)
        padding = blocks * WIDTH - sizes
        places[order] = np.arange(len(steps)) + (np.cumsum(padding) - padding)[steps[order]]
        table = np.zeros((blocks.sum(), columns.shape[1], WIDTH))
        table[places // WIDTH, :, places % WIDTH] = columns
        self.slots = (places + places // WIDTH * WIDTH)[codes]
        self.size = 2 * WIDTH * len(table)
        limits: dict[str, Any] = {k.name: tuple(map(float, k.limits)) for k in space.free}
        lapse = limits.get("lapse", (observers[0].graph.constant_value(observers[0]["lapse"]),) * 2)
        log_gamma = tuple(np.log(limits.get("gamma", (1.0, 1.0))).tolist())
        steps = np.repeat(np.arange(len(lags)), blocks)
        self.regression = Regression(table, steps, lags, lapse, log_gamma)

    def _read(self, observer: "RegressionObserver", linear: list[int]) -> list[np.ndarray]:
        """The distinct rows' `Regression.columns` and lags, and each row's number among them.

        A regressor is the change in the graph's log odds when its weight goes from 0 to 1.
        """
        codes, rows = distinct_rows([observer.z.entries], len(observer.rows))
        names, lags = np.array(self.space.names), np.zeros(len(rows))
        sets = np.vstack([np.eye(len(names))[linear], names == "w_dynamic", np.zeros(len(names))])
        sets[:, names == "gamma"] = 1e3  # so that the dynamic term has risen fully after one trial
        own = observer.z._replace(entries=observer.z.entries[rows])
        columns = observer.graph.evaluate(sets, own)[0]
        columns[:, :-1] -= columns[:, -1:]
        return [columns, observer.lags[rows] if "gamma" in names else lags, codes]

    def point(self, values: np.ndarray) -> np.ndarray:
        point = np.zeros(self.regression.columns.shape[1] + 1)
        point[-3], point[-1] = self.regression.lapse_limits[0], 1.0
        point[self._places] = values
        return point

    def tally(self, slots: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Counts (slots, n) as `peaks` takes them."""
        found = np.array([np.bincount(slots, each, self.size) for each in counts.T])
        return found.reshape(len(found), -1, 2, WIDTH)

    def survey(self, counts: np.ndarray, dynamic: bool = True) -> np.ndarray:
        """For one data set, the peaks from several starts, as `peaks` gives them, best first."""
        fit, start = self.regression, self.point(np.zeros(len(self._places)))
        if not dynamic:
            fit = fit._replace(lags=0 * fit.lags, log_gamma_limits=(0.0, 0.0))
        lowest, highest = fit.lapse_limits
        start[-3], start[-1] = lowest, np.exp(np.mean(fit.log_gamma_limits))
        found = [peaks(fit._replace(lapse_limits=(lowest, lowest)), counts, start)[0][0]]
        for lapse, steepness in ((lowest, 1.0), *_LAPSES_AND_STEEPNESS) * (highest > lowest):
            start[:-1] = steepness * found[0][:-2]
            start[-3], start[-1] = np.clip(lapse, lowest, highest), found[0][-2]
            found.append(peaks(fit, counts, start)[0][0])
        found = found[1:] or found
        return np.array(sorted(found, key=lambda peak: -peak[-1]))

    def maxima(
        self, n: int, counts: Callable[[slice], np.ndarray], start: np.ndarray
    ) -> Maxima | None:
        """The peaks near a point, for data sets whose `counts` come in batches.

        A prior's own limits need the general optimiser. Only separation reaches the default
        ones, and then a replicate is no estimate anyway.
        """
        batches = (slice(first, min(n, first + _BATCH)) for first in range(0, n, _BATCH))
        parts = (peaks(self.regression, counts(batch), start) for batch in batches)
        points, information = map(np.concatenate, zip(*parts, strict=True))
        space, found = self.space, points[:, self._places]
        for limit in (space.lower, space.upper):
            found = np.where(np.isclose(found, limit, 1e-9, 1e-15), limit, found)
        clipped = np.clip(found, space.lower, space.upper)
        for record, outside in zip(space.free, (clipped != found).any(axis=0), strict=True):
            if outside and (n == 1 or np.isfinite(record.prior.support).any()):
                return None
        return Maxima(clipped, information[:, self._places][:, :, self._places])


class ShortCut:
    """See `Likelihood.maximise` and `Likelihood.refit_simulated`."""

    def __init__(self, observer: "RegressionObserver") -> None:
        self.observer = weakref.proxy(observer)  # it holds this, and a cycle would keep both

    @classmethod
    def of(cls, observer: "RegressionObserver") -> "ShortCut | None":
        """None unless the model, under its constraints, is the regression of `glm_maximum`."""
        space, model = observer.space, observer.model
        if model.learners or not (observer.is_off("guess") and observer.is_off("lapse_bias")):
            return None
        if any(model.records[name].link != "identity" for name in model.formulas):
            return None
        users = [set(np.unique(space.entries(name)).tolist()) for name in space.records]

        def is_alone(name: str) -> bool:
            """Whether it is one free value, which no other parameter shares."""
            if space.levels[name] != [name] or name not in space.names or name in model.formulas:
                return False
            return sum(space.names.index(name) in each for each in users) == 1

        def is_fixed(name: str) -> bool:
            return (
                name not in space.records
                or observer.graph.constant_value(observer[name]) is not None
            )

        has_one_curve = is_fixed("gamma") or (is_alone("gamma") and is_alone("w_dynamic"))
        return cls(observer) if has_one_curve and (is_fixed("lapse") or is_alone("lapse")) else None

    @cached_property
    def _recorded(self) -> Patterns:
        return Patterns([self.observer])

    def _tally(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        ones = self.observer.rows.response[rows] == 1
        return self._recorded.tally(self._recorded.slots[0, rows] + WIDTH * ones, counts)

    def maximise(self, rows: np.ndarray, counts: np.ndarray) -> Maxima | None:
        """The maxima for counts (rows, n) of these rows' responses."""
        patterns, n = self._recorded, counts.shape[1]
        found = patterns.survey(self._tally(rows, counts.mean(axis=1, keepdims=True)))
        drops = found[0, -1] - found[:, -1]
        if n == 1 and ((drops > 1e-3) & (drops < _RUGGED)).any():
            return None
        return patterns.maxima(n, lambda k: self._tally(rows, counts[:, k]), found[0, :-1])

    def dynamic_gain(self, weights: np.ndarray) -> float:
        """What the dynamic term adds to the highest log-likelihood."""
        counts = self._tally(np.flatnonzero(weights), weights[weights != 0, None])
        return self._recorded.survey(counts)[0, -1] - self._recorded.survey(counts, False)[0, -1]

    def refit_simulated(
        self, values: np.ndarray, weights: np.ndarray, n: int, rng: np.random.Generator
    ) -> Maxima | None:
        """Missed trials stay missed, and each simulated response feeds the later ones."""
        model, rows = self.observer.model, self.observer.rows
        factors = (k for each in model.all_formulas() for term in each.terms.values() for k in term)
        memory = int(max([0, "response" in model.past_columns(), *(k.memory() for k in factors)]))
        if memory > _LONGEST_MEMORY or len(rows) * len(values) << memory > _MOST_VALUES:
            return None
        observers = list(self._histories(memory))
        patterns = Patterns(observers)
        chances = np.column_stack([each.probabilities(values)[:, 1] for each in observers])
        slots, weights = patterns.slots.T.copy(), weights * rows.wanted * 1.0

        def counts(batch: slice) -> np.ndarray:
            draws = rng.random((len(rows), batch.stop - batch.start))
            found = _simulated_counts(chances, slots, weights, draws, memory, patterns.size)
            return found.reshape(len(found), -1, 2, WIDTH)

        return patterns.maxima(n, counts, patterns.point(values))

    def _histories(self, memory: int) -> Iterator["RegressionObserver"]:
        """Responses that repeat with a period of `memory` give each row each possible history."""
        rows = self.observer.rows
        for history in range(1 << memory):
            response = history >> np.arange(len(rows)) % max(1, memory) & 1
            yield self.observer.with_responses(np.where(rows.wanted, response, np.nan))


@kernel
def _simulated_counts(
    chances: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    memory: int,
    size: int,
) -> np.ndarray:
    """Counts (n, size) from uniform draws (rows, n). `chances` and `slots` are (rows, histories).

    Bit k of a history is the latest response on a row whose number leaves k when divided by
    `memory`, as in `ShortCut._histories`.
    """
    counts, histories = np.zeros((draws.shape[1], size)), np.zeros(draws.shape[1], np.uintp)
    for row in range(len(draws)):
        bit, weight = np.uintp(1 << row % memory if memory else 0), weights[row]
        for number in range(len(histories)):
            history = histories[number]
            response = np.uintp(draws[row, number] < chances[row, history])
            counts[number, np.uintp(slots[row, history]) + np.uintp(WIDTH) * response] += weight
            histories[number] = history & ~bit | bit * response
    return counts

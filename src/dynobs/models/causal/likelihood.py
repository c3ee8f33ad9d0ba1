"""The probabilities of the static observer's reports, before lapses, and their derivatives.

A *unit* is one or more reports of one presentation. Its input k (see `INPUTS`) under parameter set
s is table[index[unit, k], s]. A `Plan` writes each unit as a signed sum of jobs for the compiled
tasks, and does each distinct job once.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dynobs.models.causal.averaging import Below, Density
from dynobs.models.causal.branches import CRITERION, MATCHING, POSTERIOR, Branch, Inference, Unity
from dynobs.models.causal.crossings import tabulated_below
from dynobs.models.causal.cues import DIFFERENT, EITHER, FAR, INPUTS, SAME, run
from dynobs.models.causal.joint import BothBelow, Pointed
from dynobs.models.causal.sharing import Conditions, runs
from dynobs.models.graph import TANGENT
from dynobs.models.localisation.rule import CERTAIN
from dynobs.trials.distinct import distinct_rows

FLOOR = 1e-12  # for callers to add, so that a probability's logarithm is finite and smooth

_NONE, _BUTTON, _POINTER = range(3)  # how a place is reported
_DECISIONS = {"matching": MATCHING, "criterion": CRITERION}
_OWN, _OTHER, _OWN_SD, _OTHER_SD, _, _, _P_COMMON, _CRITERION, _MOTOR, _OTHER_MOTOR = range(10)
_SWAPPED = np.array([1, 0, 3, 2, 4, 5, 6, 7, 9, 8])  # the inputs, with the cues' roles exchanged


class Reports(NamedTuple):
    """What each unit reports."""

    own: np.ndarray  # (units, 2): a button's borders, a continuous place twice, or −inf and inf
    other: np.ndarray  # the same, for the other cue's place
    same: np.ndarray  # 1, 0, or NaN if unity is not reported
    paired: np.ndarray  # whether the other cue is present


class _Term(NamedTuple):
    task: Any  # None stands for a probability of 1
    sign: float
    borders: np.ndarray  # (units, 4)


class Plan:
    """How to score some units under a strategy.

    `unity` ("posterior" or "criterion") says how forced fusion and segregation judge unity.
    """

    def __init__(
        self, strategy: str, index: np.ndarray, reports: Reports, unity: str = "posterior"
    ) -> None:
        self._certain, self._batches = np.zeros((len(index), 1)), []
        borders = np.clip(np.hstack([reports.own, reports.other]), -FAR, FAR)
        own, other = _device(*reports.own.T), _device(*reports.other.T)
        # The tasks take a place that stands alone, or a button, as the own report.
        swapped = ((own == _NONE) & (other != _NONE)) | ((own == _POINTER) & (other == _BUTTON))
        borders[swapped] = borders[swapped][:, [2, 3, 0, 1]]
        own, other = np.where(swapped, other, own), np.where(swapped, own, other)
        judgement = np.where(np.isnan(reports.same), EITHER, reports.same).astype(int)
        forms = np.array([swapped, reports.paired, own, other, judgement])
        form_of, firsts = distinct_rows(forms, len(index))
        gathered: dict[Any, list[tuple[np.ndarray, ...]]] = {}
        for number, (swap, *form) in enumerate(forms.T[firsts].tolist()):
            units = np.flatnonzero(form_of == number)
            inputs = _used_inputs(index[units][:, _SWAPPED] if swap else index[units], *form)
            for task, sign, limits in _terms(strategy, unity, borders[units], *form):
                kept = (limits[:, 1] > -FAR) & (limits[:, 3] > -FAR)  # nothing is below −inf
                if task is None or isinstance(task, Below):
                    certain = kept & (limits[:, 1] == FAR)
                    self._certain[units[certain]] += sign
                    kept &= ~certain
                if kept.any():
                    part = units[kept], np.full(kept.sum(), sign), inputs[kept], limits[kept]
                    gathered.setdefault((type(task), task, swap, *form[1:3]), []).append(part)
        for (_, task, swap, *devices), parts in gathered.items():
            joined = (np.concatenate(each) for each in zip(*parts, strict=True))
            is_pointed = devices == [_POINTER, _NONE]
            self._batches.append(_Batch(task, swap, is_pointed, len(index), *joined))

    def probabilities(self, table: np.ndarray, n_sets: int) -> np.ndarray:
        """(units, sets): probabilities, or densities where a report is continuous."""
        return np.maximum(self._sum(table, np.zeros((len(INPUTS), n_sets))), 0)

    def derivatives(
        self, table: np.ndarray, wanted: Sequence[int] = range(len(INPUTS))
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the first set: the probabilities, and their derivatives (units, inputs).

        Each of the inputs `wanted` costs about two likelihoods. The others' derivatives are 0.
        """
        seeds = np.eye(len(INPUTS))[:, wanted]
        found = self._sum(np.repeat(table[:, :1], len(wanted), axis=1), seeds * (TANGENT * 1j))
        return np.maximum(found[:, 0].real, 0), found.imag @ seeds.T / TANGENT

    def _sum(self, table: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        # Whole numbers are summed apart, so that a small tail is not lost beside a 1.
        whole, rest = self._certain, np.zeros((len(self._certain), seeds.shape[1]))
        for batch in self._batches:
            found = batch.results(table, seeds)
            rest = rest + batch.signs @ found
            if isinstance(batch.task, Below | Unity):
                whole = whole + batch.signs @ (found.real < 0)
        return whole + rest


def infer(strategy: str, *inputs: np.ndarray | float) -> tuple[np.ndarray, ...]:
    """The fused estimate, the own and the other segregated one, and the log-odds of one cause.

    The `inputs` are the first eight `INPUTS`, with measurements in place of their means. For the
    strategy "criterion", the log-odds are ±`CERTAIN`.
    """
    values = np.array(np.broadcast_arrays(*inputs, 1.0, 1.0), float).reshape(len(INPUTS), -1)
    index = np.ascontiguousarray(np.arange(values.size).reshape(values.shape).T)
    task, seeds = Inference(_DECISIONS.get(strategy, POSTERIOR)), np.zeros((len(INPUTS), 1))
    found = np.full((len(index), 1, 4), np.nan)
    run(task, values.reshape(-1, 1), seeds, index, np.zeros((len(index), 4)), found)
    *places, odds = found[:, 0].T
    if strategy == "criterion":
        odds = np.sign(odds) * CERTAIN
    centre = values[INPUTS.index("prior_mean")]
    return *(place + centre for place in places), odds


def _device(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    reported = np.isfinite(lower) | np.isfinite(upper)
    return np.where(lower == upper, _POINTER, np.where(reported, _BUTTON, _NONE))


def _used_inputs(index: np.ndarray, paired: bool, own: int, other: int, _: int) -> np.ndarray:
    """The inputs, with harmless stand-ins for those that have no effect and may be missing."""
    columns = np.arange(len(INPUTS))
    columns[[_MOTOR] * (own != _POINTER) + [_OTHER_MOTOR] * (other != _POINTER)] = _OWN_SD
    if not paired:
        columns[[_OTHER, _OTHER_SD, _P_COMMON, _CRITERION]] = _OWN_SD
    return index[:, columns]


def _terms(
    strategy: str,
    unity: str,
    borders: np.ndarray,
    paired: bool,
    own: int,
    other: int,
    judgement: int,
) -> Iterator[_Term]:
    """The tasks whose sum is the probability of units of one form."""
    forced = strategy in ("fusion", "segregation")
    decision = _DECISIONS.get(unity if forced else strategy, POSTERIOR)
    if own == _NONE:
        if judgement != SAME:
            yield _Term(None, 1.0, borders)
        if judgement != EITHER:
            yield _Term(Unity(decision), 1.0 if judgement == SAME else -1.0, borders)
    elif forced or not paired:
        yield _Term(
            Branch(bool(paired and strategy == "fusion"), judgement, decision), 1.0, borders
        )
    elif strategy != "averaging":
        for taken in (SAME, DIFFERENT) if judgement == EITHER else (judgement,):
            yield _Term(Branch(taken == SAME, taken, decision), 1.0, borders)
    elif own == _POINTER and judgement == EITHER:
        yield _Term(Density(other == _POINTER), 1.0, borders)
    elif _POINTER in (own, other):
        yield _Term(Pointed(own == _POINTER, other == _POINTER, judgement), 1.0, borders)
    else:
        task = Below() if other == _NONE and judgement == EITHER else BothBelow(judgement)
        for first, second in product((0, 1), (2, 3)):
            corner = np.full_like(borders, -FAR)
            corner[:, 1::2] = borders[:, [first, second]]
            yield _Term(task, (-1.0) ** (first + second), corner)


class _Batch:
    """The distinct jobs of one task, and the signs (units, jobs) with which they count."""

    def __init__(
        self,
        task: Any,
        swapped: bool,
        is_pointed: bool,
        n_units: int,
        units: np.ndarray,
        signs: np.ndarray,
        index: np.ndarray,
        borders: np.ndarray,
    ) -> None:
        # The means come last, so that neighbouring lanes have like noises, and need like work.
        means, border = index.T[1::-1], borders.T[1]
        keys = (border, *means) if isinstance(task, Below) else (*means, *borders.T)
        job_of, jobs = distinct_rows([*index.T[2:], *keys], len(index))
        self.task, self._roles = task, _SWAPPED if swapped else np.arange(len(INPUTS))
        self._index, self._borders = np.ascontiguousarray(index[jobs], np.intp), borders[jobs]
        self.signs = sparse.csr_array((signs, (units, job_of)), (n_units, len(jobs)))
        is_integral = isinstance(task, Density) or getattr(task, "judgement", EITHER) != EITHER
        self._conditions, self._groups = None, np.empty((0, 2), int)
        if is_pointed and is_integral and not isinstance(task, Pointed):
            self._conditions = Conditions(self._index, self._borders)
        elif isinstance(task, Below):
            changes = np.diff(self._index[:, 2:], axis=0).any(axis=1) | (np.diff(border[jobs]) != 0)
            starts, sizes = runs(changes)
            self._groups = np.c_[starts, starts + sizes][sizes > 3]

    def results(self, table: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """(jobs, sets). Jobs share work where they can, and the rest are run one by one."""
        seeds, n_sets = seeds[self._roles], seeds.shape[1]
        result = np.full((len(self._index), n_sets), np.nan, seeds.dtype)
        if self._conditions:
            self._conditions.share(self.task, table, seeds, result)
        elif len(self._groups) and not np.iscomplexobj(seeds):
            result = tabulated_below(table, n_sets, self._index, self._borders, self._groups)
        run(self.task, table, seeds, self._index, self._borders, result.reshape(*result.shape, 1))
        return result

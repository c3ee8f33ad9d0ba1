"""A user's learner at work: compiled for speed, and replayed in Python to explain mistakes."""

import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from dynobs.models.graph import TANGENT, Arguments, argument_names
from dynobs.models.learning import Learner, Learning
from dynobs.models.loops import allow_in_loops
from dynobs.models.own.mistakes import ObserverError, definition, not_compiled, raised
from dynobs.models.own.snapshot import Snapshot
from dynobs.parameters import Parameter

_REHEARSED = 24  # rows on which the compiled code is compared with the Python
_PROBED = (1, 2, 7, 22)  # rows on which a driven value must not depend on the answer
_ROUNDING = 1e-12  # by which a value may pass its limits
_LARGEST = 1e100
_STEP = 1e-6  # of a central difference, as a share of the values that it moves

# The first snapshot of each code that this process met. A worker receives a new copy each task.
_COMPILED: dict[object, Snapshot] = {}


class GuardedLearning(Learning):
    def __init__(
        self,
        learner: Learner,
        code: Snapshot,
        driven: tuple[Parameter, ...],
        given: Arguments,
        starts: np.ndarray,
    ) -> None:
        lines = tuple((c.co_filename, c.co_firstlineno, c.co_linetable) for c in code.codes)
        self._code = _COMPILED.setdefault((code.digest, lines), code)
        for function in self._code.functions:
            allow_in_loops(function)
        learner = replace(learner, init=self._code.init, step=self._code.step)
        super().__init__(learner, given, starts, None)
        self._given, self._driven, self._names = given, driven, (*learner.drives, *learner.reports)
        self._is_rehearsed = False

    def run(self, table: np.ndarray, n_sets: int) -> None:
        if np.iscomplexobj(table):
            self._run_with_tangents(table, n_sets)
            return
        if not self._is_rehearsed:  # a wrong count of results would be written out of place
            self._replay(table, 0, 1)
        try:
            super().run(table, n_sets)
        except Exception as error:
            raise self._explained(error, table, n_sets) from None
        results = self._results(table)
        results[..., n_sets:] = results[..., n_sets - 1 : n_sets]
        for place, record in enumerate(self._driven):
            self._keep_in_range(results[:, place], record, table)
        if not self._is_rehearsed:
            self._rehearse(table)
            self._is_rehearsed = True

    def _results(self, table: np.ndarray) -> np.ndarray:
        """A view (rows, results, sets)."""
        return table[self.start : self.start + self.size].reshape(
            len(self.starts), -1, table.shape[1]
        )

    def _run_with_tangents(self, table: np.ndarray, n_sets: int) -> None:
        """A user's code runs on plain numbers, so its tangents come from central differences."""
        read = np.unique(self.index)
        values, tangents = table[read, :n_sets].real, table[read, :n_sets].imag / TANGENT
        moved = np.abs(values * tangents).sum(axis=0) / np.maximum(
            (tangents**2).sum(axis=0), 1e-300
        )
        step = _STEP * np.maximum(moved, 1e-3)
        plain = np.empty((len(table), 3 * n_sets))
        plain[read] = np.hstack([values, values + step * tangents, values - step * tangents])
        self.run(plain, n_sets)
        own = slice(self.start, self.start + self.size)
        plain[read, :n_sets] = values
        found = plain[own, :n_sets].copy()
        super().run(plain, 3 * n_sets)  # a step may leave a parameter's range, so it is unguarded
        slopes = np.subtract(*np.hsplit(plain[own, n_sets:], 2)) / (2 * step)
        table[own, :n_sets] = found + (1j * TANGENT) * np.nan_to_num(slopes)
        table[own, n_sets:] = table[own, n_sets - 1 : n_sets]

    def _keep_in_range(self, found: np.ndarray, record: Parameter, table: np.ndarray) -> None:
        lower, upper = np.clip(
            record.support, 1 / _LARGEST if record.is_scale else -_LARGEST, _LARGEST
        )
        if found.min() >= lower and found.max() <= upper:
            return
        slack = _ROUNDING * (upper - lower) * (record.link == "logit")
        for row, index in np.argwhere(~((found >= lower - slack) & (found <= upper + slack)))[:1]:
            self._replay(table, index, row + 1)
            raise ObserverError(
                f"{definition(self._code.step)} gave the value {found[row, index]:.6g} "
                f"{self._moment(table, index, row)}. That is {record.name}, the {record.meaning}, "
                f"which must be {record.allowed}. A fit tries each parameter's whole range, ends "
                "included, and an empty cell is nan: mend the formula, or narrow the range."
            )
        np.clip(found, lower, upper, out=found)

    def _first_rows(self, table: np.ndarray, index: int, rows: int, data: np.ndarray) -> np.ndarray:
        """One set's results (rows, results) on the first rows, from the compiled code."""
        short, own = copy.copy(self), table[:, index : index + 1].copy()
        short.index, short.data = self.index[:rows], data[:rows]
        Learning.run(short, own, 1)
        return self._results(own)[:rows, :, 0]

    def _explained(self, error: Exception, table: np.ndarray, n_sets: int) -> ObserverError:
        """Python names the line of most mistakes, and raises them here. The rest are Numba's."""
        for index in range(n_sets):
            try:
                self._first_rows(table, index, len(self.starts), self.data)
            except Exception:
                self._replay(table, index, len(self.starts))
                break
        code = self._code
        if type(error).__module__.startswith("numba") or isinstance(error, NotImplementedError):
            return ObserverError(not_compiled(error, code.codes, code.step))
        return ObserverError(
            f"Once compiled, {definition(code.step)} fails with {raised(error, ())}."
        )

    def _rehearse(self, table: np.ndarray) -> None:
        step, count = definition(self._code.step), len(self._driven)
        compiled = self._first_rows(table, 0, _REHEARSED, self.data)[:, :count]
        replayed = np.reshape(self._replay(table, 0, len(compiled)), (-1, len(self._names)))
        tolerance = 1e-9 * np.abs(compiled).max()
        if not np.allclose(compiled[: len(replayed)], replayed[:, :count], 1e-6, tolerance):
            raise ObserverError(
                f"{step} gives other values when it is run again, in Python. It must draw no "
                "random numbers, and its powers and large counts must be floats (2.0 ** -1)."
            )
        # The feedback comes after the answer, and a prior comes before the stimulus.
        hidden = {"category", "stimulus"} if "p_positive" in self._names[:count] else {"category"}
        for name in sorted(hidden.intersection(self._given.columns)):
            for row in [each for each in _PROBED if each < len(compiled)]:
                data, place = self.data[: row + 1].copy(), self._given.columns.index(name)
                data[row, place] = (name == "category") - data[row, place]
                if (self._first_rows(table, 0, row + 1, data)[row, :count] != compiled[row]).any():
                    raise ObserverError(
                        f"{step} looks ahead: its value on a row depends on that row's {name}, "
                        "which the observer does not know as it answers. Work out the value "
                        f"first, and use {name} for the new state only."
                    )

    def _replay(self, table: np.ndarray, index: int, rows: int) -> list[list[float]]:
        """One set's results, from the Python functions. They end early if `math` overflows."""
        code, found, state = self._code, list[list[float]](), None
        for row in range(rows):
            given = self._arguments(table, index, row)
            try:
                with np.errstate(all="ignore"):
                    if self.starts[row]:
                        state = code.init(*(given[name] for name in argument_names(code.init)))
                    result = code.step(state, *(given[k] for k in argument_names(code.step)[1:]))
            except OverflowError:  # compiled code carries on with infinity
                break
            except Exception as error:
                problem = raised(error, {each.co_filename for each in code.codes})
                raise ObserverError(f"{problem}, {self._moment(table, index, row)}.") from None
            state, *values = self._unpacked(result, state)
            found.append(values)
        return found

    def _unpacked(self, result: Any, state: Any) -> list[Any]:
        """The state and the results, which may also come as one tuple."""
        step, rest = definition(self._code.step), result[1:] if isinstance(result, tuple) else ()
        values = [part for each in rest for part in (each if isinstance(each, tuple) else [each])]
        if len(values) != len(self._names) or not all(isinstance(v, Real) for v in values):
            raise ObserverError(
                f"{step} must return (state, {', '.join(self._names)}), with one number for each "
                f"name after the state. It returned {_form(result)}."
            )
        if _form(result[0]) != _form(state):
            raise ObserverError(
                f"{step} received {_form(state)} as its state and returned "
                f"{_form(result[0])}. The state must keep its form from init on."
            )
        return [result[0], *values]

    def _arguments(self, table: np.ndarray, index: int, row: int) -> dict[str, float]:
        parameters = zip(self._given.quantities, table[self.index[row], index], strict=True)
        return dict(zip(self._given.columns, self.data[row], strict=True)) | dict(parameters)

    def _moment(self, table: np.ndarray, index: int, row: int) -> str:
        given = self._arguments(table, index, row)
        listed = ", ".join(f"{name}={value:.6g}" for name, value in given.items())
        return f"on the subject's row {row + 1}" + f" with {listed}" * bool(given)


def _form(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_form, value))})"
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-D array"
    if isinstance(value, Real | np.bool_):
        return "a number"
    return "None" if value is None else f"a {type(value).__name__}"

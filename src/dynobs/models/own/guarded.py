"""A user's learner: compiled for speed, and replayed in Python to find and explain mistakes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dynobs.models.learning import Learner, allow_in_loops
from dynobs.models.own.mistakes import ObserverError, definition, not_compiled, raised
from dynobs.models.own.snapshot import Snapshot
from dynobs.parameters import Theta

_REHEARSED = 24  # rows on which the compiled code is compared with the Python
_PROBED = (1, 2, 7, 22)  # rows on which the belief must not depend on the answer
_ROUNDING = 1e-12  # by which a belief may pass its limits

# The first snapshot of each code that this process met. A worker receives a new copy each task.
_COMPILED: dict[object, Snapshot] = {}


class Belief(NamedTuple):
    """What `step` must return besides its state."""

    meaning: str
    lower: float
    upper: float
    hidden: tuple[str, ...] = ()  # columns that the observer learns only after it has answered


class GuardedLearner(Learner):
    def __init__(self, code: Snapshot, parameters: Iterable[str], belief: Belief) -> None:
        lines = tuple(
            (each.co_filename, each.co_firstlineno, each.co_linetable) for each in code.codes
        )
        self.code, self.belief = _COMPILED.setdefault((code.digest, lines), code), belief
        super().__init__(self.code.init, self.code.step, parameters)
        for function in self.code.functions:
            allow_in_loops(function)

    def bind(
        self, columns: Mapping[str, np.ndarray], starts: np.ndarray, cells: np.ndarray
    ) -> Callable[[Theta], np.ndarray]:
        return _Run(self, dict(columns), starts, cells).beliefs


@dataclass(eq=False)
class _Run:
    """The learner on one subject's rows."""

    learner: GuardedLearner
    columns: dict[str, np.ndarray]
    starts: np.ndarray
    cells: np.ndarray
    rehearsed: bool = False

    def __post_init__(self) -> None:
        self._compiled = self._bound(len(self.starts))

    def _bound(self, rows: int, **changed: np.ndarray) -> Callable[[Theta], np.ndarray]:
        columns = {name: values[:rows] for name, values in (self.columns | changed).items()}
        return Learner.bind(self.learner, columns, self.starts[:rows], self.cells[:rows])

    def beliefs(self, theta: Theta) -> np.ndarray:
        try:
            found = self._compiled(theta)
        except Exception as error:
            raise self._explained(error, theta) from None
        _, lower, upper, _ = self.learner.belief
        if not (found.min() >= lower and found.max() <= upper):
            slack = _ROUNDING * (upper - lower) if lower == 0 else 0
            for row, _, index in np.argwhere(
                ~((found >= lower - slack) & (found <= upper + slack))
            )[:1]:
                self._replay(theta, index, row + 1)
                raise self._out_of_range(found[row, 0, index], theta, index, row)
            found = np.clip(found, lower, upper)
        if not self.rehearsed:
            self._rehearse(theta, found[:_REHEARSED, 0, 0])
            self.rehearsed = True
        return found

    def _explained(self, error: Exception, theta: Theta) -> ObserverError:
        """Python names the line of most mistakes, and raises them here. The rest are Numba's."""
        for index in range(next(iter(theta.values())).shape[1]):
            try:
                self._compiled(_one_set(theta, index))
            except Exception:
                self._replay(theta, index, len(self.starts))
                break
        code = self.learner.code
        if type(error).__module__.startswith("numba") or isinstance(error, NotImplementedError):
            return ObserverError(not_compiled(error, code.codes, code.step))
        return ObserverError(
            f"Once compiled, {definition(code.step)} fails with {raised(error, ())}."
        )

    def _rehearse(self, theta: Theta, compiled: np.ndarray) -> None:
        step, rows = definition(self.learner.code.step), len(compiled)
        replayed = self._replay(theta, 0, rows)
        if not np.allclose(
            compiled[: len(replayed)], replayed, rtol=1e-6, atol=1e-9 * compiled.max()
        ):
            raise ObserverError(
                f"{step} gives other beliefs when it is run again, in Python. It must draw no "
                "random numbers, and its powers and large counts must be floats (2.0 ** -1)."
            )
        first = _one_set(theta, 0)
        for name in set(self.learner.belief.hidden).intersection(self.columns):
            for row in [each for each in _PROBED if each < rows]:
                other = self.columns[name][:rows].copy()
                other[row] = 1 - other[row] if name == "category" else -other[row]
                if self._bound(row + 1, **{name: other})(first)[row, 0, 0] != compiled[row]:
                    raise ObserverError(
                        f"{step} looks ahead: its belief on a row depends on that row's {name}, "
                        "which the observer does not know as it answers. Work out the belief "
                        f"first, and use {name} for the new state only."
                    )

    def _replay(self, theta: Theta, index: int, rows: int) -> list[float]:
        """One set's beliefs, from the Python functions. They end early if `math` overflows."""
        code, found, state = self.learner.code, list[float](), None
        for row in range(rows):
            given = partial(self._arguments, theta, index, row)
            try:
                with np.errstate(all="ignore"):
                    state = code.init(*given(0).values()) if self.starts[row] else state
                    result = code.step(state, *given(1).values())
            except OverflowError:  # compiled code carries on with infinity
                break
            except Exception as error:
                problem = raised(error, {each.co_filename for each in code.codes})
                raise ObserverError(f"{problem}, {self._moment(theta, index, row)}.") from None
            state, belief = self._unpacked(result, state)
            found.append(belief)
        return found

    def _unpacked(self, result: Any, state: Any) -> tuple[Any, Any]:
        code = self.learner.code
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Real)):
            raise ObserverError(
                f"{definition(code.step)} must return (state, belief), where the belief is one "
                f"number, {self.learner.belief.meaning}. It returned {_form(result)}."
            )
        if _form(result[0]) != _form(state):
            raise ObserverError(
                f"{definition(code.step)} received {_form(state)} as its state and returned "
                f"{_form(result[0])}. The state must keep its form from init on."
            )
        return result

    def _arguments(self, theta: Theta, index: int, row: int, function: int) -> dict[str, float]:
        return {
            name: self.columns[name][row]
            if name in self.columns
            else theta[name][self.cells[row], index]
            for name in self.learner.arguments[function]
        }

    def _moment(self, theta: Theta, index: int, row: int) -> str:
        given = self._arguments(theta, index, row, 0) | self._arguments(theta, index, row, 1)
        listed = ", ".join(f"{name}={value:.6g}" for name, value in given.items())
        return f"on the subject's row {row + 1}" + f" with {listed}" * bool(given)

    def _out_of_range(self, value: float, theta: Theta, index: int, row: int) -> ObserverError:
        return ObserverError(
            f"{definition(self.learner.code.step)} gave the belief {value:.6g} "
            f"{self._moment(theta, index, row)}. A belief is {self.learner.belief.meaning}. A fit "
            "tries each parameter's whole range, ends included, and an empty cell is nan: mend "
            "the formula, or narrow the range."
        )


def _one_set(theta: Theta, index: int) -> Theta:
    return {name: values[:, index : index + 1] for name, values in theta.items()}


def _form(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_form, value))})"
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-D array"
    if isinstance(value, Real | np.bool_):
        return "a number"
    return "None" if value is None else f"a {type(value).__name__}"

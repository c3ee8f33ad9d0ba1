"""The expressions in a formula, such as `lag(response, 2)` or `abs(auditory)`.

They are interpreted from a short list of operations, and never run as Python. So a formula in
an options file or a saved fit cannot run code.
"""

import ast
import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.errors import InputError, unknown
from dynobs.trials import labels, text
from dynobs.trials.rows import FROM_RESPONSES, Factor, Rows

# What a formula learnt from the whole table, by expression: levels, means and knots, as JSON.
Codings = dict[str, Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_TESTS: dict[type, Callable[..., Any]] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
}
_NUMPY = ("abs", "sign", "sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")
_ELEMENTWISE: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NUMPY} | {
    "I": np.positive,
    "min": np.minimum,
    "max": np.maximum,
}
_MOST_DISTORTION = 0.05
_SPECIAL = ("lag", "C", "center", "scale", "bs")
_ALLOWED = (ast.Name, ast.Constant, ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.keyword)
# Text in quotes, which stays; or a column's name: in backticks, or with dots as in `key_resp.rt`.
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|\b([^\W\d]\w*(?:\.\w+)+)(?![\w.]*\s*\()""")


class Expression:
    """One factor of a term. A column whose name is no plain word stands in `backticks`."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._quoted = [m[m.lastindex] for m in _QUOTED.finditer(source) if m.lastindex]
        plain = _QUOTED.sub(
            lambda m: f"_{self._quoted.index(m[m.lastindex])}_" if m.lastindex else m[0], source
        )
        try:
            self._tree = ast.parse(re.sub(r"\b(np|numpy)\.", "", plain), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise InputError(f"{source!r} is not a valid part of a formula.") from None
        for node in ast.walk(self._tree):
            self._check(node)

    def _check(self, node: ast.AST) -> None:
        is_call = isinstance(node, ast.Call)
        if not (isinstance(node, (*_ALLOWED, ast.Load)) or type(node) in _OPERATORS | _TESTS):
            raise InputError(
                f"A formula cannot hold {self.source!r}. It takes columns, numbers, arithmetic, "
                f"comparisons and these functions: {', '.join([*_SPECIAL, *_ELEMENTWISE])}."
            )
        if is_call and _called(node) not in (*_SPECIAL, *_ELEMENTWISE):
            raise unknown("function in a formula", _called(node), [*_SPECIAL, *_ELEMENTWISE])

    def variables(self) -> Iterator[tuple[str, bool]]:
        """Each name that it reads, and whether it does so on earlier trials only."""
        waiting = [(self._tree, False)]
        for node, lagged in waiting:
            if isinstance(node, ast.Name):
                yield self._name(node), lagged
            own = getattr(node, "func", None)
            inside = (each for each in ast.iter_child_nodes(node) if each is not own)
            waiting += [(each, lagged or _called(node) == "lag") for each in inside]  # type: ignore[misc]

    def memory(self, node: Any = None) -> float:
        """How many trials back it reads a response, or −∞ if it reads none."""
        node = node or self._tree
        if isinstance(node, ast.Name):
            name = self._name(node)
            return name.startswith("previous_") if name in FROM_RESPONSES else -np.inf
        inner = max(map(self.memory, ast.iter_child_nodes(node)), default=-np.inf)
        if _called(node) != "lag":
            return inner
        k = [*node.args[1:], *(each.value for each in node.keywords), ast.Constant(1)][0]
        return inner + self._value(k, None, {})  # type: ignore[arg-type]

    def evaluate(self, rows: Rows, codings: Codings) -> np.ndarray | Factor:
        """A factor, or numbers (rows, columns). This adds to `codings` what they lack."""
        try:
            with np.errstate(all="ignore"):
                found = self._value(self._tree, rows, codings)
                if isinstance(found, Factor):
                    return self._coded(found, codings)
                values = np.asarray(found, float)
        except InputError:
            raise
        except (TypeError, ValueError, LookupError, OverflowError):
            raise InputError(
                f"The formula cannot work out {self.source!r}. Check its arguments; a column of "
                "words can only stand alone, in C() or lag(), or be compared with == or !=."
            ) from None
        return values if values.ndim == 2 else np.broadcast_to(values, len(rows))[:, None]

    def _name(self, node: ast.Name) -> str:
        quoted = re.fullmatch(r"_(\d+)_", node.id)
        return (
            self._quoted[int(quoted[1])] if quoted and self._quoted[int(quoted[1]) :] else node.id
        )

    def _coded(self, found: Factor, codings: Codings) -> Factor:
        """With the levels of the table that the model was set up on. The first is the reference."""
        levels = codings.setdefault(self.source, found.levels)
        for new in set(found.levels).difference(levels):
            raise unknown(f"level of {self.source}", new, levels)
        return found.in_order(levels)

    def _value(self, node: Any, rows: Rows, codings: Codings) -> Any:
        def value(part: ast.AST) -> Any:
            return self._value(part, rows, codings)

        match node:
            case ast.Name():
                return rows.variable(self._name(node))
            case ast.Constant(str() as word):
                return word
            case ast.Constant():
                return np.float64(node.value)  # type: ignore[arg-type]
            case ast.UnaryOp():
                return _apply(node.op, value(node.operand))
            case ast.BinOp():
                return _apply(node.op, value(node.left), value(node.right))
            case ast.Compare():
                sides = [value(each) for each in (node.left, *node.comparators)]
                return reduce(np.multiply, map(_apply, node.ops, sides, sides[1:]))
        name, arguments = _called(node), [value(each) for each in node.args]
        keywords = {each.arg: value(each.value) for each in node.keywords}
        if name in _ELEMENTWISE:
            if keywords or len(arguments) != _ELEMENTWISE[name].nin:
                raise TypeError
            return _ELEMENTWISE[name](*map(_numbers, arguments))
        if name == "C":
            return _factor(*arguments, **keywords)
        learnt = codings.setdefault(" ".join([ast.unparse(node), *self._quoted]), {})
        if name == "lag":
            return _lag(learnt, ast.unparse(node.args[0]), rows, *arguments, **keywords)
        return {"center": _center, "scale": _scale, "bs": _spline}[name](
            learnt, _numbers(arguments[0]), *arguments[1:], **keywords
        )


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _numbers(value: Any) -> np.ndarray:
    if isinstance(value, Factor | str) or np.ndim(value) > 1:
        raise TypeError
    return np.asarray(value, float)


def _apply(operator: ast.AST, *sides: Any) -> np.ndarray:
    """Tests give 0 or 1. An empty cell gives an empty result."""
    if isinstance(sides[0], Factor) and isinstance(operator, ast.Eq | ast.NotEq):
        (codes, levels), level = sides[0], text(sides[1])
        is_level = np.array([*(float(each == level) for each in levels), np.nan])
        sides = (is_level[codes], 1.0)
    values = [_numbers(side) for side in sides]
    result = (_OPERATORS | _TESTS)[type(operator)](*values)
    return np.where(np.isnan(sum(values)), np.nan, result)


def _lag(
    learnt: dict[str, Any], source: str, rows: Rows, value: Any, k: float = 1.0
) -> np.ndarray | Factor:
    """An unknown value is 0. Stimuli have no natural origin, so theirs may be their mean."""
    steps = whole_number("The k of lag(column, k)", int(k) if k % 1 == 0 else k, 1, 10_000)
    if isinstance(value, Factor):  # with no such trial, it stands at the reference level
        return Factor(np.maximum(rows.lag(value.codes, steps, -1), 0), value.levels)
    earlier = rows.lag(_numbers(value), steps)
    known = earlier[np.isfinite(earlier)]
    if "fill" not in learnt:
        is_far = bool(known.size and np.ptp(known) and np.mean(known * known.mean() > 0) > 0.98)
        learnt["fill"] = float(known.mean()) if is_far and source == "stimulus" else 0.0
        if is_far and source != "stimulus":
            # The zeros add this much to the regressor's variance, and so shrink its coefficient.
            added = (1 - known.size / earlier.size) * known.mean() ** 2 / known.var()
            learnt["is_distorted"] = bool(added > _MOST_DISTORTION)
    return np.where(np.isnan(earlier), float(learnt["fill"]), earlier)


def refuse_distorted_lags(codings: Codings) -> None:
    for source, learnt in codings.items():
        if isinstance(learnt, dict) and learnt.get("is_distorted"):
            raise InputError(
                f"{source} is 0 where the earlier trial is unknown, and that is far from its other "
                "values, so its coefficient would shrink. Centre it first, as in lag(center(rt))."
            )


def _factor(value: Any, reference: Any = None) -> Factor:
    if not isinstance(value, Factor):
        value = Factor(*labels(pd.DataFrame({"values": _numbers(value)}), "values"))
    if reference is None:
        return value
    return value.in_order(list(dict.fromkeys([text(reference), *value.levels])))


def _center(learnt: dict[str, Any], values: np.ndarray) -> np.ndarray:
    return values - float(learnt.setdefault("mean", float(pd.Series(values).mean())))


def _scale(learnt: dict[str, Any], values: np.ndarray) -> np.ndarray:
    sd = learnt.setdefault("sd", float(pd.Series(values).std()))
    return _center(learnt, values) / float(sd)


def _spline(learnt: dict[str, Any], values: np.ndarray, df: float = 4, degree: float = 3) -> Any:
    """A B-spline basis with knots at quantiles. It is constant beyond the table's range."""
    from formulaic.transforms import basis_spline

    order = whole_number("The degree of bs()", int(degree), 1, 5)
    count = whole_number("The df of bs()", int(df), order, 50)
    known = np.isfinite(values)
    found = basis_spline(values[known], count, degree=order, extrapolation="clip", _state=learnt)
    basis = np.full((len(values), count), np.nan)
    basis[known] = np.column_stack(list(found.values()))
    return basis

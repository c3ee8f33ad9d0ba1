"""Combinations of a subject's parameters, such as a difference, and their intervals."""

import ast
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import ndtri

from dynobs.errors import InputError
from dynobs.inference.ml import Search
from dynobs.inference.quasi_newton import whitening
from dynobs.inference.surface import possible
from dynobs.models import Likelihood

_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_LONGEST = 10_000  # characters


def _probit(p: np.ndarray) -> np.ndarray:
    """The normal quantile. An imaginary part is a tangent, and follows the chain rule."""
    z = ndtri(p.real)
    return z + 1j * p.imag * np.sqrt(2 * np.pi) * np.exp(z * z / 2) if np.iscomplexobj(p) else z


_FUNCTIONS: dict[str, Any] = {"log": np.log, "exp": np.exp, "probit": _probit}


class Contrast:
    """Arithmetic on parameters' names. It is read here, and is never run as code."""

    def __init__(self, expression: str, known: Iterable[str]) -> None:
        """`known` are the parameters that it may name. `names` are those that it does."""
        self.expression, self.names, known = str(expression), list[str](), list(known)
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True))) or "$^"
        pattern = rf"(?<![\w.])(?:{longest_first})(?![\w\[(:])"
        try:
            plain = re.sub(pattern, self._placeholder, self.expression.replace("−", "-"))
            self._tree = ast.parse(plain.strip() if len(plain) < _LONGEST else "", mode="eval").body
            self(np.ones(len(self.names)))
        except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError, OverflowError):
            self.names = []
        if not self.names:
            raise InputError(
                f"Cannot read the contrast {self.expression!r}. Combine free parameters with "
                "numbers, + - * /, log(), exp() and probit(). "
                f"They are: {', '.join(known) or 'none'}."
            )

    def _placeholder(self, match: re.Match[str]) -> str:
        if match[0] not in self.names:
            self.names.append(match[0])
        return f"_{self.names.index(match[0])}"

    def __call__(self, values: np.ndarray, node: ast.expr | None = None) -> np.ndarray:
        """Its value, or that of one of its nodes, at values (..., names)."""
        with np.errstate(all="ignore"):
            match node or self._tree:
                case ast.Name(id=name) if re.fullmatch(r"_\d+", name):
                    return values[..., int(name[1:])]
                case ast.Constant(value=int(number) | float(number)):
                    return np.full(values.shape[:-1], float(number))
                case ast.UnaryOp(op=operator, operand=inner):
                    return _OPERATORS[type(operator)](self(values, inner))
                case ast.BinOp(left=left, op=operator, right=right):
                    return _OPERATORS[type(operator)](self(values, left), self(values, right))
                case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]):
                    return _FUNCTIONS[name](self(values, inner))
        raise ValueError("not arithmetic")

    def profile_interval(
        self, likelihood: Likelihood, maximum: np.ndarray, level: float
    ) -> tuple[float, float]:
        """Its lowest and highest value among the parameters that fit well enough for the level."""
        region = _Region(likelihood, maximum, ndtri((1 + level) / 2), self)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                lowest, highest = region.extremes(node.right)
                if lowest < 0 < highest:
                    return -np.inf, np.inf
        return region.extremes(self._tree)


class _Region:
    """The values whose log-likelihood is within score²/2 of the maximum.

    Its coordinates are moves from the maximum, in standard errors, with logarithms for scales.
    """

    def __init__(
        self, likelihood: Likelihood, maximum: np.ndarray, score: float, contrast: Contrast
    ) -> None:
        search = Search(likelihood)
        self.likelihood, self.angles, self.contrast = likelihood, search.angles, contrast
        self.used = [likelihood.space.names.index(name) for name in contrast.names]
        self.floor, self.score = likelihood.total(maximum[None])[0] - score**2 / 2, score
        axes = whitening(search.curvature(search.points(maximum)))
        errors, linear = np.linalg.norm(axes, axis=1), self.angles.linear
        self.correlations = axes @ axes.T / np.outer(errors, errors)
        self.centre = linear(maximum)
        self.unit = np.ptp(linear(self.angles.interval(maximum, errors)), axis=0) / 2
        limits = linear(np.array([self.angles.lower, self.angles.upper]))
        self.box = (limits - self.centre) / self.unit

    def _values(self, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and their derivatives by the move."""
        linear, angles = self.centre + self.unit * move, self.angles
        np.exp(linear, where=angles.logarithmic, out=linear)
        values = np.clip(linear, angles.lower, angles.upper)
        return values, self.unit * np.where(angles.logarithmic, values, 1)

    def _room(self, move: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood above the floor, and its gradient."""
        values, slopes = self._values(move)
        total, gradient = possible(*self.likelihood.gradient(values))
        return max(total - self.floor, -1e6), gradient * slopes

    def _contrast(self, move: np.ndarray, node: ast.expr) -> tuple[float, np.ndarray]:
        """A node's value and its gradient, which complex steps give exactly."""
        (values, slopes), gradient = self._values(move), np.zeros(len(move))
        found = self.contrast(values[self.used] + 1e-30j * np.eye(len(self.used)), node)
        gradient[self.used] = np.imag(found) / 1e-30
        return float(np.real(found[0])), gradient * slopes

    def extremes(self, node: ast.expr) -> tuple[float, float]:
        middle, gradient = self._contrast(np.zeros(len(self.centre)), node)
        if not (np.isfinite(gradient).all() and gradient.any()):
            return (middle, middle) if np.isfinite(gradient).all() else (np.nan, np.nan)
        sd = np.sqrt(gradient @ self.correlations @ gradient)
        wald = self.score * self.correlations @ gradient / sd
        return self._extreme(node, -1 / sd, -wald), self._extreme(node, 1 / sd, wald)

    def _extreme(self, node: ast.expr, factor: float, wald: np.ndarray) -> float:
        """The node's value where `factor` times it is greatest. It is NaN if no search arrives."""
        from scipy.optimize import Bounds, minimize

        def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._contrast(move, node)
            return -factor * value, -factor * gradient

        inside = {
            "type": "ineq",
            "fun": lambda x: self._room(x)[0],
            "jac": lambda x: self._room(x)[1],
        }
        options = {"jac": True, "method": "SLSQP", "bounds": Bounds(*self.box), "tol": 1e-6}
        reached = []
        for share in (1.0, 0.3, 3.0):  # a far start can find the end of a ridge
            start = np.clip(share * wald, *self.box)
            found = minimize(loss, start, constraints=inside, options={"maxiter": 200}, **options)
            if self._room(found.x)[0] > -0.01:
                reached.append(found.fun)
        return -min(reached, default=np.nan) / factor

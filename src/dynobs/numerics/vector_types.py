"""Numba types for vectors of floats, with or without derivatives, and how to define operations.

`Lanes` holds `WIDTH` floats. `Dual(n)` holds them with n tangents each (forward-mode automatic
differentiation). An operation gives a `Dual` if any of its arguments is one, so one kernel
computes a value alone or a value with its derivatives. This file uses Numba's internals.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from dynobs.numerics import WIDTH

FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
INDICES = ir.VectorType(ir.IntType(32), WIDTH)
ZEROS = FLOATS([0.0] * WIDTH)

Emit = Callable[..., Any]


class Vector(types.Type):
    def __init__(self, name: str, llvm_type: ir.Type) -> None:
        super().__init__(name)
        self.llvm_type = llvm_type


class Dual(Vector):
    def __init__(self, n_tangents: int) -> None:
        super().__init__(f"Dual{n_tangents}", ir.ArrayType(FLOATS, 1 + n_tangents))
        self.n_tangents = n_tangents

    def unify(self, _: Any, other: Any) -> Any:
        """A variable may start as plain lanes, and gain tangents in a loop."""
        return self if other == LANES else None


@register_model(Vector)
@register_model(Dual)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


LANES = Vector("Lanes", FLOATS)
MASK = Vector("Mask", ir.VectorType(ir.IntType(1), WIDTH))


class Parts(NamedTuple):
    """The LLVM values of a `Dual`, or of plain lanes, which have no tangents."""

    value: Any
    tangents: list[Any]

    def tangent(self, index: int) -> Any:
        return self.tangents[index] if self.tangents else ZEROS

    def packed(self, builder: Any) -> Any:
        if not self.tangents:
            return self.value
        result = Dual(len(self.tangents)).llvm_type(ir.Undefined)
        for place, part in enumerate([self.value, *self.tangents]):
            result = builder.insert_value(result, part, place)
        return result


@lower_cast(Vector, Dual)
def _with_zero_tangents(context: Any, builder: Any, _: Any, wanted: Dual, value: Any) -> Any:
    return Parts(value, [ZEROS] * wanted.n_tangents).packed(builder)


def unpacked(context: Any, builder: Any, kind: Any, value: Any) -> Parts:
    """A number, lanes or a `Dual`. A number stands in every lane."""
    if isinstance(kind, Dual):
        first, *rest = (builder.extract_value(value, k) for k in range(1 + kind.n_tangents))
        return Parts(first, rest)
    if kind == LANES:
        return Parts(value, [])
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return Parts(builder.shuffle_vector(first, first, INDICES([0] * WIDTH)), [])


def widest(*kinds: Any) -> Any:
    """The type of a result that has the tangents of its arguments."""
    return next((kind for kind in kinds if isinstance(kind, Dual)), LANES)


_ACCEPTS: dict[str, Callable[[Any], bool]] = {
    "l": lambda kind: kind == LANES or isinstance(kind, Dual | types.Number),
    "m": lambda kind: kind == MASK,
    "a": lambda kind: isinstance(kind, types.CPointer) or getattr(kind, "layout", "") == "C",
    "i": lambda kind: isinstance(kind, types.Integer),
}
_OPERANDS: dict[int, list[Any]] = {
    1: [(Vector,)],
    2: [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)],
}


def define(function: Any, takes: str, gives: Any, emit: Emit) -> None:
    """Teach Numba a function. `takes` has a letter an argument: lanes, mask, array or integer.

    `emit(builder, ...)` receives `Parts` for lanes, and a pointer for an array. `gives` is the
    result's type, or a function from the arguments' types to that type.
    """
    ours = function.__module__.startswith("dynobs")

    def generic(_: Any, kinds: Any, keywords: Any) -> Any:
        suits = len(kinds) == len(takes) and all(
            _ACCEPTS[letter](kind) for letter, kind in zip(takes, kinds, strict=True)
        )
        # Python's own operators stay Numba's business unless a vector takes part.
        if not (suits and (ours or any(isinstance(kind, Vector) for kind in kinds))):
            return None
        result = gives if isinstance(gives, types.Type) else gives(*kinds)
        return None if result is None else result(*kinds)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _align_stack(builder.function)
        arguments = zip(takes, signature.args, values, strict=True)
        result = emit(builder, *(_argument(context, builder, *each) for each in arguments))
        if result is None:
            return context.get_dummy_value()
        return result.packed(builder) if isinstance(result, Parts) else result

    template = type("Template", (AbstractTemplate,), {"key": function, "generic": generic})
    infer_global(function, types.Function(template))
    for kinds in [(types.VarArg(types.Any),)] if ours else _OPERANDS[len(takes)]:
        lower_builtin(function, *kinds)(lower)


def _align_stack(function: Any) -> None:
    """Vectors that overflow the registers go on the stack, where none should span cache lines."""
    function.attributes.alignstack = 64
    function.attributes.add("noredzone")  # harmless; llvmlite writes no alignment on its own


def _argument(context: Any, builder: Any, letter: str, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    return unpacked(context, builder, kind, value) if letter == "l" else value

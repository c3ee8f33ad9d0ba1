"""`Lanes`: a Numba type for `WIDTH` floats that move through a kernel together.

Code on lanes reads like code on one number, and each operation is an LLVM vector instruction,
so nothing depends on whether the compiler manages to vectorise a loop. Arithmetic and
comparisons take lanes or plain numbers. A comparison gives a mask; choose with `where`, and
loop `while any_lane(mask)`. These functions exist only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from dynobs.numerics import WIDTH

Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)  # allow fused multiply-adds, but no reordering


class _Vector(types.Type):
    def __init__(self, name: str, llvm_type: ir.Type) -> None:
        super().__init__(name)
        self.llvm_type = llvm_type


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Vector) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


LANES_TYPE = _Vector("Lanes", _FLOATS)
_MASK = _Vector("Mask", ir.VectorType(ir.IntType(1), WIDTH))


def _define(function: Any, takes: str, gives: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba a function. `takes` has a letter an argument: lanes, mask, array or integer."""
    accepts = {
        "l": lambda kind: kind == LANES_TYPE or isinstance(kind, types.Number),
        "m": lambda kind: kind == _MASK,
        "a": lambda kind: isinstance(kind, types.Array) and kind.layout == "C",
        "i": lambda kind: isinstance(kind, types.Integer),
    }
    ours = function.__module__ == __name__

    def generic(_: Any, kinds: Any, keywords: Any) -> Any:
        suits = len(kinds) == len(takes) and all(
            accepts[letter](kind) for letter, kind in zip(takes, kinds, strict=True)
        )
        # Python's own operators stay Numba's business unless a vector takes part.
        claimed = suits and (ours or any(isinstance(kind, _Vector) for kind in kinds))
        return gives(*kinds) if claimed else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _align_stack(builder.function)
        arguments = zip(takes, signature.args, values, strict=True)
        return emit(builder, *(_argument(context, builder, *each) for each in arguments))

    template = type("Template", (AbstractTemplate,), {"key": function, "generic": generic})
    infer_global(function, types.Function(template))
    if ours:
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return
    for kinds in _OPERANDS[len(takes)]:
        lower_builtin(function, *kinds)(lower)


_OPERANDS: dict[int, list[Any]] = {
    1: [(_Vector,)],
    2: [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)],
}


def _align_stack(function: Any) -> None:
    """Vectors that overflow the registers go on the stack, where none should span cache lines."""
    function.attributes.alignstack = 64
    function.attributes.add("noredzone")  # harmless; llvmlite writes no alignment on its own


def _argument(context: Any, builder: Any, letter: str, kind: Any, value: Any) -> Any:
    if letter == "a":
        return context.make_array(kind)(context, builder, value).data
    if letter == "l" and kind != LANES_TYPE:
        number = context.cast(builder, value, kind, types.float64)
        first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES([0] * WIDTH))
    return value


def _primitive(takes: str, gives: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM code, given a builder, into one that kernels can call."""

    def register(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(emit, takes, gives, emit)
        return emit

    return register


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _define_operators() -> None:
    arithmetic = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    for name, code in arithmetic.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _define(
                function, "ll", LANES_TYPE, lambda b, x, y, c=code: getattr(b, c)(x, y, "", _FUSE)
            )
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        function = getattr(operator, name)
        _define(function, "ll", _MASK, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y))
    _define(operator.and_, "mm", _MASK, lambda b, x, y: b.and_(x, y))
    _define(operator.or_, "mm", _MASK, lambda b, x, y: b.or_(x, y))
    _define(operator.invert, "m", _MASK, lambda b, x: b.not_(x))
    _define(operator.neg, "l", LANES_TYPE, lambda b, x: b.fneg(x, "", _FUSE))
    _define(abs, "l", LANES_TYPE, lambda b, x: _call(b, "fabs", x))


_define_operators()


@_primitive("l", LANES_TYPE)
def broadcast(builder: Any, x: Any) -> Any:
    """`broadcast(x)`: a number in every lane."""
    return x


@_primitive("", LANES_TYPE)
def lane_numbers(builder: Any) -> Any:
    """`lane_numbers()`: 0, 1, 2, ..."""
    return _FLOATS([float(lane) for lane in range(WIDTH)])


@_primitive("ai", LANES_TYPE)
def load(builder: Any, data: Any, offset: Any) -> Any:
    """`load(array, offset)`: the floats from a flat offset of a C array on, unchecked."""
    return builder.load(_address(builder, data, offset), align=8)


@_primitive("ail", types.none)
def store(builder: Any, data: Any, offset: Any, x: Any) -> Any:
    """`store(array, offset, x)`: the reverse of `load`."""
    builder.store(x, _address(builder, data, offset), align=8)
    return cgutils.voidptr_t(None)


@_primitive("mll", LANES_TYPE)
def where(builder: Any, mask: Any, x: Any, y: Any) -> Any:
    """`where(mask, x, y)`: x where the mask holds, else y."""
    return builder.select(mask, x, y)


@_primitive("m", types.boolean)
def any_lane(builder: Any, mask: Any) -> Any:
    """`any_lane(mask)`: whether it holds in any lane."""
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_primitive("l", types.float64)
def total(builder: Any, x: Any) -> Any:
    """`total(x)`: the sum over the lanes, by halves."""
    for level in range(1, WIDTH.bit_length()):
        partners = _INDICES([lane ^ (WIDTH >> level) for lane in range(WIDTH)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, partners))
    return builder.extract_element(x, ir.IntType(32)(0))


@_primitive("ll", LANES_TYPE)
def minimum(builder: Any, x: Any, y: Any) -> Any:
    """`minimum(x, y)`: the smaller, or y if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@_primitive("ll", LANES_TYPE)
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """`maximum(x, y)`: the larger, or y if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


@_primitive("l", LANES_TYPE)
def sqrt(builder: Any, x: Any) -> Any:
    """`sqrt(x)`."""
    return _call(builder, "sqrt", x)


@_primitive("l", LANES_TYPE)
def floor(builder: Any, x: Any) -> Any:
    """`floor(x)`."""
    return _call(builder, "floor", x)


@_primitive("ll", LANES_TYPE)
def copysign(builder: Any, x: Any, y: Any) -> Any:
    """`copysign(x, y)`: the size of x with the sign of y."""
    return _call(builder, "copysign", x, y)


@_primitive("l", LANES_TYPE)
def low_bits_to_exponent(builder: Any, x: Any) -> Any:
    """The float whose exponent field is the low bits of x."""
    return builder.bitcast(builder.shl(builder.bitcast(x, _BITS), _BITS([52] * WIDTH)), _FLOATS)


@_primitive("l", LANES_TYPE)
def exponent_to_low_bits(builder: Any, x: Any) -> Any:
    """2⁵² plus the exponent field of a positive x."""
    field = builder.lshr(builder.bitcast(x, _BITS), _BITS([52] * WIDTH))
    return builder.bitcast(builder.or_(field, _BITS([0x4330000000000000] * WIDTH)), _FLOATS)


def horner(coefficients: list[float]) -> Callable[[Lanes], Lanes]:
    """A polynomial for kernels, lowest power first. Even and odd powers run side by side."""

    def emit(builder: Any, x: Any) -> Any:
        def step(value: Any, factor: Any, term: Any) -> Any:
            return builder.fadd(builder.fmul(value, factor, "", _FUSE), term, "", _FUSE)

        square, halves = builder.fmul(x, x), []
        for half in (coefficients[0::2], coefficients[1::2]):
            value, *rest = (_FLOATS([float(each)] * WIDTH) for each in reversed(half))
            for term in rest:
                value = step(value, square, term)
            halves.append(value)
        return step(halves[1], x, halves[0])

    return _primitive("l", LANES_TYPE)(emit)

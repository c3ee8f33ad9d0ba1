"""Operations on `Lanes`: `WIDTH` floats that move through a kernel together.

Code on lanes reads like code on one number, and each operation is an LLVM vector instruction,
so nothing depends on whether the compiler manages to vectorise a loop. Arithmetic and
comparisons take lanes or plain numbers. A comparison gives a mask; choose with `where`, and
loop `while any_lane(mask)`. These functions exist only inside kernels.

Every operation also carries derivatives (see `vector_types`). In memory, a complex array holds
numbers with one tangent each, in their imaginary parts.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload, register_jitable

from dynobs.numerics import WIDTH
from dynobs.numerics.vector_types import (
    FLOATS,
    INDICES,
    LANES,
    MASK,
    ZEROS,
    Dual,
    Emit,
    Parts,
    define,
    widest,
)

Lanes: TypeAlias = Any

_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_PAIRS = ir.VectorType(ir.DoubleType(), 2 * WIDTH)
_ONES = FLOATS([1.0] * WIDTH)
_FUSE = ("contract",)  # allow fused multiply-adds, but no reordering
_SPARSE = ("contract", "nnan", "nsz")  # the compiler may drop products with a tangent of 0


def _primitive(takes: str, gives: Any) -> Callable[[Emit], Emit]:
    """Turn a function that emits LLVM code, given a builder, into one that kernels can call."""

    def register(emit: Emit) -> Emit:
        define(emit, takes, gives, emit)
        return emit

    return register


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


def _chain_rule(builder: Any, value: Any, *terms: tuple[Any, Parts]) -> Parts:
    """A value with the tangents Σ slope·tangent, over pairs of a slope and an argument."""
    tangents = [ZEROS] * max(len(argument.tangents) for _, argument in terms)
    for slope, argument in terms:
        for index, tangent in enumerate(argument.tangents):
            product = builder.fmul(slope, tangent, "", _SPARSE)
            tangents[index] = builder.fadd(tangents[index], product, "", _SPARSE)
    return Parts(value, tangents)


def _sign(builder: Any, x: Parts) -> Any:
    return _call(builder, "copysign", _ONES, x.value)


def _add(b: Any, x: Parts, y: Parts) -> Parts:
    return _chain_rule(b, b.fadd(x.value, y.value, "", _FUSE), (_ONES, x), (_ONES, y))


def _sub(b: Any, x: Parts, y: Parts) -> Parts:
    return _chain_rule(b, b.fsub(x.value, y.value, "", _FUSE), (_ONES, x), (b.fneg(_ONES), y))


def _mul(b: Any, x: Parts, y: Parts) -> Parts:
    return _chain_rule(b, b.fmul(x.value, y.value, "", _FUSE), (y.value, x), (x.value, y))


def _truediv(b: Any, x: Parts, y: Parts) -> Parts:
    ratio, inverse = b.fdiv(x.value, y.value, "", _FUSE), b.fdiv(_ONES, y.value, "", _FUSE)
    return _chain_rule(b, ratio, (inverse, x), (b.fneg(b.fmul(ratio, inverse)), y))


def _neg(b: Any, x: Parts) -> Parts:
    return _chain_rule(b, b.fneg(x.value, "", _FUSE), (b.fneg(_ONES), x))


def _abs(b: Any, x: Parts) -> Parts:
    return _chain_rule(b, _call(b, "fabs", x.value), (_sign(b, x), x))


def _define_operators() -> None:
    for name, emit in {"add": _add, "sub": _sub, "mul": _mul, "truediv": _truediv}.items():
        define(getattr(operator, name), "ll", widest, emit)
        define(getattr(operator, f"i{name}"), "ll", widest, emit)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        function = getattr(operator, name)
        define(function, "ll", MASK, lambda b, x, y, s=sign: b.fcmp_ordered(s, x.value, y.value))
    define(operator.and_, "mm", MASK, lambda b, x, y: b.and_(x, y))
    define(operator.or_, "mm", MASK, lambda b, x, y: b.or_(x, y))
    define(operator.invert, "m", MASK, lambda b, x: b.not_(x))
    define(operator.neg, "l", widest, _neg)
    define(abs, "l", widest, _abs)


_define_operators()


@_primitive("l", widest)
def broadcast(builder: Any, x: Any) -> Any:
    """`broadcast(x)`: a number in every lane."""
    return x


@_primitive("", LANES)
def lane_numbers(builder: Any) -> Any:
    """`lane_numbers()`: 0, 1, 2, ..."""
    return FLOATS([float(lane) for lane in range(WIDTH)])


def loaded_type(array: Any, *_: Any) -> Any:
    return Dual(1) if isinstance(array.dtype, types.Complex) else LANES


def _holds_pairs(data: Any) -> bool:
    return data.type != ir.DoubleType().as_pointer()


def _address(builder: Any, data: Any, offset: Any) -> Any:
    vector = _PAIRS if _holds_pairs(data) else FLOATS
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@_primitive("ai", loaded_type)
def load(builder: Any, data: Any, offset: Any) -> Any:
    """`load(array, offset)`: the numbers from a flat offset of a C array on, unchecked."""
    found = builder.load(_address(builder, data, offset), align=8)
    if not _holds_pairs(data):
        return Parts(found, [])
    value, tangent = (
        builder.shuffle_vector(found, found, INDICES(list(range(part, 2 * WIDTH, 2))))
        for part in range(2)
    )
    return Parts(value, [tangent])


def _if_it_fits(array: Any, _: Any, x: Any) -> Any:
    """Storing must not lose a tangent."""
    return types.none if widest(x) in (LANES, loaded_type(array)) else None


@_primitive("ail", _if_it_fits)
def store(builder: Any, data: Any, offset: Any, x: Any) -> None:
    """`store(array, offset, x)`: the reverse of `load`."""
    stored = x.value
    if _holds_pairs(data):
        order = [lane + part * WIDTH for lane in range(WIDTH) for part in range(2)]
        order_type = ir.VectorType(ir.IntType(32), 2 * WIDTH)
        stored = builder.shuffle_vector(x.value, x.tangent(0), order_type(order))
    builder.store(stored, _address(builder, data, offset), align=8)


@_primitive("ail", types.none)
def store_with_tangents(builder: Any, data: Any, offset: Any, x: Any) -> None:
    """`store_with_tangents(floats, offset, x)`: the value, and each tangent `WIDTH` further on."""
    for place, part in enumerate([x.value, *x.tangents]):
        address = _address(builder, data, builder.add(offset, offset.type(place * WIDTH)))
        builder.store(part, address, align=8)


@register_jitable
def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """An array that begins on a cache line, since a store that spans two costs twice as much."""
    room = np.empty(size + 8, dtype)
    first = -np.intp(room.ctypes.data) % 64 // room.itemsize
    return room[first : first + size]


def empty_lanes(count: int, like: Lanes) -> Any:
    """An array (count, WIDTH) that can hold lanes like these, with their tangent if any."""


@overload(empty_lanes)
def _empty_lanes(count, like):  # type: ignore[no-untyped-def]
    dtype = np.complex128 if isinstance(like, Dual) else np.float64
    return lambda count, like: aligned_empty(count * WIDTH, dtype).reshape((count, WIDTH))


@_primitive("l", LANES)
def value_of(builder: Any, x: Any) -> Any:
    """`value_of(x)`: x without its tangents, which are then never computed."""
    return x.value


@_primitive("l", types.boolean)
def has_tangents(builder: Any, x: Any) -> Any:
    """`has_tangents(x)`, which is known while compiling."""
    return ir.IntType(1)(bool(x.tangents))


@_primitive("lll", lambda value, slope, x: widest(x))
def chain(builder: Any, value: Any, slope: Any, x: Any) -> Any:
    """`chain(f, slope, x)`: the value f of a function of x, whose derivative there is `slope`."""
    return _chain_rule(builder, value.value, (slope.value, x))


@_primitive("mll", widest)
def where(builder: Any, mask: Any, x: Any, y: Any) -> Any:
    """`where(mask, x, y)`: x where the mask holds, else y."""
    count = max(len(x.tangents), len(y.tangents))
    tangents = [builder.select(mask, x.tangent(k), y.tangent(k)) for k in range(count)]
    return Parts(builder.select(mask, x.value, y.value), tangents)


@_primitive("m", types.boolean)
def any_lane(builder: Any, mask: Any) -> Any:
    """`any_lane(mask)`: whether it holds in any lane."""
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_primitive("l", lambda x: None if isinstance(x, Dual) else types.float64)
def total(builder: Any, x: Any) -> Any:
    """`total(x)`: the sum over the lanes, by halves."""
    x = x.value
    for level in range(1, WIDTH.bit_length()):
        partners = INDICES([lane ^ (WIDTH >> level) for lane in range(WIDTH)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, partners))
    return builder.extract_element(x, ir.IntType(32)(0))


@_primitive("ll", widest)
def minimum(builder: Any, x: Any, y: Any) -> Any:
    """`minimum(x, y)`: the smaller, or y if either is NaN."""
    return where(builder, builder.fcmp_ordered("<", x.value, y.value), x, y)


@_primitive("ll", widest)
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """`maximum(x, y)`: the larger, or y if either is NaN."""
    return where(builder, builder.fcmp_ordered(">", x.value, y.value), x, y)


@_primitive("l", widest)
def sqrt(builder: Any, x: Any) -> Any:
    """`sqrt(x)`. Its derivative at 0 is taken as 0."""
    root = _call(builder, "sqrt", x.value)
    slope = builder.fdiv(FLOATS([0.5] * WIDTH), root)
    slope = builder.select(builder.fcmp_ordered(">", root, ZEROS), slope, ZEROS)
    return _chain_rule(builder, root, (slope, x))


@_primitive("l", LANES)
def floor(builder: Any, x: Any) -> Any:
    """`floor(x)`."""
    return _call(builder, "floor", x.value)


@_primitive("ll", lambda x, y: widest(x))
def copysign(builder: Any, x: Any, y: Any) -> Any:
    """`copysign(x, y)`: the size of x with the sign of y."""
    slope = builder.fmul(_sign(builder, x), _sign(builder, y))
    return _chain_rule(builder, _call(builder, "copysign", x.value, y.value), (slope, x))


@_primitive("l", LANES)
def low_bits_to_exponent(builder: Any, x: Any) -> Any:
    """The float whose exponent field is the low bits of x."""
    bits = builder.shl(builder.bitcast(x.value, _BITS), _BITS([52] * WIDTH))
    return builder.bitcast(bits, FLOATS)


@_primitive("l", LANES)
def exponent_to_low_bits(builder: Any, x: Any) -> Any:
    """2⁵² plus the exponent field of a positive x."""
    field = builder.lshr(builder.bitcast(x.value, _BITS), _BITS([52] * WIDTH))
    return builder.bitcast(builder.or_(field, _BITS([0x4330000000000000] * WIDTH)), FLOATS)


def horner(coefficients: list[float]) -> Callable[[Lanes], Lanes]:
    """A polynomial for kernels, lowest power first. Even and odd powers run side by side."""

    def evaluate(builder: Any, x: Any, terms: Any) -> Any:
        def step(value: Any, factor: Any, term: Any) -> Any:
            return builder.fadd(builder.fmul(value, factor, "", _FUSE), term, "", _FUSE)

        square, halves = builder.fmul(x, x), []
        for half in (terms[0::2], terms[1::2]):
            value, *rest = (FLOATS([float(each)] * WIDTH) for each in reversed(half))
            for term in rest:
                value = step(value, square, term)
            halves.append(value)
        return step(halves[1], x, halves[0])

    def emit(builder: Any, x: Any) -> Any:
        value = evaluate(builder, x.value, coefficients)
        if not x.tangents:
            return value
        slope = evaluate(builder, x.value, np.polynomial.polynomial.polyder(coefficients))
        return _chain_rule(builder, value, (slope, x))

    return _primitive("l", widest)(emit)

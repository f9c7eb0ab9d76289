"""A vector of doubles as a Numba type, so that kernels can keep tiles in registers.

LLVM maps the vector to whatever the processor has. Nothing here checks bounds. Numba's cache does not see this file
change: after editing it, delete the `__pycache__` folders of the kernels that use it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

from umbel.methods.compiling import inlined

Vector: TypeAlias = Any

LANES = 8 if "+avx512f" in (config.CPU_FEATURES or codegen.get_host_cpu_features()).split(",") else 4
BLOCK = 32  # the lanes of a vector that spans several registers, whose chains of sums then run side by side

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_LN2 = math.log(2.0)
_SQRT2 = math.sqrt(2.0)
# ln 2 in two parts; the first has so few digits that its product with an exponent is exact.
_LN2_HEAD = 0.693359375
_LN2_TAIL = -2.121944400546905827679e-4
_COSH_SERIES = tuple(1.0 / math.factorial(power) for power in range(12, -1, -2))
_SINH_SERIES = tuple(1.0 / math.factorial(power) for power in range(11, 0, -2))
_ATANH_SERIES = tuple(2.0 / power for power in range(19, 0, -2))
# Products of anything smaller would be subnormal, which is slow.
_EXP_CUTOFF = -300.0


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float64x{lanes}")


_vector, _block = _VectorType(LANES), _VectorType(BLOCK)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.lanes))


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(ir.DoubleType(), lanes), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def _call(builder: Any, name: str, returns: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, arguments, fastmath=fastmath)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(arguments[1:3], signature.args[1:3], strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, index)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _loader(vector: _VectorType) -> Any:
    def typed(_: Any, array: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, vector), align=8)

        return vector(array, row, column), emit

    return intrinsic(typed)


def _store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments, value), align=8)

    return types.void(array, row, column, value), emit


def _lanewise(operation: Callable[..., Any], arity: int, returns: Any = None, usual: _VectorType = _vector) -> Any:
    """An intrinsic whose arguments are vectors of one length, or floats that stand for a vector of copies."""

    def typed(*kinds: Any) -> Any:
        vector = next((kind for kind in kinds if isinstance(kind, _VectorType)), usual)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return operation(builder, *(_spread(builder, argument, vector.lanes) for argument in arguments))

        return (returns or vector)(*(kind if kind == vector else types.float64 for kind in kinds)), emit

    by_arity = {
        1: lambda _, a: typed(a),
        2: lambda _, a, b: typed(a, b),
        4: lambda _, a, b, c, d: typed(a, b, c, d),
    }
    return intrinsic(by_arity[arity])


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * LANES)


def _power_of_two(builder: Any, whole: Any) -> Any:
    # Adding 2^52 leaves the biased exponent in the low bits.
    low = builder.fadd(whole, ir.Constant(_DOUBLES, [2.0**_MANTISSA_BITS + _EXPONENT_BIAS] * LANES))
    return builder.bitcast(builder.shl(builder.bitcast(low, _INTEGERS), _integers(_MANTISSA_BITS)), _DOUBLES)


def _exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _INTEGERS), _integers(_MANTISSA_BITS))
    narrow = builder.trunc(builder.sub(biased, _integers(_EXPONENT_BIAS)), ir.VectorType(ir.IntType(32), LANES))
    return builder.sitofp(narrow, _DOUBLES)


def _total(builder: Any, value: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", ir.DoubleType(), ir.DoubleType()(-0.0), value, fastmath=("reassoc",))


def _bits(comparison: str) -> Any:
    """An integer whose bits say in which lanes the comparison holds."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(comparison, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise(emit, 2, types.int64)


def _lowest_lane(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


load, load_block = _loader(_vector), _loader(_block)
lanes_below, lanes_unequal, lowest_lane = _bits("<"), _bits("!="), intrinsic(_lowest_lane)
spread_block = _lanewise(lambda builder, value: value, 1, usual=_block)
smaller = _lanewise(_smaller, 2)
larger = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), 2)
store = intrinsic(_store)
spread = _lanewise(lambda builder, value: value, 1)
total = _lanewise(_total, 1, types.float64)
if_greater = _lanewise(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(">", a, b), yes, no), 4)
if_blank = _lanewise(lambda builder, a, other: builder.select(builder.fcmp_unordered("uno", a, a), other, a), 2)
_nearest_whole = _lanewise(lambda builder, value: _call(builder, "rint", _DOUBLES, value), 1)
_two_to = _lanewise(_power_of_two, 1)
_binary_exponent = _lanewise(_exponent, 1)


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    # "contract" lets LLVM fuse a product with the sum that follows it.
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)), 2)
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: apply(a, b)) if {a, b} & {_vector, _block} else None
        )


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub,), "fsub")
_define_operator((operator.mul,), "fmul")
_define_operator((operator.truediv,), "fdiv")


@inlined
def _polynomial(terms: tuple[float, ...], x: Vector) -> Vector:
    value = spread(terms[0])
    for term in terms[1:]:
        value = value * x + term
    return value


@inlined
def exp(x: Vector) -> Vector:
    """e^x for x <= 0, within a few units in the last place; 0 below the cutoff."""
    bounded = if_greater(x, _EXP_CUTOFF, x, _EXP_CUTOFF)
    whole = _nearest_whole(bounded * (1.0 / _LN2))
    rest = bounded - whole * _LN2_HEAD - whole * _LN2_TAIL
    # Two short chains of products run side by side, where one long chain would wait on itself.
    series = _polynomial(_COSH_SERIES, rest * rest) + _polynomial(_SINH_SERIES, rest * rest) * rest
    return if_greater(x, _EXP_CUTOFF, series * _two_to(whole), 0.0)


@inlined
def log(x: Vector) -> Vector:
    """The natural logarithm of 1 <= x < 2^1022."""
    whole = _binary_exponent(x * _SQRT2)
    mantissa = x * _two_to(0.0 - whole)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio + whole * _LN2

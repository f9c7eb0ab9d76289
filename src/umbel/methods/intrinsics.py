"""What Numba has no words for: fetching memory early, a lock on one element, and distances between rows of bytes.

Numba's cache does not see this file change: after editing it, delete the `__pycache__` folders.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CELLS_IN_A_STEP = 32
_FOR_READING, _INTO_EVERY_LEVEL, _AS_DATA = 0, 3, 1


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Fetch the element at `place` of a contiguous array, counted as if it were flat. Any place is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hints = [cgutils.int32_t(hint) for hint in (_FOR_READING, _INTO_EVERY_LEVEL, _AS_DATA)]
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *hints])

    return types.void(array, types.intp), emit


def _exchange(value: int, ordering: str) -> Any:
    """Sets a byte atomically, and says whether it was 0."""

    def typed(_: Any, locks: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = builder.gep(context.make_array(locks)(context, builder, arguments[0]).data, [arguments[1]])
            return cgutils.is_null(builder, builder.atomic_rmw("xchg", address, cgutils.int8_t(value), ordering))

        return types.boolean(locks, types.intp), emit

    return intrinsic(typed)


def _squared_distances(_: Any, table: Any, row: Any, others: Any) -> Any:
    """From a row of int8 or float32 to each of a tuple of rows. The width is a multiple of `CELLS_IN_A_STEP`.

    Numba would widen the bytes' arithmetic to 64 bits. Here squares are added in pairs, which processors do at once.
    """
    is_whole, half = table.dtype == types.int8, CELLS_IN_A_STEP // 2
    returns = types.UniTuple(types.float32, others.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, sum_type = (
            context.make_array(table)(context, builder, arguments[0]),
            ir.IntType(32) if is_whole else ir.FloatType(),
        )
        width, add = builder.extract_value(array.shape, 1), builder.add if is_whole else builder.fadd
        totals = [cgutils.alloca_once_value(builder, ir.VectorType(sum_type, half)(None)) for _ in range(others.count)]

        def cells(line: Any, column: Any) -> Any:
            address = builder.gep(array.data, [builder.add(builder.mul(line, width), column)])
            step = ir.VectorType(context.get_value_type(table.dtype), CELLS_IN_A_STEP)
            loaded = builder.load(builder.bitcast(address, step.as_pointer()), align=1)
            return builder.sext(loaded, ir.VectorType(ir.IntType(16), CELLS_IN_A_STEP)) if is_whole else loaded

        def paired_squares(own: Any, theirs: Any) -> Any:
            if is_whole:
                gaps = builder.sext(builder.sub(own, theirs), ir.VectorType(sum_type, CELLS_IN_A_STEP))
            else:
                gaps = builder.fsub(own, theirs)
            squares = builder.mul(gaps, gaps) if is_whole else builder.fmul(gaps, gaps)
            picks = (ir.VectorType(ir.IntType(32), half)(list(range(first, 2 * half, 2))) for first in range(2))
            return add(*(builder.shuffle_vector(squares, squares, pick) for pick in picks))

        with cgutils.for_range_slice(builder, width.type(0), width, width.type(CELLS_IN_A_STEP)) as (column, _):
            own = cells(arguments[1], column)
            for total, line in zip(totals, cgutils.unpack_tuple(builder, arguments[2]), strict=True):
                builder.store(add(builder.load(total), paired_squares(own, cells(line, column))), total)
        sums = []
        for total in map(builder.load, totals):
            while (lanes := total.type.count // 2) > 0:
                picks = (
                    ir.VectorType(ir.IntType(32), lanes)(list(range(first, first + lanes))) for first in (0, lanes)
                )
                total = add(*[builder.shuffle_vector(total, total, pick) for pick in picks])
            scalar = builder.extract_element(total, cgutils.int32_t(0))
            sums.append(builder.sitofp(scalar, ir.FloatType()) if is_whole else scalar)
        return context.make_tuple(builder, returns, sums)

    return returns(table, types.intp, types.UniTuple(types.intp, others.count)), emit


prefetch, squared_distances = intrinsic(_prefetch), intrinsic(_squared_distances)
try_lock, release = _exchange(1, "acquire"), _exchange(0, "release")

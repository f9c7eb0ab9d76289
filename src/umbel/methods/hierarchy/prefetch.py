"""A hint that fetches memory early. Merges jump about the map, and would otherwise wait on each cache miss."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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


prefetch = intrinsic(_prefetch)

"""How kernels are compiled: lazily, cached on disk, without the GIL, and with a word to the user."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from threadpoolctl import ThreadpoolController

from umbel.core import progress

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    # These flags let sums vectorise, and unlike `fastmath=True` they keep NaN.
    flags = {"contract", "reassoc", "nsz", "arcp"}
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)(function))


def inlined(function: Function) -> Function:
    """A helper on vectors, which exists only inside the kernels that call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "error_model": "numpy"}
    return cast(Function, numba.njit(**options)(function))


@cache
def _blas() -> Any:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """Our matrices are small, and threaded BLAS would make the last digits depend on the machine's cores."""
    return cast(AbstractContextManager[Any], _blas().limit(limits=1, user_api="blas"))


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    """Numba raises this event when it compiles, and not when it loads from its cache."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("umbel."):
            self.told = True
            progress.note("Compiling for this processor. Later runs use the cache and start at once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())

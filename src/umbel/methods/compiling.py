"""How kernels are compiled: lazily, cached on disk, without the GIL, and with a word to the user."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from threadpoolctl import ThreadpoolController

from umbel.core import progress
from umbel.core.errors import counted

Function = TypeVar("Function", bound=Callable[..., Any])


# Unlike `fastmath=True`, these flags let sums vectorise and still keep NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A part is optimised with each kernel that it is linked into, so doing that for it alone too is wasted time."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps this copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # No machine code is made for it.


class _PartCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), "part")


# With no runtime there are no reference counts, whose atomic updates make threads wait for each other.
_INNER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": _PartCompiler}

_OBJECTS_BETWEEN_COLLECTIONS = 500_000

# Given a constant, a part of a kernel would be compiled once more for that very number.
variable = cast(Callable[[int], int], np.intp)
flag = cast(Callable[[bool], bool], np.bool_)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """As `cache=True`, but a full or read-only disk costs only the time to compile."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            try:
                # Numba's own would first load all that it needs to compile, which takes longer than most kernels run.
                rtsys.initialize(target_context)
                return self._load_overload(sig, target_context)
            except (AttributeError, ImportError):  # An earlier version's index names a class that has since moved.
                self.flush()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(function: Function) -> Function:
    """A kernel that Python calls."""
    kernel = numba.njit(no_cfunc_wrapper=True, _nrt=True, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # Numba has found no folder that it can write.
        kernel._cache = _OptionalCache(function)
    return cast(Function, kernel)


def awaits_caching(kernel: Any) -> bool:
    """Whether a kernel has yet to be compiled, and there is a cache to keep it."""
    with suppress(AttributeError, ImportError, OSError):
        return not (kernel.signatures or kernel._cache._cache_file._load_index())
    return False


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, and is cached with its callers."""
    return cast(Function, numba.njit(**_OPTIONS, **_INNER)(function))


def inlined(function: Function) -> Function:
    """A part of a kernel that is too small to be worth a call."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS, **_INNER)(function))


@cache
def _blas() -> Any:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """Our matrices are small, and threaded BLAS would make the last digits depend on the machine's cores."""
    return cast(AbstractContextManager[Any], _blas().limit(limits=1, user_api="blas"))


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    """Numba raises this event when it compiles, and not when it loads from its cache."""

    told, depth, compiled, thresholds = False, 0, 0, gc.get_threshold()

    def on_start(self, started: Any) -> None:
        kernel = started.data["dispatcher"]
        self.depth += 1
        if self.depth == 1:  # Numba makes millions of objects, and the collector would search them again and again.
            self.thresholds = gc.get_threshold()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        if not self.told and kernel.py_func.__module__.startswith("umbel."):
            self.told = True
            if kernel.stats.cache_path:
                progress.delay("Compiling for this processor. Later runs use the cache and start at once.")
            else:
                progress.delay("Compiling for this processor. To do it only once, give NUMBA_CACHE_DIR a folder.")

    def on_end(self, ended: Any) -> None:
        self.depth -= 1
        if not self.depth:
            gc.set_threshold(*self.thresholds)
        if ended.data["dispatcher"].py_func.__module__.startswith("umbel."):
            self.compiled += 1
            progress.stage(f"Compiling: {counted(self.compiled, 'routine')} done")


event.register("numba:compile", _FirstRunNotice())

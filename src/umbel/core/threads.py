"""One pool for every kernel. Work is cut by its size, never by the thread count, so answers do not depend on it."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import TypeVar

from umbel.core.context import scoped

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_WORTH_THREADS = 20_000
_CELLS_IN_A_BLOCK, _FEWEST_ROWS_IN_A_BLOCK = 100_000, 4096

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return _limit.get() or _cores()


def using_threads(count: int | None) -> AbstractContextManager[None]:
    """Use `count` threads in this block; None keeps the present number."""
    return scoped(_limit, count or _limit.get())


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool whose threads are gone."""
    return ThreadPoolExecutor(max_workers=max(_cores(), 4), thread_name_prefix="umbel")


def run_in_shares(work: Callable[[int, int], None], count: int) -> None:
    """Call `work(first, stop)` on ranges that together cover `range(count)`. A free thread takes the next range."""
    threads = min(thread_count(), count)
    if threads <= 1:
        work(0, count)
        return
    # Each range is a share of what is left, so the threads finish together even when one is held up.
    cuts = [0]
    while cuts[-1] < count:
        cuts.append(cuts[-1] + max(1, (count - cuts[-1]) // (threads + 1)))
    waiting = deque(pairwise(cuts))

    def drain() -> None:
        with using_threads(1):  # A worker that waited on the pool could deadlock it.
            while True:
                try:
                    first, stop = waiting.popleft()
                except IndexError:
                    return
                work(first, stop)

    helpers = [_pool(os.getpid()).submit(copy_context().run, drain) for _ in range(1, threads)]
    try:
        drain()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in the items' order. Worth it when the function spends its time outside the interpreter."""
    results: dict[int, Result] = {}
    run_in_shares(lambda first, stop: results.update((i, function(items[i])) for i in range(first, stop)), len(items))
    return [results[index] for index in range(len(items))]


def for_blocks(work: Callable[[slice], object], rows: int, width: int = 1) -> None:
    """Call `work` on runs of rows that fit the processor's cache. NumPy then makes far fewer trips to memory."""
    length = max(_CELLS_IN_A_BLOCK // max(width, 1), _FEWEST_ROWS_IN_A_BLOCK)
    map_columns(work, [slice(first, first + length) for first in range(0, rows, length)], rows)


def map_columns(function: Callable[[Item], Result], columns: Sequence[Item], rows: int) -> list[Result]:
    """On short columns the time goes to the interpreter, and threads would only queue for it."""
    with using_threads(1 if rows < _ROWS_WORTH_THREADS else None):
        return map_in_threads(function, columns)

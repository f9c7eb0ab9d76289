"""One pool for every kernel. Work is cut by its size, never by the thread count, so answers do not depend on it."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return _limit.get() or _cores()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Use `count` threads in this block; None keeps the present number."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool whose threads are gone."""
    return ThreadPoolExecutor(max_workers=max(_cores(), 4), thread_name_prefix="umbel")


def run_in_shares(work: Callable[[int, int], None], count: int) -> None:
    """Call `work(first, stop)` on ranges that together cover `range(count)`, one range a thread."""
    shares = min(thread_count(), count)
    if shares <= 1:
        work(0, count)
        return

    def run(share: int) -> None:
        with using_threads(1):  # A worker that waited on the pool could deadlock it.
            work(count * share // shares, count * (share + 1) // shares)

    others = [_pool(os.getpid()).submit(copy_context().run, run, share) for share in range(1, shares)]
    try:
        run(0)
    finally:
        wait(others)
    for other in others:
        other.result()

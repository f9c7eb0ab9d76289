"""Waiting for compiled code in a way that Ctrl-C can end."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

from umbel.core import progress

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.25


def run_aside(job: Callable[[], Result], describe: Callable[[], str]) -> Result:
    """Run a job that releases the GIL on another thread, so that this one hears signals and reports progress."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, so that an abandoned job does not keep the process alive.
    Thread(target=copy_context().run, args=(run,), name="umbel-hierarchy", daemon=True).start()
    while not wait([outcome], _SECONDS_BETWEEN_LOOKS).done:
        progress.stage(describe())
    return outcome.result()

"""Progress and notes. Any layer may speak; a front end decides whether anyone listens."""

import sys
import time
from contextlib import AbstractContextManager
from contextvars import ContextVar

from umbel.core.context import scoped

_SECONDS_BETWEEN_LINES = 3.0


class Listener:
    """Hears nothing until a front end overrides it."""

    def stage(self, text: str) -> None:
        """The work has reached a new stage, which replaces the last."""

    def note(self, text: str) -> None:
        """Something that the user should be able to read afterwards."""


class Printer(Listener):
    """Plain lines on standard error. Stages show only once the work has proved long, and then now and again."""

    def __init__(self) -> None:
        self._last_spoke = time.monotonic()

    def stage(self, text: str) -> None:
        if time.monotonic() - self._last_spoke > _SECONDS_BETWEEN_LINES:
            self.note(f"{text}…")

    def note(self, text: str) -> None:
        self._last_spoke = time.monotonic()
        print(text, file=sys.stderr, flush=True)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listening(listener: Listener) -> AbstractContextManager[None]:
    return scoped(_listener, listener)


def speaking(aloud: bool) -> AbstractContextManager[None]:
    """Keep the front end's listener if there is one, or else print."""
    return listening((_listener.get() or Printer()) if aloud else Listener())


def stage(text: str) -> None:
    if listener := _listener.get():
        listener.stage(text)


def note(text: str) -> None:
    if listener := _listener.get():
        listener.note(text)

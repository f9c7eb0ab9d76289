"""Progress and notes. Any layer may speak; a front end decides whether anyone listens."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from umbel.core.context import scoped
from umbel.core.wording import printable

_SECONDS_BETWEEN_LINES, _SECONDS_BEFORE_A_BAR = 3.0, 1.0
_LINE = 100


class Listener:
    """Hears nothing until a front end overrides it."""

    def stage(self, text: str) -> None:
        """The work has reached a new stage, which replaces the last."""

    def delay(self, text: str) -> None:
        """Why the work will take longer than it usually does."""
        self.note(text)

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


class _InPython(Listener, ExitStack):
    """A long call shows a passing bar in a terminal or a notebook. Elsewhere only notes are printed."""

    def __init__(self) -> None:
        super().__init__()
        self._start, self._stages = time.monotonic(), 0
        self._bar: Any = None

    def stage(self, text: str) -> None:
        if time.monotonic() - self._start > _SECONDS_BEFORE_A_BAR:
            self.delay(f"{text}…")

    def delay(self, text: str) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if hasattr(shell, "kernel"):
            self._in_notebook(text)
        elif sys.stderr and sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            self._bar = self._bar or self.enter_context(Console(stderr=True).status(""))
            self._bar.update(Text(printable(text)))

    def _in_notebook(self, text: str) -> None:
        """One line that rewrites itself, which needs no widget and leaves nothing in the saved notebook."""
        if not self._stages:
            self.callback(print, f"\r{'':{_LINE}}\r", end="", flush=True)
        self._stages += 1
        bar = "".join("█" if (place - self._stages) % 10 < 3 else "░" for place in range(10))
        print(f"\r{bar} {printable(text)}"[:_LINE].ljust(_LINE), end="", flush=True)

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listening(listener: Listener) -> AbstractContextManager[None]:
    return scoped(_listener, listener)


@contextmanager
def speaking(aloud: bool) -> Iterator[None]:
    """Keep the front end's listener if there is one."""
    with _InPython() as own, listening((_listener.get() or own) if aloud else Listener()):
        yield


def stage(text: str) -> None:
    if listener := _listener.get():
        listener.stage(text)


def delay(text: str) -> None:
    if listener := _listener.get():
        listener.delay(text)


def note(text: str) -> None:
    if listener := _listener.get():
        listener.note(text)

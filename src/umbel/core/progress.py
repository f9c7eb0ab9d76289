"""Progress and notes. Any layer may speak; a front end decides whether anyone listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Hears nothing until a front end overrides it."""

    def stage(self, text: str) -> None:
        """The work has reached a new stage, which replaces the last."""

    def note(self, text: str) -> None:
        """Something that the user should be able to read afterwards."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(text: str) -> None:
    if listener := _listener.get():
        listener.stage(text)


def note(text: str) -> None:
    if listener := _listener.get():
        listener.note(text)

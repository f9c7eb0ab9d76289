"""A step, a command or a workflow run holds one session with each server, and so sees one snapshot of it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Session = TypeVar("Session")

_scope: ContextVar[tuple[ExitStack, dict[Hashable, Any]] | None] = ContextVar("sessions", default=None)


@contextmanager
def shared() -> Iterator[None]:
    """Sessions stay open until the outermost such block ends."""
    if _scope.get():
        yield
        return
    with ExitStack() as stack:
        token = _scope.set((stack, {}))
        try:
            yield
        finally:
            _scope.reset(token)


@contextmanager
def session(key: Hashable, opener: Callable[[], AbstractContextManager[Session]]) -> Iterator[Session]:
    """The shared one, or else one for this block alone."""
    with ExitStack() as own:
        stack, held = _scope.get() or (own, {})
        if key not in held:
            held[key] = stack.enter_context(opener())
        yield held[key]

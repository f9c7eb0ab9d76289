"""A step, a command or a workflow run holds one session with each server, and so sees one snapshot of it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from umbel.core.context import scoped

Session = TypeVar("Session")

_scope: ContextVar[tuple[ExitStack, dict[Hashable, Any]] | None] = ContextVar("sessions", default=None)


@contextmanager
def shared() -> Iterator[None]:
    """Sessions stay open until the outermost such block ends."""
    with ExitStack() as stack, scoped(_scope, _scope.get() or (stack, {})):
        yield


@contextmanager
def session(key: Hashable, opener: Callable[[], AbstractContextManager[Session]]) -> Iterator[Session]:
    """The shared one, or else one for this block alone."""
    with ExitStack() as private:
        stack, sessions = _scope.get() or (private, {})
        if key not in sessions:
            sessions[key] = stack.enter_context(opener())
        yield sessions[key]

"""What a step that only writes gives back."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint


@dataclass(frozen=True)
class Written:
    written: list[Path | str]
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> dict[str, Any]:
        return {"written": list(map(str, self.written))}

    def __rich__(self) -> Any:
        from rich.console import Group

        return Group()


@runtime_checkable
class _Savable(Protocol):
    save: Callable[..., None]


def saved(result: object, folder: Path | str, file_format: str | None) -> Written:
    if not isinstance(result, _Savable):
        raise UmbelError(f"A {type(result).__name__} has no report to write.", "result")
    if file_format and "format" not in inspect.signature(result.save).parameters:
        raise UmbelError(Hint("{format} does not apply: this result has no rows to write."), "format")
    result.save(folder, **({"format": file_format} if file_format else {}))
    return Written(list(getattr(result, "written", ())))

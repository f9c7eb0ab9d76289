"""What the user said about how to read a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from umbel.core.shared_options import Shared


@dataclass(frozen=True)
class ReadOptions:
    table: str | None = None
    query: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    skip_bad_lines: bool | None = None
    spark: str | None = None


def read_options_of(options: Shared) -> ReadOptions:
    reading: dict[str, Any] = {name: value for name, value in options.items() if name not in ("threads", "quiet")}
    return ReadOptions(**reading)

"""The options that steps share. Declaring them imports no numerical library."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypedDict

from pydantic import BeforeValidator, Field

from umbel.core import progress

if TYPE_CHECKING:
    from umbel.tables.table import Table


def _as_texts(given: Any) -> list[str]:
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    return [str(one) for one in given] if several else [str(given)]


def _as_path(given: Any) -> Any:
    return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given


Text: TypeAlias = Annotated[str, BeforeValidator(str)]
Texts: TypeAlias = Annotated[list[str], BeforeValidator(_as_texts)]
Place: TypeAlias = Annotated[Path | str, BeforeValidator(_as_path)]
Count: TypeAlias = Annotated[int, Field(ge=1)]
Seed: TypeAlias = Annotated[int, Field(ge=0)]
RowFormat: TypeAlias = Literal["csv", "parquet", "xlsx"]


class Shared(TypedDict, total=False):
    """Options of every step that reads a source.

    Parameters
    ----------
    table
        The table to read from a database or a JSON file.
    query
        A SQL query whose result to read from a database.
    sheet
        The sheet of a workbook, by name or from 1.
    separator
        The character between cells, or 'tab' or 'space'.
    header
        The line that names the columns; 0 if there is none.
    encoding
        The text encoding, such as utf-8 or cp1252.
    decimal
        The decimal mark.
    dates
        Whether dates give the day or the month first.
    missing
        A further word or number that means a blank. May be repeated.
    threads
        How many threads to use. The answer is the same with any number.
    quiet
        Show no progress and no notes.
    """

    table: Text
    query: str
    sheet: Text
    separator: str
    header: Annotated[int, Field(ge=0)]
    encoding: str
    decimal: Literal[".", ","]
    dates: Literal["dmy", "mdy"]
    missing: Texts
    threads: Count
    quiet: bool


def read(source: Any, options: Shared) -> "Table":
    from umbel.tables.sources import Request, open_table

    progress.stage("Reading")
    reading: dict[str, Any] = {name: value for name, value in options.items() if name not in ("threads", "quiet")}
    return open_table(source, Request(**reading))


def column_names(table: "Table", given: list[str]) -> list[str]:
    """Names may be joined by commas, and may also hold commas themselves."""
    known, names = {name.casefold() for name in table.by_name}, []
    for text in given:
        pieces = text.split(",")
        while pieces:
            lengths = range(min(len(pieces), 8), 1, -1)
            length = next((count for count in lengths if ",".join(pieces[:count]).strip().casefold() in known), 1)
            names.append(" ".join(",".join(pieces[:length]).split()))
            del pieces[:length]
    return [table.column(name).name for name in names if name]

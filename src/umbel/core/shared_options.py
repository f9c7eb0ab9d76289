"""The options of every step that reads a source. Declaring them imports no numerical library."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Literal, TypeAlias, TypedDict

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag

Metric: TypeAlias = Annotated[
    Literal["euclidean", "sqeuclidean", "manhattan", "hamming", "cosine", "correlation", "gower"],
    "The distance between rows, in a hierarchy or k-medoids.",
]


def as_texts(given: object) -> list[str]:
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def as_names(given: object) -> dict[str, str]:
    """Clusters' names by their numbers: a mapping, words such as 1=Premium,2=Thrifty, or a plain list in order."""
    if isinstance(given, Mapping):
        return {str(number).strip(): str(name) for number, name in given.items()}
    texts = as_texts(given)
    if not isinstance(given, str) and len(texts) > 1 and not any(re.match(r"\s*\d+\s*=", text) for text in texts):
        return {str(number): name for number, name in enumerate(texts, 1)}
    pairs = [part.partition("=") for text in texts for part in re.split(r",(?=\s*\d+\s*=)", text)]
    if not all(number.strip().isdecimal() and name.strip() for number, _, name in pairs):
        raise ValueError("it should be NUMBER=NAME, as in 1=Premium,2=Thrifty")
    if len(names := {str(int(number)): name for number, _, name in pairs}) < len(pairs):
        raise ValueError("it names one cluster twice")
    return names


Text: TypeAlias = Annotated[str, BeforeValidator(str)]
Texts: TypeAlias = Annotated[list[str], BeforeValidator(as_texts)]
Count: TypeAlias = Annotated[int, Field(ge=1)]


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
        The character between cells, or 'tab', 'space' or 'none'.
    header
        The line that names the columns; 0 if there is none.
    encoding
        The text encoding, such as utf-8 or cp1252.
    decimal
        The decimal mark.
    dates
        Whether dates give the day, the month or the year first.
    missing
        A further word or number that means a blank: everywhere, or as in age=99 or q*=9 in some columns. May be
        repeated.
    skip_bad_lines
        Leave out the lines of a text file that cannot be read as rows, and list them. Without it they stop the run.
    spark
        Work on Spark, with this master or Spark Connect address. The source is then a Parquet path or a table's name.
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
    dates: Literal["dmy", "mdy", "ymd"]
    missing: Texts
    skip_bad_lines: bool
    spark: str
    threads: Count
    quiet: bool


def refuse_reading_options(options: Shared, but: Collection[str] = ()) -> None:
    """For rows that are already read. An option that does nothing would leave its user believing that it had."""
    for name in options:
        if name not in ("threads", "quiet", "skip_bad_lines", *but):  # The last also holds for a side file.
            raise UmbelError(
                Hint("{} says how to read a file, and these rows are read.", flag(name)),
                name,
                remedy="Give it to read.",
            )
